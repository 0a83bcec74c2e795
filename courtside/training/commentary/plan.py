"""The settings of a `live-commentary` recipe, and the periods and model config derived from them.

docs/training.md describes the settings.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
from transformers import AutoConfig

from courtside import rendering
from courtside.training.model_settings import parse_model_settings, validate_auto_config
from courtside.training.preprocessing.rendered_dataset import ensure_rendered_dataset
from courtside.training.recipe import PositiveInt, Recipe, RepeatCount, parse_settings
from courtside.training.tracking.task import load_tracker
from courtside_core.errors import InputError, ModelError
from courtside_core.files import PathLike
from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig
from courtside_core.hf.pretrained import wrap_load_errors
from courtside_core.tables.reader import read_columns
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import (
    GamePeriod,
    load_periods,
    merge_periods_by_video,
    validate_video_duration,
)
from dataset_scripts.folder import ConvertedDataset, open_dataset
from modeling_bfmd.builder import learn_tokenizer
from modeling_nbastream.configuration_nbastream import ANCHORS, NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES, UNKNOWN
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL, load_language_model
from modeling_nbastream.layers.pretrained_encoder import DEFAULT_ENCODER, load_encoder
from modeling_nbastream.processing_nbastream import NbaStreamProcessor

logger = logging.getLogger(__name__)

_DERIVED_SETTINGS = {"ball_source", "anchors", "actions", "actions_of_type", "players"}


class CommentaryModelSettings(msgspec.Struct, frozen=True):
    """`ball` is `auto`, `none`, `file`, or the name of a trained tracker."""

    encoder: str | None = DEFAULT_ENCODER
    generator: str | None = DEFAULT_LANGUAGE_MODEL
    ball: str = "auto"
    picture_size: tuple[PositiveInt, PositiveInt] = (720, 1280)
    config: dict[str, Any] = {}


class BasketballRenderSettings(msgspec.Struct, frozen=True):
    games: PositiveInt | None = None
    periods: PositiveInt = 1
    minutes: PositiveInt = 12
    width: PositiveInt = 640


class CommentaryDataSettings(msgspec.Struct, frozen=True):
    videos: str | None = None
    allow_missing_videos: bool = False
    cache_dir: str | None = None
    ball_frames: PositiveInt = 6000
    ball_repeats: RepeatCount = 4
    generator_events: PositiveInt | None = None
    render: BasketballRenderSettings = BasketballRenderSettings()


def get_pretrained_names(model_values: Mapping[str, Any]) -> dict[str, str | None]:
    """Return the pretrained models named by `model_values`, a recipe's `model` section, by setting."""
    settings = parse_settings(model_values, CommentaryModelSettings, "model.")
    ball = None if settings.ball in ("auto", "none", "file") else settings.ball
    return {"encoder": settings.encoder, "generator": settings.generator, "ball": ball}


def derive_label_settings(periods: list[GamePeriod]) -> dict[str, Any]:
    """Return the config values that `periods` determine: actions, players and median event lengths.

    A name that is not in its game's roster is excluded from the players.
    """
    actions: dict[str, set[str]] = defaultdict(set)
    lengths_s, players = defaultdict(list), set()
    for period in periods:
        roster_names = {entry.name for entry in period.roster.entries}
        for event in period.events:
            if (event_type := event.facts.event_type) in EVENT_TYPES:
                actions[event_type] |= {event.facts.action} - {UNKNOWN}
                lengths_s[event_type].append(event.end_s - event.start_s)
                players |= {player.name for player in event.facts.players} & roster_names
    return {
        "actions": sorted(set().union(*actions.values())),
        "actions_of_type": {name: sorted(values) for name, values in actions.items()},
        "event_lengths_s": {name: round(median(values), 2) for name, values in lengths_s.items()},
        "players": sorted(players),
    }


class CommentaryTrainingPlan:
    """The periods, config and processor of a run.

    Attributes:
        splits: The training and validation periods that have a video and events.
        encoder: The pretrained encoder, or None. Likewise `language_model` and `tracker`.
    """

    def __init__(self, recipe: Recipe, data: PathLike | None, run_directory: Path) -> None:
        settings, config = parse_model_settings(recipe, CommentaryModelSettings, NbaStreamConfig)
        self.data = parse_settings(recipe.data, CommentaryDataSettings, "data.")
        _validate_sub_configs(settings, config)
        if derived_keys := sorted(_DERIVED_SETTINGS & set(config)):
            raise InputError(
                f"model.config.{derived_keys[0]} is derived from the data and model.ball. Remove it."
            )
        self.has_fixed_threshold = "threshold" in config
        if data is None:
            options = {"seed": recipe.seed, "fps": round(config.get("rate_hz", 6)), "score_bug": False}
            options |= msgspec.to_builtins(self.data.render)
            has_render_settings = self.data.render.games is not None
            data = ensure_rendered_dataset(
                run_directory,
                options if has_render_settings else None,
                rendering.render_basketball,
                convert_nba_streaming,
            )
        dataset = open_dataset(data, videos=self.data.videos)
        self.fingerprint = dataset.fingerprint
        self.splits = train, _ = (
            _load_periods_with_video(dataset, "train", self.data.allow_missing_videos),
            _load_periods_with_video(dataset, "validation", self.data.allow_missing_videos),
        )

        self.encoder = self.language_model = None
        self.tracker: HeatmapTracker | None = None
        if settings.encoder:
            self.encoder, encoder_settings = load_encoder(settings.encoder, **config.get("vision_config", {}))
            config |= encoder_settings
        config |= self._resolve_ball_settings(settings.ball, config.get("tracker_config", {}))
        self.trains_tracker = config["ball_source"] == "tracker" and self.tracker is None
        if settings.generator:
            self.language_model, tokenizer = load_language_model(settings.generator)
            config["text_config"] = self.language_model.config
        else:
            tokenizer = learn_tokenizer(event.caption for period in train for event in period.events)
            if "text_config" in config:
                tokens = {
                    f"{name}_token_id": getattr(tokenizer, f"{name}_token_id")
                    for name in ("bos", "eos", "pad")
                }
                config["text_config"] |= tokens | {"vocab_size": len(tokenizer)}
        self.config = NbaStreamConfig(**derive_label_settings(train) | config)
        self.processor = NbaStreamProcessor(tokenizer, settings.picture_size)

    def _resolve_ball_settings(self, ball: str, overrides: dict[str, Any]) -> dict[str, Any]:
        labeled_periods = [period for split in self.splits for period in split if period.ball]
        if ball == "none" or (ball == "auto" and not any(period.ball for period in self.splits[0])):
            logger.info("There are no ball labels and no tracker, so the model uses full frames only.")
            return {"ball_source": "none", "tracker_config": None}
        if ball == "file":
            if unlabeled_periods := [period for split in self.splits for period in split if not period.ball]:
                raise InputError(
                    f"model.ball is file, but {unlabeled_periods[0].name} has no ball table. Add one "
                    "beside its annotations, or set model.ball=auto."
                )
            return {"ball_source": "file", "tracker_config": None, "anchors": _find_anchors(labeled_periods)}
        if ball == "auto":
            targets = {"targets": _find_anchors(labeled_periods), "colour": True, "context_frames": 0}
            tracker = HeatmapTrackerConfig(**overrides | targets)
        else:
            self.tracker = _load_ball_tracker(ball)
            tracker = self.tracker.config
        return {"ball_source": "tracker", "tracker_config": tracker, "anchors": list(tracker.targets)}


def _load_periods_with_video(
    dataset: ConvertedDataset, split: str, allow_missing_videos: bool
) -> list[GamePeriod]:
    periods = load_periods(dataset, split)
    valid_periods = [period for period in merge_periods_by_video(periods) if period.events]
    if not valid_periods:
        raise InputError(
            f"No period of the {split} split of {dataset.path} has both a video and timed events. "
            "Set data.videos to the video directory."
        )
    if missing_names := [period.name for period in periods if period.video is None and period.events]:
        problem = (
            f"{len(missing_names)} of the {len(periods)} {split} periods have no video, "
            f"such as {missing_names[0]}."
        )
        if not allow_missing_videos:
            raise InputError(
                f"{problem} Set data.videos to the videos' directory, or set "
                "data.allow_missing_videos=true to train without those periods."
            )
        logger.warning(f"{problem} Those periods are skipped.")
    for period in valid_periods:
        assert period.video
        validate_video_duration(period.video, period.duration_s, period.events)
    return valid_periods


def _find_anchors(periods: list[GamePeriod]) -> list[str]:
    """Return the crop anchors: the ball, and also the rim if every ball table of `periods` labels it."""
    has_rim = all("rim_x" in read_columns(str(period.ball), ["frame"]) for period in periods)
    return list(ANCHORS if has_rim else ANCHORS[:1])


def _validate_sub_configs(settings: CommentaryModelSettings, config: dict[str, Any]) -> None:
    """Validate `vision_config` and `text_config`, whose valid keys depend on each model's type."""
    if overrides := config.get("vision_config"):
        model_type = overrides.get("model_type")
        if settings.encoder:
            with wrap_load_errors(f"the encoder {settings.encoder}", "Check the name and the network."):
                encoder_config = AutoConfig.from_pretrained(settings.encoder, trust_remote_code=False)
            model_type = getattr(encoder_config, "vision_config", encoder_config).model_type
        validate_auto_config(overrides, model_type, "vision_config")
    if (overrides := config.get("text_config")) is not None and not settings.generator:
        validate_auto_config(overrides, overrides.get("model_type"), "text_config")


def _load_ball_tracker(name: str) -> HeatmapTracker:
    error_hint = "Expected auto, none, file, or the stages/ball directory of an earlier run."
    tracker = load_tracker(name, error_hint)
    if not tracker.config.colour:
        raise ModelError(f"{name} tracks {', '.join(tracker.config.targets)}, not a basketball. {error_hint}")
    return tracker
