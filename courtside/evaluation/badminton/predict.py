"""Captioner inference over the shots of a dataset, on one or several processes."""

from collections.abc import Iterator, Sequence
from itertools import islice

import datasets
import numpy as np
from accelerate.utils import gather_object

from courtside.captioning import Captioner, load_captioner
from courtside.data.shot_samples import (
    ShotSample,
    find_missing_videos,
    iter_sample_clips,
    read_shot_samples,
    validate_videos,
)
from courtside.progress import create_progress_bar
from courtside.runtime import get_process_state
from courtside_core.errors import InputError
from courtside_core.nn.precision import Precision
from dataset_scripts.folder import ConvertedDataset
from modeling_bfmd.inference.captioner import ShotCaption, caption_inputs, get_default_batch_size


def predict_shots(
    model: str,
    dataset: ConvertedDataset,
    shots: datasets.Dataset,
    *,
    inputs: Sequence[str] | None = None,
    shuffle: bool = False,
    precision: Precision = "auto",
    batch_size: int | None = None,
    num_beams: int = 1,
) -> list[ShotCaption]:
    """Return one caption per row of `shots`, on every process.

    Args:
        inputs: Restrict the model to this subset of its inputs.
        shuffle: Swap the inputs between shots, which measures the model's language prior.
    """
    state = get_process_state()
    captioner = load_captioner(model, state.device, precision)
    batch_size = batch_size or get_default_batch_size(state.device, num_beams)
    model_inputs = captioner.model.config.inputs
    if not (selected_inputs := [name for name in model_inputs if inputs is None or name in inputs]):
        raise InputError(f"{model} reads {', '.join(model_inputs)}, but --inputs includes none of them.")
    samples = read_shot_samples(dataset, shots, captioner.processor, selected_inputs)
    _validate_videos_exist(samples)
    validate_videos(dataset, [shots], samples)
    if shuffle:
        # A single random cycle guarantees that no shot keeps its original inputs.
        order = np.random.default_rng(0).permutation(len(samples))
        samples = [samples[source] for source in np.roll(order, 1)[order.argsort()]]

    # A shot without any model input gets an empty caption, which lowers the model's scores.
    row_indices = [row_index for row_index, sample in enumerate(samples) if sample.video or sample.cues]
    if not row_indices:
        raise InputError(
            f"No shot of {dataset.path} has any of the inputs of {model} ({', '.join(selected_inputs)})."
        )
    row_indices.sort(key=lambda row_index: (str(samples[row_index].video), samples[row_index].frame))
    local_indices = np.array_split(row_indices, state.num_processes)[state.process_index].tolist()
    captions = _iter_captions(
        captioner, [samples[row_index] for row_index in local_indices], batch_size, num_beams
    )
    caption_by_row = dict(gather_object([(local_indices[index], caption) for index, caption in captions]))
    return [caption_by_row.get(row_index, ShotCaption("", None, None)) for row_index in range(len(samples))]


def _iter_captions(
    captioner: Captioner, samples: list[ShotSample], batch_size: int, num_beams: int
) -> Iterator[tuple[int, ShotCaption]]:
    clips = iter_sample_clips(samples, captioner.processor)
    with create_progress_bar("Captioning", len(samples), "shot") as progress:
        while batch := dict(islice(clips, batch_size)):
            cues = [samples[index].cues for index in batch]
            captions = caption_inputs(*captioner, list(batch.values()), cues, num_beams=num_beams)
            yield from zip(batch, captions, strict=True)
            progress.update(len(batch))


def _validate_videos_exist(samples: list[ShotSample]) -> None:
    if missing_videos := find_missing_videos(samples):
        raise InputError(
            f"{len(missing_videos)} videos of these shots are absent, such as {min(missing_videos)}. "
            "Pass their directory with "
            "--videos, or score without RGB frames: --inputs positions,poses,shuttle."
        )
