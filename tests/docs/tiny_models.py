"""Tiny replacements for the built-in recipes, and for the Hub models that the docs' examples load."""

import shutil

import torch
import transformers
import yaml

from courtside.cues.models import DEFAULT_DETECTOR, DEFAULT_POSE_MODEL
from courtside.evaluation.metrics.text_metrics import TOKENIZER
from courtside.training import load_recipe
from courtside.training.recipe import RECIPE_DIRECTORY, list_recipe_names
from modeling_bfmd.builder import learn_tokenizer
from modeling_bfmd.layers.pretrained_backbone import DEFAULT_BACKBONE
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL
from tests.utils.synthetic_nba_release import build_tiny_language_model
from tests.utils.tiny_captioner import CAPTIONS, TEXT_CONFIG, VISION_CONFIG
from tests.utils.tiny_commentator import FRAME_SIZE, TINY_LAYER_SIZES

_MODEL_OVERRIDES = {
    "shot-captioning": {
        "backbone": DEFAULT_BACKBONE,
        "tokenizer": "captions",
        "config": {
            "vision_config": VISION_CONFIG,
            "text_config": TEXT_CONFIG | {"init_std": 0.05, "max_position_embeddings": 40},
            "fusion_heads": 4,
            "keep_ratio": 1.0,
        },
    },
    "live-commentary": {
        "encoder": None,
        "generator": None,
        "picture_size": list(FRAME_SIZE),
        "config": {
            "vision_config": {"model_type": "dinov2", "patch_size": 8, "image_size": 32, **TINY_LAYER_SIZES},
            "tracker_config": {"image_size": list(FRAME_SIZE), "widths": [4, 4, 4]},
            "frame_size": [16, 24],
            "crop_size": 16,
            "width": 16,
            "cell_width": 4,
        },
    },
}
_RENDER_OVERRIDES = {
    "shot-captioning": {"matches": 3, "rallies": 2, "width": 128},
    "live-commentary": {"games": 3, "minutes": 1, "width": 160},
}


def write_tiny_recipes(directory):
    """Write every built-in recipe, extended with a tiny random model and one epoch."""
    shutil.copytree(RECIPE_DIRECTORY, directory)
    for name in list_recipe_names():
        recipe = load_recipe(name)
        overrides = {
            "extends": f"full-{name}.yaml",
            "epochs": 1,
            "stages": {stage: {"epochs": 1} for stage in recipe.stages},
            "model": _MODEL_OVERRIDES.get(recipe.task, {}),
            "data": {},
        }
        if recipe.task in _MODEL_OVERRIDES:
            overrides["data"]["cache_dir"] = str(directory / "cache")
        if recipe.task == "live-commentary":
            overrides["data"] |= {"ball_frames": 30, "ball_repeats": 1}
        if recipe.data.get("render"):
            overrides["data"]["render"] = _RENDER_OVERRIDES[recipe.task]
        (directory / f"{name}.yaml").rename(directory / f"full-{name}.yaml")
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(overrides))
    return directory


def _build_detector():
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 4}
    config = transformers.DetrConfig(backbone_config=backbone, id2label={0: "person"}, **sizes)
    processor = transformers.DetrImageProcessorPil(size={"shortest_edge": 16, "longest_edge": 32})
    return transformers.DetrForObjectDetection(config), processor


def _build_pose_model():
    backbone = transformers.VitPoseBackboneConfig(image_size=[64, 48], out_indices=[1], **TINY_LAYER_SIZES)
    config = transformers.VitPoseConfig(backbone_config=backbone, num_labels=17)
    processor = transformers.VitPoseImageProcessorPil(size={"height": 64, "width": 48})
    return transformers.VitPoseForPoseEstimation(config), processor


def build_hub_models(directory):
    """Return the files of each model, by its Hub name."""
    torch.manual_seed(0)
    models = {
        DEFAULT_BACKBONE: [
            transformers.VideoMAEModel(transformers.VideoMAEConfig(**VISION_CONFIG)),
            transformers.VideoMAEImageProcessorPil(),
        ],
        DEFAULT_DETECTOR: _build_detector(),
        DEFAULT_POSE_MODEL: _build_pose_model(),
        DEFAULT_LANGUAGE_MODEL: build_tiny_language_model(),
        TOKENIZER: [learn_tokenizer(CAPTIONS)],
    }
    for name, components in models.items():
        for component in components:
            component.save_pretrained(directory / name)
    return {name: {path.name: path.read_bytes() for path in (directory / name).iterdir()} for name in models}
