"""Conversion of video frames to the streaming model's input tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from courtside_core.errors import InputError
from courtside_core.hf.pretrained import CourtsideProcessor

from .layers.feature_extractor import resize_images


class NbaStreamProcessor(CourtsideProcessor):
    """Prepares frames for `NbaStreamForCommentary`, and holds its generator's tokenizer.

    Args:
        picture_size: Height and width to which larger frames are downscaled. The ball crop is taken at this
            resolution, so it limits the legibility of jersey numbers.
    """

    def __init__(self, tokenizer: Any, picture_size: Sequence[int] = (720, 1280), **kwargs: Any) -> None:
        self.picture_size = list(picture_size)
        super().__init__(tokenizer)

    def get_decode_size(self, source_size: Sequence[int]) -> tuple[int, int]:
        """Return the (height, width) at which to decode a video of `source_size`."""
        height, width = min(self.picture_size, source_size, key=lambda size: size[0])
        return height, width

    def __call__(
        self,
        videos: Sequence[np.ndarray] | np.ndarray,
        points: Any = None,
        return_tensors: str = "pt",
        device: torch.device | str = "cpu",
    ) -> BatchFeature:
        """Validate, stack and resize frames.

        Args:
            videos: RGB frames at the model's rate: uint8, (N, H, W, 3).
            points: (N, 1 or 2, 2): the ball and optionally the rim, as frame fractions, NaN if not visible.
            device: The target device. Transfers to a GPU are asynchronous, through pinned memory.
        """
        formats = {(str(getattr(frame, "dtype", type(frame).__name__)), np.shape(frame)) for frame in videos}
        dtype, shape = next(iter(formats), ("nothing", ()))
        if len(formats) != 1 or dtype != "uint8" or len(shape) != 3 or shape[2] != 3 or 0 in shape:
            actual_formats = (
                " and ".join(f"{dtype} of shape {shape}" for dtype, shape in sorted(formats)) or "absent"
            )
            raise InputError(
                f"The frames are {actual_formats}; expected uint8 RGB arrays of one size, H x W x 3."
            )
        is_pinned = torch.device(device).type == "cuda"
        stacked_frames = torch.empty((len(videos), *shape), dtype=torch.uint8, pin_memory=is_pinned)
        np.stack(list(videos), out=stacked_frames.numpy())
        # Resize on the CPU, as in training, so that the pixels are identical on every device.
        pixels = stacked_frames.permute(0, 3, 1, 2)
        batch = {"frames": resize_images(pixels, self.get_decode_size(shape[:2])).permute(0, 2, 3, 1)}
        if points is not None:
            batch["points"] = torch.tensor(np.asarray(points, np.float32))
            if batch["points"].shape not in ((len(pixels), 1, 2), (len(pixels), 2, 2)):
                raise InputError(f"points has shape {np.shape(points)}; expected {len(pixels)} x 1 or 2 x 2.")
            if ((batch["points"] - 0.5).abs() > 1.5).any():
                raise InputError(
                    f"points has the coordinate {np.nanmax(np.abs(points)):g}; expected fractions of the "
                    "frame. Divide x by the frame width, and y by the frame height."
                )
        batch = {name: tensor.to(device, non_blocking=is_pinned) for name, tensor in batch.items()}
        return BatchFeature(batch, tensor_type=return_tensors)
