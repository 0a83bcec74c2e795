"""Loading of the pretrained image encoder that initializes a new commentator."""

from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.image_processing_base import ImageProcessingMixin

from courtside_core.errors import ModelError
from courtside_core.hf.pretrained import validate_no_missing_weights, wrap_load_errors

DEFAULT_ENCODER = "facebook/dinov2-small"
# These keys refer to the last block, so a config with fewer blocks fails to load with them.
_DEPTH_DEPENDENT_KEYS = ("out_features", "out_indices", "stage_names")


class PretrainedEncoder(NamedTuple):
    """An encoder, and the `NbaStreamConfig` fields (`settings`) that describe it."""

    model: PreTrainedModel
    settings: dict[str, Any]


def load_encoder(name: str = DEFAULT_ENCODER, **overrides: Any) -> PretrainedEncoder:
    """Load an image model that `AutoModel` supports, or the image tower of a model such as CLIP.

    `overrides` apply to its config: `num_hidden_layers=4` keeps the first four blocks.
    """
    error_hint = f"Check the name and the network, or choose another encoder, such as {DEFAULT_ENCODER}."
    with wrap_load_errors(f"the encoder {name}", error_hint):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        config = getattr(config, "vision_config", config)
        if unknown_keys := [key for key in overrides if not hasattr(config, key)]:
            raise ModelError(
                f"The encoder {name} has no setting {unknown_keys[0]}. Remove it from vision_config."
            )
        settings = {key: value for key, value in config.to_dict().items() if key not in _DEPTH_DEPENDENT_KEYS}
        config = type(config)(**settings | overrides)
        model, loading_info = AutoModel.from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
        if model.main_input_name != "pixel_values":
            raise ModelError(
                f"{name} is a {config.model_type} model; expected an image encoder. {error_hint}"
            )
        preprocessing, _ = ImageProcessingMixin.get_image_processor_dict(name)
    # Classification checkpoints omit the pooler, whose output is unused here.
    validate_no_missing_weights(
        name, {"missing_keys": [key for key in loading_info["missing_keys"] if "pooler" not in key]}
    )
    normalization = {
        key: list(preprocessing[key]) for key in ("image_mean", "image_std") if key in preprocessing
    }
    return PretrainedEncoder(model, {"vision_config": model.config} | normalization)
