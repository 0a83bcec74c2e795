"""Pretrained weights for the backbone: a VideoMAE checkpoint, or an image ViT inflated to tubelets."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel
from transformers.image_processing_base import ImageProcessingMixin

from courtside_core.errors import ModelError
from courtside_core.hf.pretrained import validate_no_missing_weights, wrap_load_errors

from .video_backbone import VideoBackbone, build_sinusoid_table, normalize_size

DEFAULT_BACKBONE = "MCG-NJU/videomae-base"
_IMAGE_MODEL_TYPES = ("vit", "dinov2")
_SHARED_CONFIG_FIELDS = (
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
)
_VIDEO_CONFIG_FIELDS = ("image_size", "num_frames", "tubelet_size", "qv_bias", "use_mean_pooling")
_KEY_MAPPING = {
    r"^(encoder\.layer|layers)\.": "layer.",
    r"attention\.q_proj": "attention.attention.query",
    r"attention\.k_proj": "attention.attention.key",
    r"attention\.v_proj": "attention.attention.value",
    r"attention\.o_proj": "attention.output.dense",
    r"mlp\.fc1": "intermediate.dense",
    r"mlp\.fc2": "output.dense",
    r"\bnorm1\b": "layernorm_before",
    r"\bnorm2\b": "layernorm_after",
    r"^embeddings\.(patch_embeddings\.)?": "",
}


@dataclass(frozen=True)
class PretrainedBackbone:
    """A checkpoint's weights, with its `vision_config` and its processor's normalization settings."""

    vision_config: dict[str, Any]
    normalization: dict[str, list[float]]
    weights: dict[str, Tensor]
    is_video_model: bool

    def copy_weights_to(self, backbone: VideoBackbone) -> None:
        """Load the weights into `backbone`, which may have a different clip size or fewer blocks."""
        weights = dict(self.weights)
        if self.is_video_model:
            weights["position_embeddings"] = build_sinusoid_table(*backbone.position_embeddings.shape)
        else:
            _inflate_weights(weights, backbone)
        expected_state = backbone.state_dict()
        for name, tensor in expected_state.items():
            if name not in weights or weights[name].shape != tensor.shape:
                raise ModelError(
                    f"The backbone checkpoint has no {name} of shape {tuple(tensor.shape)}. "
                    "In vision_config, change only image_size or num_frames, or lower num_hidden_layers."
                )
        backbone.load_state_dict({name: weights[name] for name in expected_state})


def load_backbone(name: str = DEFAULT_BACKBONE) -> PretrainedBackbone:
    """Load a VideoMAE, ViT or DINOv2 checkpoint from the Hub or a directory."""
    error_hint = "Check the name and the network connection, or try another, such as facebook/dinov2-small."
    with wrap_load_errors(f"the backbone {name}", error_hint):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in ("videomae", *_IMAGE_MODEL_TYPES) or getattr(
            config, "use_swiglu_ffn", False
        ):
            raise ModelError(
                f"The backbone {name} is a {config.model_type} model; expected VideoMAE, ViT, or DINOv2 up "
                "to its large size."
            )
        options = {"add_pooling_layer": False} if config.model_type == "vit" else {}
        model, loading_info = AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
        preprocessing, _ = ImageProcessingMixin.get_image_processor_dict(name)
    validate_no_missing_weights(name, loading_info)

    weights = {_convert_key(key): value for key, value in model.state_dict().items()}
    is_video_model = config.model_type == "videomae"
    vision_config = {key: getattr(config, key) for key in (*_SHARED_CONFIG_FIELDS, "patch_size")}
    vision_config["intermediate_size"] = len(weights["layer.0.intermediate.dense.weight"])
    if is_video_model:
        vision_config |= {key: getattr(config, key) for key in _VIDEO_CONFIG_FIELDS}
    else:
        vision_config["qv_bias"] = config.qkv_bias
    normalization = {key: list(preprocessing[key]) for key in ("image_mean", "image_std")}
    return PretrainedBackbone(vision_config, normalization, weights, is_video_model)


def _convert_key(key: str) -> str:
    for pattern, replacement in _KEY_MAPPING.items():
        key = re.sub(pattern, replacement, key)
    return key


def _inflate_weights(weights: dict[str, Tensor], backbone: VideoBackbone) -> None:
    """Convert an image model's `weights` to VideoMAE's layout, in place.

    For a static clip, the tubelet embeddings equal the image's patch embeddings. The class token is dropped,
    and so is the key bias, which the softmax cancels.
    """
    depth, (step_count, row_count, column_count) = backbone.tubelet_shape[0], backbone.grid
    weights["projection.weight"] = weights["projection.weight"][:, :, None].repeat(1, 1, depth, 1, 1) / depth

    table = weights["position_embeddings"][0, 1:]
    table = table.T.unflatten(1, normalize_size(round(len(table) ** 0.5)))[None]
    spatial_embeddings = (
        nn.functional.interpolate(table, (row_count, column_count), mode="bicubic")[0].flatten(1).T
    )
    # An image model has no temporal position embedding. Add one that is small enough to preserve its
    # features.
    temporal_embeddings = build_sinusoid_table(step_count, spatial_embeddings.shape[1])
    temporal_embeddings = (temporal_embeddings - temporal_embeddings.mean(0)) * spatial_embeddings.std()
    weights["position_embeddings"] = (temporal_embeddings[:, None] + spatial_embeddings).flatten(0, 1)

    # Fold DINOv2's LayerScale into the last linear layer of each residual branch.
    for block_index in range(len(backbone.layer)):
        for scale, layer in (("layer_scale1", "attention.output.dense"), ("layer_scale2", "output.dense")):
            if (factors := weights.get(f"layer.{block_index}.{scale}.lambda1")) is not None:
                prefix = f"layer.{block_index}.{layer}"
                weights[f"{prefix}.weight"] = weights[f"{prefix}.weight"] * factors[:, None]
                weights[f"{prefix}.bias"] = weights[f"{prefix}.bias"] * factors
