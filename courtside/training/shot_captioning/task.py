"""The `shot-captioning` task: training the BFMD captioner on a dataset's captioned shots."""

import dataclasses
import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import datasets
import msgspec

from courtside import rendering
from courtside.captioning import Captioner, load_captioner
from courtside.data.scored_shots import select_shots
from courtside.data.shot_samples import ShotSample, find_missing_videos, read_shot_samples, validate_videos
from courtside.training.model_settings import parse_model_settings, warn_ignored_settings
from courtside.training.preprocessing.feature_cache import compute_digest, compute_file_digest, get_cache_root
from courtside.training.preprocessing.rendered_dataset import ensure_rendered_dataset
from courtside.training.recipe import PositiveInt, Recipe, parse_settings
from courtside.training.recipe_defaults import INHERIT
from courtside.training.task import Task
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from dataset_scripts import badminton
from dataset_scripts.folder import open_dataset
from modeling_bfmd.builder import PAPER_TOKENIZER, learn_tokenizer, load_tokenizer, new_captioner
from modeling_bfmd.configuration_bfmd import CUES, BfmdConfig
from modeling_bfmd.layers.pretrained_backbone import DEFAULT_BACKBONE
from modeling_bfmd.processing_bfmd import BfmdProcessor

from .collator import CachedShotCollator, ShotCollator

logger = logging.getLogger(__name__)

_MAX_TRUNCATED_FRACTION = 0.1
_CUE_ONLY_OVERRIDE = f"'model.config.inputs=[{', '.join(CUES)}]'"
_TRAINING_SETTINGS = ("trainable_blocks", "modality_dropout", "semantic_loss_type", "semantic_loss_weight")


class CaptioningModelSettings(msgspec.Struct, frozen=True):
    preset: str = "paper"
    backbone: str | None = DEFAULT_BACKBONE
    tokenizer: str = PAPER_TOKENIZER
    init_from: str | None = None
    config: dict[str, Any] = {}
    window_s: tuple[float, float] | None = None
    cue_window_s: tuple[float, float] | None = None


class BadmintonRenderSettings(msgspec.Struct, frozen=True):
    matches: PositiveInt | None = None
    rallies: PositiveInt = 20
    width: PositiveInt = 320


class CaptioningDataSettings(msgspec.Struct, frozen=True):
    videos: str | None = None
    allow_missing_videos: bool = False
    discipline: Literal["singles", "doubles", "all"] = "singles"
    track_noise: bool = False
    pose_phrases: list[str] = []
    cache_features: bool = True
    cache_dir: str | None = None
    render: BadmintonRenderSettings = BadmintonRenderSettings()


def get_pretrained_names(model_values: Mapping[str, Any]) -> dict[str, str | None]:
    """Return the pretrained models named by `model_values`, a recipe's `model` section, by setting."""
    settings = parse_settings(model_values, CaptioningModelSettings, "model.")
    inputs = settings.config.get("inputs", BfmdConfig.from_preset(settings.preset).inputs)
    return {
        "backbone": settings.backbone if "rgb" in inputs else None,
        "tokenizer": None if settings.tokenizer == "captions" else settings.tokenizer,
    }


def shot_captioning_task(recipe: Recipe, data: PathLike | None, out: Path) -> Task:
    """Create the captioner and its samples from `recipe` and the dataset `data`.

    If `data` is None, a dataset is rendered in the run directory `out`.
    """
    settings, config = parse_model_settings(recipe, CaptioningModelSettings, BfmdConfig)
    data_settings = parse_settings(recipe.data, CaptioningDataSettings, "data.")
    dataset = open_dataset(
        data or _render_dataset(data_settings.render, recipe.seed, out), videos=data_settings.videos
    )
    splits = [
        select_shots(dataset, split, data_settings.discipline).rows for split in ("train", "validation")
    ]

    if settings.init_from:
        model, processor = _load_initial_captioner(settings, config)
    else:
        config["inputs"] = _select_available_inputs(
            splits[0], config.get("inputs", BfmdConfig.from_preset(settings.preset).inputs)
        )
        model, processor = _create_captioner(settings, config, splits[0])
    train_set, validation_set = (
        read_shot_samples(dataset, shots, processor, model.config.inputs) for shots in splits
    )
    if missing_videos := find_missing_videos(train_set + validation_set):
        _validate_missing_videos(missing_videos, train_set + validation_set, settings, data_settings)
    validate_videos(dataset, splits, train_set + validation_set)
    train_set = _select_valid_samples(train_set, missing_videos, "training")
    validation_set = _select_valid_samples(validation_set, missing_videos, "validation")

    _validate_caption_lengths(train_set, processor)
    collator = ShotCollator(processor, data_settings.track_noise, data_settings.pose_phrases)
    if (backbone := model.encoder.backbone) is not None:
        if data_settings.track_noise or data_settings.pose_phrases:
            raise InputError("data.track_noise and data.pose_phrases require a model without rgb input.")
        if not any(sample.video for sample in train_set):
            raise InputError(
                f"None of the training videos of {dataset.path} exists. Set data.videos to their directory, "
                f"or train on cues alone with {_CUE_ONLY_OVERRIDE}."
            )
        backbone.freeze_lower_blocks()
        if backbone.frozen_block_count and not (settings.backbone or settings.init_from):
            logger.warning(
                f"model.backbone is null, so {backbone.frozen_block_count} frozen blocks have random "
                "weights. Specify a pretrained backbone, or increase model.config.trainable_blocks."
            )
        if data_settings.cache_features:
            cache_root = get_cache_root(data_settings.cache_dir, data, out)
            collator = CachedShotCollator(processor, backbone, cache_root, recipe)
    pretrained_modules = [""] if settings.init_from else ["encoder.backbone."] if settings.backbone else []
    sample_keys = [(sample.shot_id, bool(sample.video)) for sample in train_set + validation_set]
    videos = {sample.video for sample in train_set + validation_set if sample.video}
    return Task(
        model=model,
        processor=processor,
        train_set=train_set,
        validation_set=validation_set,
        collate=collator,
        pretrained_modules=pretrained_modules,
        data_fingerprint=compute_digest(
            [dataset.fingerprint, sample_keys, sorted(map(compute_file_digest, videos))]
        ),
        # Version 1 of the run format also allows a fingerprint without the videos, as in tests/stored.
        legacy_fingerprint=compute_digest([dataset.fingerprint, sample_keys]),
        prepare_data=partial(collator.prepare_samples, train_set + validation_set),
        record_fields={"rgb_fraction": sum(bool(sample.video) for sample in train_set) / len(train_set)},
    )


def _render_dataset(settings: BadmintonRenderSettings, seed: int, run_directory: Path) -> Path:
    options = {"seed": seed, **msgspec.to_builtins(settings)} if settings.matches else None
    # These attributes are imported lazily, so a run with `--data` does not load them.
    return ensure_rendered_dataset(run_directory, options, rendering.render_badminton, badminton.convert_bfmd)


def _select_available_inputs(shots: datasets.Dataset, requested_inputs: list[str]) -> list[str]:
    """Return `requested_inputs` without the cues that `shots` lacks, whose layers would remain untrained."""
    table = shots.with_format("arrow")
    missing_inputs = [
        name for name in requested_inputs if name in CUES and table[name].null_count == len(shots)
    ]
    if missing_inputs == list(requested_inputs):
        raise InputError(
            f"The training shots have none of the model's inputs ({', '.join(requested_inputs)})."
        )
    if missing_inputs:
        logger.info(
            f"The training shots have no {', '.join(missing_inputs)}, so the model will not read them."
        )
    return [name for name in requested_inputs if name not in missing_inputs]


def _create_captioner(
    settings: CaptioningModelSettings, config: dict[str, Any], shots: datasets.Dataset
) -> Captioner:
    trains_tokenizer = settings.tokenizer == "captions"
    windows = {"window_s": settings.window_s, "cue_window_s": settings.cue_window_s}
    return new_captioner(
        settings.preset,
        backbone=settings.backbone,
        tokenizer=learn_tokenizer(shots["caption"])
        if trains_tokenizer
        else load_tokenizer(settings.tokenizer),
        config=config,
        processor={name: window for name, window in windows.items() if window},
    )


def _load_initial_captioner(settings: CaptioningModelSettings, config: dict[str, Any]) -> Captioner:
    """Load the `init_from` captioner, and apply only the `_TRAINING_SETTINGS` of `config` to it."""
    model, processor = load_captioner(str(settings.init_from), "cpu")
    current_loss_type = model.config.semantic_loss_type
    if config.get("semantic_loss_type") in (None, INHERIT):
        config = config | {"semantic_loss_type": current_loss_type}
    elif config["semantic_loss_type"] != current_loss_type:
        # The stored loss weight is scaled for the stored loss type, so it reverts to the default.
        config = {"semantic_loss_weight": BfmdConfig.semantic_loss_weight} | config
    training_config = {name: config[name] for name in _TRAINING_SETTINGS if name in config}
    BfmdConfig.from_dict(model.config.to_dict() | training_config)  # Validates the values.
    model.config.update(training_config)
    warn_ignored_settings(str(settings.init_from), model.config, config)
    return Captioner(model, processor)


def _validate_caption_lengths(samples: list[ShotSample], processor: BfmdProcessor) -> None:
    tokens = processor.tokenizer([sample.caption for sample in samples], add_special_tokens=False)[
        "input_ids"
    ]
    truncated_count = sum(len(row) + 2 > processor.max_length for row in tokens)
    problem = f"{truncated_count} of {len(samples)} training captions exceed {processor.max_length} tokens"
    if truncated_count > _MAX_TRUNCATED_FRACTION * len(samples):
        raise InputError(
            f"{problem}, so the model would learn to stop in mid-sentence. Train a new model, without "
            "model.init_from, with a larger model.config.text_config.max_position_embeddings."
        )
    if truncated_count:
        logger.warning(f"{problem}, and are truncated.")


def _validate_missing_videos(
    missing_videos: set[Path],
    samples: list[ShotSample],
    model: CaptioningModelSettings,
    data: CaptioningDataSettings,
) -> None:
    problem = (
        f"{len(missing_videos)} of the {len({sample.video for sample in samples if sample.video})} training "
        f"and validation videos are missing, such as {min(missing_videos)}."
    )
    if not data.allow_missing_videos:
        # The inputs of an `init_from` model cannot be changed.
        cue_hint = "" if model.init_from else f" train on cues alone with {_CUE_ONLY_OVERRIDE},"
        raise InputError(
            f"{problem} Set data.videos to their directory,{cue_hint} or set "
            "data.allow_missing_videos=true to train their shots without RGB."
        )
    logger.warning(f"{problem} Their shots have no RGB.")


def _select_valid_samples(
    samples: list[ShotSample], missing_videos: set[Path], split: str
) -> list[ShotSample]:
    samples = [
        dataclasses.replace(sample, video=None) if sample.video in missing_videos else sample
        for sample in samples
    ]
    valid_samples = [sample for sample in samples if sample.video or sample.cues]
    if not valid_samples:
        raise InputError(f"No {split} shot has a video or cues. Set data.videos to the video directory.")
    if len(valid_samples) < len(samples):
        logger.warning(f"{len(samples) - len(valid_samples)} {split} shots have no input and are skipped.")
    return valid_samples
