"""The configuration of the BFMD captioner. The defaults are the paper's."""

from typing import Any, ClassVar

import numpy as np
from transformers import AutoConfig, BartConfig, PreTrainedConfig, VideoMAEConfig

from courtside_core.errors import InputError
from courtside_core.hf.pretrained import prefer_installed_pipelines
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version

CUES = ("positions", "poses", "shuttle")
INPUTS = ("rgb", *CUES)
SEMANTIC_LOSS_TYPES = ("sum", "endpoint_mean")
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    # The broadcast camera is static, so a quarter of the tubelets covers the players and the shuttle.
    "fast": {"keep_ratio": 0.25},
    # Tracks only, from 0.8 s before the hit to 1.4 s after it: long enough to include the descent of a lift.
    "starter": {
        "inputs": CUES,
        "cue_frames": 67,
        "cue_dilations": [1, 2, 4, 8, 16],
        "fusion_heads": 4,
        "vision_config": {"hidden_size": 96},
        "text_config": {
            "decoder_layers": 1,
            "decoder_attention_heads": 4,
            "decoder_ffn_dim": 192,
            "max_position_embeddings": 32,
            "init_std": 0.07,
        },
    },
}

# videomae-base keeps its final LayerNorm, which `use_mean_pooling` would remove.
_VISION_DEFAULTS = {"use_mean_pooling": False}
# The paper specifies the depth, heads and length. The rest are the PyTorch defaults that its authors use.
_TEXT_DEFAULTS = {
    "decoder_layers": 6,
    "decoder_attention_heads": 8,
    "decoder_ffn_dim": 2048,
    "activation_function": "relu",
    "max_position_embeddings": 120,
    "tie_word_embeddings": False,
    # The bert-base-uncased vocabulary plus `[PLAYER]`.
    "vocab_size": 30523,
    "pad_token_id": 0,
    "bos_token_id": 101,
    "decoder_start_token_id": 101,
    "eos_token_id": 102,
    "forced_eos_token_id": None,
}


class BfmdConfig(PreTrainedConfig):
    """Configuration of `BfmdForShotCaptioning`.

    Args:
        vision_config: The backbone, as a `VideoMAEConfig` or a dict of overrides of videomae-base.
        text_config: The decoder, as a `BartConfig` or a dict of overrides of the paper's. Its width must
            equal the backbone's.
        inputs: Which of `rgb`, `positions`, `poses` and `shuttle` the model reads.
        keep_ratio: The fraction of a clip's tubelets to encode; those with the most motion are kept.
        trainable_blocks: The number of final backbone blocks to train.
        use_token_refiner: Whether to apply the token refiner (equations 2-5).
        fusion_heads: Attention heads of the token refiner and of cue fusion.
        cue_frames: The number of time steps of each cue.
        cue_dilations: If not empty, the cues of each time step are summed into one token, and temporal
            convolutions with these dilations precede equation 10. A model without RGB needs them to model
            the shuttle's flight.
        cue_dropout: Dropout within those convolutions.
        cue_weight: Alpha in equation 12.
        use_semantic_feedback: Whether to apply semantic feedback (equations 14-18) and its loss.
        feedback_init: The initial value of beta in equation 18.
        semantic_loss_type: `sum` is the authors' loss: binary cross-entropy summed over the labels and
            averaged over the tokens. `endpoint_mean` averages over the labels, at the first and the last
            token. The default is `sum`, or `endpoint_mean` for a saved config that lacks this field.
        semantic_loss_weight: The weight of the semantic loss relative to the caption loss. The default is
            the authors' value, which assumes `semantic_loss_type="sum"`.
        modality_dropout: The probability of masking each input of each sample in training.
        finder_config: The configs of the trackers and the hit spotter, if the model includes them.
    """

    model_type = "bfmd"
    sub_configs: ClassVar = {"vision_config": VideoMAEConfig, "text_config": BartConfig}

    vision_config: Any = None
    text_config: Any = None
    inputs: list[str] | tuple[str, ...] = INPUTS
    keep_ratio: float = 1.0
    trainable_blocks: int = 2
    use_token_refiner: bool = True
    fusion_heads: int = 8
    cue_frames: int = 16
    cue_dilations: list[int] | tuple[int, ...] = ()
    cue_dropout: float = 0.2
    cue_weight: float = 0.2
    use_semantic_feedback: bool = True
    feedback_init: float = 0.1
    semantic_loss_type: str | None = None
    semantic_loss_weight: float = 0.03
    modality_dropout: float = 0.15
    finder_config: dict[str, Any] | None = None
    is_encoder_decoder: bool = True
    format_version: int = FORMAT_VERSIONS["model"]

    def __post_init__(self, **kwargs: Any) -> None:
        validate_format_version("model", self.format_version, "The model's config.json")
        if not isinstance(self.vision_config, PreTrainedConfig):
            self.vision_config = VideoMAEConfig(**_VISION_DEFAULTS | (self.vision_config or {}))
        if not isinstance(self.text_config, PreTrainedConfig):
            width_override = {"d_model": self.vision_config.hidden_size}
            self.text_config = BartConfig(**_TEXT_DEFAULTS | width_override | (self.text_config or {}))
        self.inputs, self.cue_dilations = list(self.inputs), list(self.cue_dilations)
        if self.semantic_loss_type is None:
            # Only a serialized config has `transformers_version`.
            self.semantic_loss_type = "endpoint_mean" if self.transformers_version else "sum"
        self._validate_fields()
        super().__post_init__(**prefer_installed_pipelines(kwargs))

    @classmethod
    def from_preset(cls, name: str, **overrides: Any) -> "BfmdConfig":
        """Return the `paper`, `fast` or `starter` configuration with `overrides` applied."""
        if name not in PRESETS:
            raise InputError(f"Unknown preset {name!r}; expected one of {', '.join(PRESETS)}.")
        preset = PRESETS[name]
        sub_config_overrides = {
            key: preset.get(key, {}) | overrides[key] for key in cls.sub_configs if key in overrides
        }
        return cls(**preset | overrides | sub_config_overrides)

    @property
    def cues(self) -> list[str]:
        """The inputs other than RGB, in the order of their tokens."""
        return [name for name in CUES if name in self.inputs]

    def _validate_fields(self) -> None:
        width, depth = self.vision_config.hidden_size, self.vision_config.num_hidden_layers
        decoder_heads = self.text_config.decoder_attention_heads
        rules = [
            ("inputs", self.inputs and set(self.inputs) <= set(INPUTS), f"a subset of {', '.join(INPUTS)}"),
            ("keep_ratio", 0 < self.keep_ratio <= 1, "above 0 and at most 1"),
            ("trainable_blocks", 0 <= self.trainable_blocks <= depth, f"from 0 to the backbone's {depth}"),
            (
                "fusion_heads",
                self.fusion_heads > 0 and width % self.fusion_heads == 0,
                f"a divisor of {width}",
            ),
            ("cue_dilations", all(isinstance(d, int) and d > 0 for d in self.cue_dilations), "integers >= 1"),
            ("cue_dropout", 0 <= self.cue_dropout < 1, "at least 0 and below 1"),
            ("cue_frames", self.cue_frames >= 2, "at least 2"),
            (
                "semantic_loss_type",
                self.semantic_loss_type in SEMANTIC_LOSS_TYPES,
                " or ".join(SEMANTIC_LOSS_TYPES),
            ),
            ("semantic_loss_weight", self.semantic_loss_weight >= 0, "0 or more"),
            ("modality_dropout", 0 <= self.modality_dropout < 1, "at least 0 and below 1"),
        ]
        for name, is_valid, expected in rules:
            if not is_valid:
                raise InputError(f"The model setting {name} is {getattr(self, name)!r}; expected {expected}.")
        vision_config = self.vision_config
        has_tubelet = (
            np.all(np.asarray(vision_config.image_size) >= vision_config.patch_size)
            and vision_config.num_frames >= vision_config.tubelet_size
        )
        if "rgb" in self.inputs and (not has_tubelet or width % max(vision_config.num_attention_heads, 1)):
            raise InputError(
                f"The backbone has width {width} and {vision_config.num_attention_heads} heads, and takes "
                f"{vision_config.num_frames} frames of size {vision_config.image_size}; expected a "
                "number of heads that divides the width, and a clip of at least one tubelet."
            )
        if self.text_config.d_model != width or decoder_heads < 1 or width % decoder_heads:
            raise InputError(
                f"The decoder has d_model={self.text_config.d_model} and {decoder_heads} heads; expected "
                f"the backbone's width, {width}, and a number of heads that divides it."
            )


# Registered here because loading a tokenizer looks up the config class. The copy of this module in a saved
# model must not replace the installed class.
if __package__ == "modeling_bfmd":
    AutoConfig.register(BfmdConfig.model_type, BfmdConfig, exist_ok=True)
