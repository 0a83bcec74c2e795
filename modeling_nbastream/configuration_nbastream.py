"""Configuration of the streaming commentator."""

import copy
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from courtside_core.errors import InputError
from courtside_core.heatmap_tracker import HeatmapTrackerConfig
from courtside_core.hf.pretrained import prefer_installed_pipelines
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version

from .facts import EVENT_TYPES

ANCHORS = ("ball", "rim")
BALL_SOURCES = ("tracker", "file", "none")
_DINOV2_SMALL = {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6, "patch_size": 14}


class NbaStreamConfig(PreTrainedConfig):
    """Configuration of `NbaStreamForCommentary`.

    Args:
        vision_config: Config of the frozen image encoder, of any type that `AutoModel` supports.
        text_config: Config of the generator, for `AutoModelForCausalLM`; None to use templates.
        tracker_config: Config of the heatmap tracker, if `ball_source` is `tracker`.
        frame_size: Height and width of the full frame at the encoder's input.
        crop_share: Side of the square ball crop, as a fraction of the frame height.
        crop_size: Side of that crop at the encoder's input, in pixels.
        pool_grid: Rows and columns of the grid to which patch features are average-pooled.
        colour_levels: Bins per RGB channel in the histograms of the ball crop.
        anchors: The tracked objects: the ball, and the rim if the training labels include it.
        min_gap_s: Minimum interval between event endings; a closer trigger is ignored.
        class_balance_beta: Beta of the class-balanced loss; `auto` is (N - 1) / N for N training samples. The
            default is `auto`, or 0.99 for a saved config that lacks this field.
        identity_threshold: Minimum probability for naming a player; below it the text says "a player".
        event_lengths_s: Median duration of each event type, used if `use_completeness` is False.
        actions, players: Class vocabularies, derived from the training data.
        actions_of_type: The actions that occur with each event type in the training data.
    """

    model_type = "nbastream"
    sub_configs: ClassVar = {
        "vision_config": AutoConfig,
        "text_config": AutoConfig,
        "tracker_config": HeatmapTrackerConfig,
    }

    vision_config: Any = None
    text_config: Any = None
    tracker_config: Any = None

    rate_hz: float = 6.0
    frame_size: list[int] | tuple[int, int] = (126, 224)
    crop_share: float = 0.25
    crop_size: int = 84
    pool_grid: int = 2
    colour_levels: int = 7
    image_mean: list[float] | tuple[float, ...] = (0.485, 0.456, 0.406)
    image_std: list[float] | tuple[float, ...] = (0.229, 0.224, 0.225)
    ball_source: str = "none"
    anchors: list[str] | tuple[str, ...] = ("ball",)
    use_ball_anchoring: bool = True

    width: int = 256
    cell_width: int = 64
    dropout: float = 0.1
    picture_dropout: float = 0.2

    localizer_dilations: list[int] | tuple[int, ...] = (1, 2, 4, 8, 16, 1, 2, 4)
    threshold: float = 0.5
    min_gap_s: float = 1.0
    shortest_s: float = 2.0
    longest_s: float = 20.0
    candidate_step_s: float = 0.5
    use_completeness: bool = True
    focal_gamma: float = 2.0

    semantic_dilations: list[int] | tuple[int, ...] = (1, 2, 4, 8, 1, 2)
    use_event_attributes: bool = True
    use_identities: bool = True
    use_actions: bool = True
    set_loss_weight: float = 1.0
    role_loss_weight: float = 1.0
    contrastive_loss_weight: float = 0.1
    balanced_loss_weight: float = 0.5
    class_balance_beta: Any = None
    identity_threshold: float = 0.5

    use_visual_tokens: bool = True
    use_fact_check: bool = True

    event_lengths_s: dict[str, float] | None = None
    actions: list[str] | tuple[str, ...] = ()
    players: list[str] | tuple[str, ...] = ()
    actions_of_type: dict[str, list[str]] | None = None
    format_version: int = FORMAT_VERSIONS["model"]

    def __post_init__(self, **kwargs: Any) -> None:
        validate_format_version("model", self.format_version, "The model's config.json")
        self.vision_config = _build_sub_config(self.vision_config or _DINOV2_SMALL)
        self.text_config = self.text_config and _build_sub_config(self.text_config)
        if isinstance(self.tracker_config, dict):
            self.tracker_config = HeatmapTrackerConfig(**self.tracker_config)
        if self.class_balance_beta is None:
            # Only a serialized config has `transformers_version`.
            self.class_balance_beta = 0.99 if self.transformers_version else "auto"
        self._validate_values()
        super().__post_init__(**prefer_installed_pipelines(kwargs))

    @property
    def candidate_lengths_s(self) -> list[float]:
        candidate_count = round((self.longest_s - self.shortest_s) / self.candidate_step_s) + 1
        return [self.shortest_s + index * self.candidate_step_s for index in range(candidate_count)]

    @property
    def max_window_steps(self) -> int:
        """The number of steps in the longest window, including both endpoints."""
        return round(self.longest_s * self.rate_hz) + 1

    @property
    def context_steps(self) -> int:
        """The number of past steps in Stage I's receptive field, including one for the ball velocity."""
        return 2 * sum(self.localizer_dilations) + 1

    @property
    def feature_width(self) -> int:
        vision_config = self.vision_config
        return (
            vision_config.hidden_sizes[-1]
            if hasattr(vision_config, "hidden_sizes")
            else vision_config.hidden_size
        )

    def get_window_steps(self, start_s: float, end_s: float, step_count: int) -> range:
        """Return the non-empty range of steps that Stage II reads for an event, clipped to `step_count`."""
        last_step = min(max(round(end_s * self.rate_hz), 0), step_count - 1)
        first_step = min(
            max(round(start_s * self.rate_hz), last_step + 1 - self.max_window_steps, 0), last_step
        )
        return range(first_step, last_step + 1)

    def _validate_values(self) -> None:
        dilations = [*self.localizer_dilations, *self.semantic_dilations]
        beta = self.class_balance_beta
        has_tracker = self.tracker_config is not None
        rules = [
            ("rate_hz", 1 <= self.rate_hz <= 60, "from 1 to 60"),
            ("frame_size", len(self.frame_size) == 2 and min(self.frame_size) > 0, "a height and a width"),
            ("crop_share", 0 < self.crop_share <= 1, "above 0 and at most 1"),
            ("crop_size", self.crop_size > 0, "above 0"),
            ("pool_grid", self.pool_grid > 0, "above 0"),
            ("colour_levels", 1 <= self.colour_levels <= 16, "from 1 to 16"),
            ("ball_source", self.ball_source in BALL_SOURCES, f"one of {', '.join(BALL_SOURCES)}"),
            (
                "ball_source",
                (self.ball_source == "tracker") == has_tracker,
                "tracker if and only if tracker_config is set",
            ),
            ("anchors", tuple(self.anchors) in (ANCHORS[:1], ANCHORS), "[ball] or [ball, rim]"),
            ("width", self.width > 0 and self.cell_width > 0, "width and cell_width above 0"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("picture_dropout", 0 <= self.picture_dropout < 1, "at least 0 and below 1"),
            (
                "localizer_dilations",
                all(dilation > 0 for dilation in dilations),
                "localizer_dilations and semantic_dilations above 0",
            ),
            (
                "class_balance_beta",
                beta == "auto" or (isinstance(beta, float) and 0 < beta < 1),
                "auto, or between 0 and 1",
            ),
            ("threshold", 0 < self.threshold < 1, "between 0 and 1"),
            ("identity_threshold", 0 <= self.identity_threshold <= 1, "from 0 to 1"),
            ("shortest_s", 0 < self.shortest_s <= self.longest_s, "above 0 and at most longest_s"),
            ("candidate_step_s", self.candidate_step_s > 0, "above 0"),
            ("event_lengths_s", set(self.event_lengths_s or ()) <= set(EVENT_TYPES), "seconds by event type"),
        ]
        for name, is_valid, expected in rules:
            if not is_valid:
                raise InputError(f"The model setting {name} is {getattr(self, name)!r}; expected {expected}.")


def _build_sub_config(settings: Any) -> PreTrainedConfig:
    # Copy the config: the parent resets the attention implementation of its sub-configs, and a language model
    # built on the original would then lose its causal mask.
    if isinstance(settings, PreTrainedConfig):
        return copy.deepcopy(settings)
    return AutoConfig.for_model(**settings)


# Register the config here, because loading a tokenizer looks it up. The copy of this module in a saved model
# must not override the installed class.
if __package__ == "modeling_nbastream":
    AutoConfig.register(NbaStreamConfig.model_type, NbaStreamConfig, exist_ok=True)
