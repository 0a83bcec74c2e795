"""The BFMD badminton shot captioner. Importing this package registers its model and pipeline."""

from transformers import AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from courtside_core.shot_labels import Hit

from .builder import learn_tokenizer, load_tokenizer, new_captioner
from .configuration_bfmd import BfmdConfig
from .inference.captioner import Captioner, ShotCaption, caption_batch, caption_hits
from .modeling_bfmd import BfmdForShotCaptioning
from .pipeline_bfmd import ShotCaptioningPipeline
from .processing_bfmd import BfmdProcessor

__all__ = [
    "BfmdConfig",
    "BfmdForShotCaptioning",
    "BfmdProcessor",
    "Captioner",
    "Hit",
    "ShotCaption",
    "ShotCaptioningPipeline",
    "caption_batch",
    "caption_hits",
    "learn_tokenizer",
    "load_tokenizer",
    "new_captioner",
]

AutoModel.register(BfmdConfig, BfmdForShotCaptioning, exist_ok=True)
AutoProcessor.register(BfmdConfig, BfmdProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(ShotCaptioningPipeline.task_name, ShotCaptioningPipeline, AutoModel)
