"""The training loop.

The sample order and all random numbers are derived from the seed and the step, so a checkpoint needs only the
weights, the optimizer state and the step count to resume exactly.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn.utils import get_total_norm

from courtside.data.provenance import RUN_FILE
from courtside.progress import create_progress_bar
from courtside.training.recipe import Recipe
from courtside.training.run_directory import RunDirectory, TrainingState, wrap_save_errors
from courtside.training.task import CollateFunction, Task
from courtside_core.errors import TrainingError
from courtside_core.files import write_directory_atomically

from .data_loader import prefetch_batches

logger = logging.getLogger(__name__)

# The model inputs of one micro-batch, and its sample count.
MicroBatch = tuple[Mapping[str, Tensor], int]


def compute_learning_rate(recipe: Recipe, step: int, total_steps: int) -> float:
    """Return the learning rate of the zero-based update `step`."""
    if step < recipe.warmup_steps:
        return recipe.learning_rate * (step + 1) / recipe.warmup_steps
    if recipe.schedule == "constant":
        return recipe.learning_rate
    decay_fraction = (step - recipe.warmup_steps) / (total_steps - recipe.warmup_steps)
    return recipe.learning_rate * (1 + math.cos(math.pi * decay_fraction)) / 2


def _collate_micro_batch(
    collate: CollateFunction, samples: Sequence[Any], seed: list[int] | None, indices: list[int]
) -> Mapping[str, Tensor]:
    # All processes must run every step, so an empty micro-batch gets a sample with zero weight.
    indices = indices or [0]
    rng = None if seed is None else np.random.default_rng([*seed, indices[0], 1])
    return collate([samples[index] for index in indices], rng)


class TrainingLoop:
    """Trains `task.model` and saves the model that `recipe.keep` selects in the run directory."""

    def __init__(self, task: Task, recipe: Recipe, run: RunDirectory, accelerator: Accelerator) -> None:
        self.task, self.recipe, self.run, self.accelerator = task, recipe, run, accelerator
        model = task.model
        if recipe.lora.rank:
            from .lora import add_lora  # PEFT takes a second to import.

            model = add_lora(model, task.pretrained_modules, recipe.lora)
        trainable_parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(
            trainable_parameters, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self.trainable_parameter_count = sum(parameter.numel() for parameter in trainable_parameters)
        self.model, self.optimizer = accelerator.prepare(model, optimizer)
        self.sample_count = len(task.train_set)
        self.steps_per_epoch = math.ceil(self.sample_count / recipe.batch_size)
        self.total_steps = recipe.epochs * self.steps_per_epoch

    def fit(self) -> TrainingState:
        """Train from the latest checkpoint, if any, to the last epoch, and return the final state."""
        state = self.run.load_checkpoint(self.accelerator)
        logger.info(
            f"Training {self.trainable_parameter_count:,} weights on {self.sample_count:,} samples, "
            f"from step {state.step} of {self.total_steps}."
        )
        if self.recipe.warmup_steps > self.total_steps:
            logger.warning("warmup_steps exceeds the run's total steps. Lower it, or raise epochs.")
        with create_progress_bar("Training", self.total_steps, "step", state.step) as bar:
            for epoch in range(state.step // self.steps_per_epoch, self.recipe.epochs):
                for loss in self.train_epoch(epoch, state):
                    bar.set_postfix_str(f"epoch {epoch + 1}, loss {loss:.3f}", refresh=False)
                    bar.update()
                bar.clear()
                self._finish_epoch(epoch, state)
        return state

    def train_epoch(self, epoch: int, state: TrainingState) -> Iterator[float]:
        """Run the remaining steps of `epoch`, updating `state`, and yield the loss of each step."""
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(self.sample_count)
        batches = self._split_batches(order)[state.step % self.steps_per_epoch :]
        micro_batches = self._iter_micro_batches(self.task.train_set, batches, epoch)
        self.model.train()
        for batch in batches:
            loss = self._run_step(micro_batches, len(batch), state.step)
            state.step += 1
            state.epoch_loss_sum += loss * len(batch)
            if state.step % self.recipe.checkpoint_steps == 0 and state.step % self.steps_per_epoch:
                self._require_finite_weights(state.step)
                self.run.save_checkpoint(self.accelerator, state)
            yield loss

    def _run_step(self, micro_batches: Iterator[MicroBatch], batch_size: int, step: int) -> float:
        """Run one optimizer step on the next micro-batches, and return the batch's mean loss."""
        accelerator, recipe = self.accelerator, self.recipe
        mean_loss = torch.zeros((), device=accelerator.device)
        for remaining_count in reversed(range(recipe.accumulation_steps)):
            inputs, sample_count = next(micro_batches)
            entropy = [recipe.seed, step, remaining_count, accelerator.process_index]
            torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
            with accelerator.no_sync(self.model) if remaining_count else nullcontext():
                loss = self._compute_loss(inputs) * (sample_count / batch_size)
                # DDP averages gradients over processes, but the weighted losses must be summed.
                accelerator.backward(loss * accelerator.num_processes)
            mean_loss += loss.detach()
        gradient_norm = accelerator.clip_grad_norm_(self.model.parameters(), recipe.max_grad_norm or math.inf)
        batch_loss = self._require_finite(float(accelerator.reduce(mean_loss, "sum")), "training loss", step)
        # With fp16, overflows are expected and the gradient scaler skips the step.
        if accelerator.scaler is None and gradient_norm is not None:
            self._require_finite(float(gradient_norm), "gradient", step)

        learning_rate = compute_learning_rate(recipe, step, self.total_steps)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        accelerator.log({"train/loss": batch_loss, "train/learning_rate": learning_rate}, step=step + 1)
        return batch_loss

    def _compute_loss(self, inputs: Mapping[str, Tensor]) -> Tensor:
        return self.model(**inputs).loss

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        self.model.eval()
        sample_count = len(self.task.validation_set)
        loss_sum = torch.zeros((), device=self.accelerator.device)
        for inputs, micro_batch_size in self._iter_micro_batches(
            self.task.validation_set, self._split_batches(np.arange(sample_count)), None
        ):
            loss_sum += self._compute_loss(inputs) * micro_batch_size
        return float(self.accelerator.reduce(loss_sum, "sum")) / sample_count

    def _finish_epoch(self, epoch: int, state: TrainingState) -> None:
        self._require_finite_weights(state.step)
        loss = self._require_finite(self.compute_validation_loss(), "validation loss", state.step)
        result = {
            "epoch": epoch + 1,
            "train_loss": state.epoch_loss_sum / self.sample_count,
            "validation_loss": loss,
        }
        state.history.append(result)
        state.epoch_loss_sum = 0.0
        self.accelerator.log({"validation/loss": loss}, step=state.step)
        logger.info(
            f"Epoch {epoch + 1}: training loss {result['train_loss']:.4f}, validation loss {loss:.4f}."
        )
        # The model is saved before the checkpoint, so a run killed in between saves it again on resume.
        if state.get_saved_epoch(self.recipe) is result:
            self._save_model()
        self.run.save_checkpoint(self.accelerator, state)

    def _save_model(self) -> None:
        weights = self.accelerator.get_state_dict(self.model)
        if not self.accelerator.is_main_process:
            return
        model = self.accelerator.unwrap_model(self.model)
        with (
            wrap_save_errors(self.run.path),
            write_directory_atomically(self.run.path, RUN_FILE) as directory,
        ):
            if self.recipe.lora.rank:
                from .lora import create_merged_copy, save_adapter

                save_adapter(model, self.task, directory, self.run.path)
                model, weights = create_merged_copy(model), None
            model.save_pretrained(directory, state_dict=weights)
            if self.task.processor is not None:
                self.task.processor.save_pretrained(directory)

    def _split_batches(self, order: np.ndarray) -> list[np.ndarray]:
        return np.split(order, range(self.recipe.batch_size, len(order), self.recipe.batch_size))

    def _iter_micro_batches(
        self, samples: Sequence[Any], batches: list[np.ndarray], epoch: int | None
    ) -> Iterator[MicroBatch]:
        """Iterate over this process's `accumulation_steps` micro-batches of each of `batches`.

        `epoch` seeds the augmentation, and is None in validation.
        """
        rank, process_count = self.accelerator.process_index, self.accelerator.num_processes
        micro_batch_count = process_count * self.recipe.accumulation_steps
        micro_batches = [
            indices.tolist()
            for batch in batches
            for indices in np.array_split(batch, micro_batch_count)[rank::process_count]
        ]
        seed = None if epoch is None else [self.recipe.seed, epoch]
        collate = partial(_collate_micro_batch, self.task.collate, samples, seed)
        inputs = prefetch_batches(collate, micro_batches, self.recipe.workers, self.accelerator.device)
        return zip(inputs, map(len, micro_batches), strict=True)

    def _require_finite_weights(self, step: int) -> None:
        """Raise `TrainingError` if a trainable weight or a running statistic is not finite.

        Either can overflow even if the loss and the gradient are finite.
        """
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        statistics = [value for name, value in self.model.named_buffers() if "running_" in name]
        self._require_finite(float(get_total_norm(weights + statistics)), "weight norm", step)

    def _require_finite(self, value: float, name: str, step: int) -> float:
        if not math.isfinite(value):
            raise TrainingError(
                f"The {name} is {value} at step {step}; expected a finite number. "
                f"{self.run.path} is unchanged since the last checkpoint. "
                "Use a new --out with a lower learning_rate, or max_grad_norm=1."
            )
        return value
