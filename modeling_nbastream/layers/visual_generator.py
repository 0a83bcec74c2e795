"""The generator stage: a causal language model prompted with an event's visual tokens and facts."""

from dataclasses import dataclass

from torch import Tensor, nn
from transformers import AutoModelForCausalLM
from transformers.utils import ModelOutput

from modeling_nbastream.configuration_nbastream import NbaStreamConfig

from .losses import compute_caption_loss
from .step_encoder import NbaStreamPreTrainedModel

# This approximates the scale of text embeddings, so that visual tokens do not dominate early in training.
_TOKEN_SCALE = 0.1


@dataclass
class GeneratorOutput(ModelOutput):
    loss: Tensor | None = None


class VisualGenerator(NbaStreamPreTrainedModel):
    """A language model, and a projector from Stage II's tokens to its embeddings."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__(config)
        self.language_model = AutoModelForCausalLM.from_config(config.text_config)
        width = self.language_model.get_input_embeddings().embedding_dim
        layers = [nn.Linear(config.width, width), nn.GELU(), nn.Linear(width, width)]
        self.projector = nn.Sequential(*layers) if config.use_visual_tokens else None
        self.post_init()

    def project_tokens(self, visual_tokens: Tensor) -> Tensor | None:
        """Project `visual_tokens` (B, N, width) to input embeddings, or return None if they are disabled."""
        if self.projector is None:
            return None
        return _TOKEN_SCALE * self.projector(visual_tokens.to(next(self.projector.parameters()).dtype))

    def forward(self, visual_tokens: Tensor, **batch: Tensor) -> GeneratorOutput:
        """Compute the caption loss of a `batch` from `SentenceGenerator.build_training_batch`."""
        return GeneratorOutput(
            compute_caption_loss(
                self.language_model, **batch, visual_tokens=self.project_tokens(visual_tokens)
            )
        )
