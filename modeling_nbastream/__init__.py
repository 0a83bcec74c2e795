"""The NBA_Streaming basketball commentator. Importing this package registers its model and pipeline."""

from transformers import AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration_nbastream import NbaStreamConfig
from .modeling_nbastream import NbaStreamForCommentary
from .pipeline_nbastream import LiveCommentaryPipeline
from .processing_nbastream import NbaStreamProcessor
from .streaming.commentary_stream import CommentaryStream
from .text.parser import parse_commentary

__all__ = [
    "CommentaryStream",
    "LiveCommentaryPipeline",
    "NbaStreamConfig",
    "NbaStreamForCommentary",
    "NbaStreamProcessor",
    "parse_commentary",
]

AutoModel.register(NbaStreamConfig, NbaStreamForCommentary, exist_ok=True)
AutoProcessor.register(NbaStreamConfig, NbaStreamProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(LiveCommentaryPipeline.task_name, LiveCommentaryPipeline, AutoModel)
