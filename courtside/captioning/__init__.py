"""Captioning of badminton videos."""

from modeling_bfmd.inference.captioner import Captioner

from .model_loader import load_captioner
from .video_captioning import caption_video

__all__ = ["Captioner", "caption_video", "load_captioner"]
