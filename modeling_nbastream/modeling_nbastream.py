"""The streaming basketball commentary model."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from courtside_core.errors import ModelError
from courtside_core.hf.pretrained import PipelineSpec
from courtside_core.nn.kernels import enable_onednn_linear
from courtside_core.nn.precision import Precision, set_precision

from .configuration_nbastream import NbaStreamConfig
from .layers.feature_extractor import FrameFeatureExtractor
from .layers.localizer import EventLocalizer, LocalizerOutput
from .layers.semantics import EventSemantics
from .layers.step_encoder import NbaStreamPreTrainedModel
from .layers.visual_generator import VisualGenerator
from .processing_nbastream import NbaStreamProcessor
from .streaming.commentary_stream import CommentaryStream
from .text.roster import Roster


class NbaStreamForCommentary(NbaStreamPreTrainedModel):
    """A frozen `observer`, a `localizer` (Stage I), `semantics` (Stage II) and an optional `generator`.

    The last three train separately. Call `stream` for inference.
    """

    main_input_name = "frames"
    pipeline_spec = PipelineSpec("live-commentary", "pipeline_nbastream.LiveCommentaryPipeline")
    _no_split_modules: ClassVar = [
        "FrameFeatureExtractor",
        "EventLocalizer",
        "EventSemantics",
        "VisualGenerator",
    ]

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__(config)
        self.observer = FrameFeatureExtractor(config)
        self.localizer = EventLocalizer(config)
        self.semantics = EventSemantics(config)
        self.generator = None if config.text_config is None else VisualGenerator(config)
        enable_onednn_linear(self)
        self.post_init()

    def set_precision(self, precision: Precision = "auto") -> None:
        """Convert the encoder and the language model to `precision`. The small modules are unchanged."""
        set_precision(self.observer.encoder, precision)
        if self.generator is not None:
            set_precision(self.generator.language_model, precision)

    def forward(self, frames: Tensor, points: Tensor | None = None) -> LocalizerOutput:
        """Run Stage I on a complete video, as in training. The inputs come from the processor."""
        return self.localizer(self.observer(frames, points)[None])

    def stream(
        self,
        processor: NbaStreamProcessor,
        *,
        roster: Roster | None = None,
        generate: bool = True,
        progress: Callable[[float], object] | None = None,
    ) -> CommentaryStream:
        """Create a `CommentaryStream`.

        Args:
            roster: Restricts the player names to its entries.
            generate: If False, use templates instead of the language model.
            progress: Called with the seconds processed, after each batch of steps and at least once per push.
        """
        for name in ("localizer", "semantics"):
            if not getattr(self, name).steps.is_fitted:
                raise ModelError(
                    f"The model's {name} has never been trained, so its commentary would be random. "
                    "Load a trained model, or train one with `courtside train`."
                )
        return CommentaryStream(self.eval(), processor, roster, generate, progress)
