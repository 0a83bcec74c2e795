"""The task of each stage of the streaming model, and the assembly of the trained stages."""

import copy
import logging
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch

from courtside.runtime import get_process_state
from courtside.training.preprocessing.feature_cache import compute_digest, compute_file_digest, get_cache_root
from courtside.training.recipe import Recipe
from courtside.training.task import Task
from courtside_core.files import PathLike
from courtside_core.heatmap_tracker import HeatmapTracker
from courtside_core.nn.kernels import enable_onednn_linear
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.layers.feature_extractor import FrameFeatureExtractor
from modeling_nbastream.layers.localizer import EventLocalizer
from modeling_nbastream.layers.semantics import EventSemantics
from modeling_nbastream.layers.visual_generator import VisualGenerator
from modeling_nbastream.modeling_nbastream import NbaStreamForCommentary

from .ball_stage import create_ball_task
from .generator_stage import create_generator_task
from .localizer_stage import create_localizer_task, select_threshold
from .observation_cache import CachedPeriod, ObservationCache
from .plan import CommentaryTrainingPlan
from .semantics_stage import create_semantics_task

logger = logging.getLogger(__name__)


class CommentaryStages:
    """The `StagedTask` of the streaming model. Each stage saves its model under `stages_directory`."""

    STAGE_NAMES: ClassVar[tuple[str, ...]] = ("ball", "localizer", "semantics", "generator")

    def __init__(
        self, recipe: Recipe, data: PathLike | None, run_directory: Path, stages_directory: Path
    ) -> None:
        self.plan = CommentaryTrainingPlan(recipe, data, run_directory)
        self.stages_directory, self.seed = stages_directory, recipe.seed
        self.cache_root = get_cache_root(self.plan.data.cache_dir, data, run_directory)

    def get_dependencies(self) -> dict[str, list[str]]:
        """Return the model's stages in training order, each with its prerequisite stages."""
        ball_stages = ["ball"] if self.plan.trains_tracker else []
        generator_dependencies = (
            {"generator": [*ball_stages, "semantics"]} if self.plan.config.text_config else {}
        )
        return (
            {name: [] for name in ball_stages}
            | {"localizer": ball_stages, "semantics": ball_stages}
            | generator_dependencies
        )

    def create_task(self, stage: str, recipe: Recipe) -> Task:
        plan, config = self.plan, copy.deepcopy(self.plan.config)
        if stage == "ball":
            train, validation = ([period for period in split if period.ball] for split in plan.splits)
            return create_ball_task(
                config.tracker_config, train, validation, plan.data.ball_frames, plan.data.ball_repeats
            )
        # The entry's file name identifies the ball table. Its directory would change if a video were moved.
        period_keys = [
            [(compute_file_digest(period.video), period.entry_path.name) for period in split]
            for split in self.cached_splits
        ]
        fingerprint = compute_digest([plan.fingerprint, period_keys], self.feature_extractor.state_dict())
        # Reseed, because building the cache consumes random numbers only in the first run.
        torch.manual_seed(recipe.seed)
        if stage != "generator":
            create_stage_task = create_localizer_task if stage == "localizer" else create_semantics_task
            return create_stage_task(config, *self.cached_splits, fingerprint)
        semantics = EventSemantics.from_pretrained(self.stages_directory / "semantics").to(
            get_process_state().device
        )
        generator = _create_generator(config, plan.language_model)
        # The output embeddings are often tied to the input embeddings, which a merged adapter would alter.
        generator.language_model.get_output_embeddings().requires_grad_(not recipe.lora.rank)
        return create_generator_task(
            generator,
            plan.processor.tokenizer,
            semantics,
            self.cached_splits,
            plan.data.generator_events,
            compute_digest(fingerprint, semantics.state_dict()),
        )

    @cached_property
    def feature_extractor(self) -> FrameFeatureExtractor:
        plan = self.plan
        torch.manual_seed(self.seed)
        # The meta device skips weight initialization, which only a random encoder needs.
        with nullcontext() if plan.encoder is None else torch.device("meta"):
            extractor = FrameFeatureExtractor(plan.config)
        if plan.encoder is not None:
            extractor.encoder = plan.encoder
        if extractor.tracker is not None:
            extractor.tracker = plan.tracker or HeatmapTracker.from_pretrained(self.stages_directory / "ball")
        enable_onednn_linear(extractor)
        return extractor.requires_grad_(False).eval()

    @cached_property
    def cached_splits(self) -> tuple[list[CachedPeriod], list[CachedPeriod]]:
        train, validation = self.plan.splits
        cache = ObservationCache(self.cache_root, self.feature_extractor, self.plan.processor)
        periods = cache.cache_periods(train + validation)
        return periods[: len(train)], periods[len(train) :]

    def assemble_model(self) -> tuple[NbaStreamForCommentary, Any]:
        """Return the complete model, with its trigger threshold selected, and its processor."""
        config = copy.deepcopy(self.plan.config)
        localizer = EventLocalizer.from_pretrained(self.stages_directory / "localizer")
        if not self.plan.has_fixed_threshold:
            config.threshold, score = select_threshold(
                localizer.to(get_process_state().device), self.cached_splits[1]
            )
            logger.info(
                f"The threshold is {config.threshold}: its F1 within 2 s on validation is {score:.3f}."
            )
        with torch.device("meta"):
            model = NbaStreamForCommentary(config)
        model.observer, model.localizer = self.feature_extractor, localizer.cpu()
        model.semantics = EventSemantics.from_pretrained(self.stages_directory / "semantics")
        if model.generator is not None:
            model.generator = VisualGenerator.from_pretrained(self.stages_directory / "generator")
        return model, self.plan.processor


def _create_generator(config: NbaStreamConfig, language_model: Any) -> VisualGenerator:
    """Create the generator. With a pretrained `language_model`, only the projector is initialized."""
    if language_model is None:
        return VisualGenerator(config)
    with torch.device("meta"):
        generator = VisualGenerator(config)
    generator.language_model = language_model
    if generator.projector is not None:
        generator.projector.to_empty(device="cpu").apply(generator._init_weights)
    return generator
