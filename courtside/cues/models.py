"""The third-party models of full cue extraction: a person detector and a pose estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModelForObjectDetection,
    ResNetConfig,
    VitPoseForPoseEstimation,
)

from courtside.runtime import get_default_device
from courtside_core.errors import MissingExtraError, ModelError
from courtside_core.hf.pretrained import validate_no_missing_weights, wrap_load_errors
from dataset_scripts.badminton.track_files import JOINTS

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
DEFAULT_POSE_MODEL = "usyd-community/vitpose-base-simple"
# ViTPose+ has one expert per training dataset. The original ViTPose ignores this index.
_COCO_EXPERT = 0


def require_cues_extra() -> None:
    """Raise `MissingExtraError` unless the packages of the `cues` extra can be imported."""
    # Import instead of calling `find_spec`: OpenCV can be installed and still lack a system library.
    try:
        import supervision  # noqa: F401
        import trackers  # noqa: F401
    except ImportError as error:
        raise MissingExtraError(
            f"Full cue extraction cannot import {error.name} ({error}). Install Courtside's `cues` extra: "
            "run `pip install '.[cues]'` in its source directory. On a server, OpenCV also needs libGL."
        ) from error


class PersonDetector:
    """Any Transformers object detector. `shortest_edge` overrides the input size of its image processor."""

    def __init__(self, name: str = DEFAULT_DETECTOR, *, shortest_edge: int | None = None) -> None:
        error_hint = f"Expected a Transformers object detector, such as {DEFAULT_DETECTOR}."
        with wrap_load_errors(f"the detector {name}", error_hint):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.model, loading_info = AutoModelForObjectDetection.from_pretrained(
                name,
                config=config,
                dtype=torch.float32,
                output_loading_info=True,
                **_replace_timm_backbone(config),
            )
            self.processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        validate_no_missing_weights(name, loading_info)
        class_ids = [
            index for index, label in config.id2label.items() if label.lower() in ("person", "player")
        ]
        if not class_ids:
            raise ModelError(
                f"The detector {name} has no class called person or player. Choose another detector."
            )
        self.person_class_ids = torch.tensor(class_ids)
        self.resize_options = (
            {"size": {"shortest_edge": shortest_edge, "longest_edge": 4096}} if shortest_edge else {}
        )
        self.model.to(get_default_device())

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], threshold: float = 0.3) -> list[np.ndarray]:
        """Return the people in each RGB image, as rows of (x1, y1, x2, y2, score) in its pixels."""
        inputs = self.processor(images=list(images), return_tensors="pt", **self.resize_options).to(
            self.model.device
        )
        output = self.model(**inputs)
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        sizes = [image.shape[:2] for image in images]
        people = []
        for detections in self.processor.post_process_object_detection(output, threshold, sizes):
            rows = torch.cat([detections["boxes"], detections["scores"][:, None]], dim=1).cpu()
            people.append(rows[torch.isin(detections["labels"].cpu(), self.person_class_ids)].numpy())
        return people


def _replace_timm_backbone(config: Any) -> dict[str, Any]:
    """Switch a DETR `config` from timm's ResNet, which needs torchvision, and return the loading options."""
    depths = _RESNET_DEPTHS.get(getattr(getattr(config, "backbone_config", None), "backbone", ""))
    if config.model_type != "detr" or depths is None or config.dilation:
        return {}
    config.backbone_config = ResNetConfig(depths=depths, out_features=["stage4"])
    key_mapping = {
        r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
        r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    }
    layer_names = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for step in range(3):
        layer_names |= {
            f"conv{step + 1}": f"layer.{step}.convolution",
            f"bn{step + 1}": f"layer.{step}.normalization",
        }
    for stage in range(4):
        for timm_name, transformers_name in layer_names.items():
            key_mapping[rf"\.layer{stage + 1}\.(\d+)\.{timm_name}\."] = (
                rf".encoder.stages.{stage}.layers.\1.{transformers_name}."
            )
    return {"key_mapping": key_mapping}


class PoseEstimator:
    """Any ViTPose checkpoint with COCO's 17 joints."""

    def __init__(self, name: str = DEFAULT_POSE_MODEL) -> None:
        require_cues_extra()
        expected_model = f"ViTPose with COCO's {len(JOINTS)} joints, such as {DEFAULT_POSE_MODEL}"
        with wrap_load_errors(f"the pose model {name}", f"Expected {expected_model}."):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            if config.model_type != "vitpose" or config.num_labels != len(JOINTS):
                raise ModelError(
                    f"The pose model {name} is a {config.model_type} with {config.num_labels} outputs; "
                    f"expected {expected_model}."
                )
            self.model, loading_info = VitPoseForPoseEstimation.from_pretrained(
                name, config=config, dtype=torch.float32, output_loading_info=True
            )
            self.processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        validate_no_missing_weights(name, loading_info)
        self.model.to(get_default_device())

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        """Return N x P x 17 x (x, y, score) joints for N RGB `images` and N x P x (x1, y1, x2, y2) `boxes`.

        Coordinates are in pixels. Undetected joints and the joints of a NaN box are NaN.
        """
        poses = np.full((*boxes.shape[:2], len(JOINTS), 3), np.nan, np.float32)
        has_box = ~np.isnan(boxes[..., 0])
        if not has_box.any():
            return poses
        corner_and_size = np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], axis=-1)
        box_lists = [
            people[row_mask].tolist() for people, row_mask in zip(corner_and_size, has_box, strict=True)
        ]
        crops = self.processor(list(images), boxes=box_lists, return_tensors="pt")["pixel_values"]
        expert_indices = torch.full((len(crops),), _COCO_EXPERT, device=self.model.device)
        output = self.model(crops.to(self.model.device), dataset_index=expert_indices)
        poses[has_box] = [
            np.column_stack([person["keypoints"].numpy(), person["scores"].numpy()])
            for people in self.processor.post_process_pose_estimation(output, boxes=box_lists)
            for person in people
        ]
        poses[poses[..., 2] <= 0] = np.nan
        return poses
