"""The BFMD shot captioner, which predicts a caption and attributes from a shot's clip and cues."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import GenerationMixin
from transformers import initialization as init
from transformers.cache_utils import EncoderDecoderCache
from transformers.models.bart.modeling_bart import BartDecoder
from transformers.utils import ModelOutput

from courtside_core.errors import InputError
from courtside_core.hf.pretrained import CourtsideModel, PipelineSpec
from courtside_core.nn.kernels import enable_onednn_linear
from courtside_core.nn.precision import Precision, set_precision

from .configuration_bfmd import BfmdConfig
from .detection.rally_finder import RallyFinder
from .layers.decoder_attention import ShotCrossAttention
from .layers.fusion import CueEncoder
from .layers.semantic_feedback import SemanticFeedback
from .layers.shot_encoder import ShotEncoder, ShotEncoderOutput
from .layers.video_backbone import VideoBackbone, build_sinusoid_table

IGNORED_LABEL = -100


@dataclass
class BfmdOutput(ModelOutput):
    """`logits` is B x L x vocabulary. `semantic_logits` is B x L x K, in the order of `SEMANTIC_LABELS`."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    semantic_logits: Tensor | None = None
    cache: EncoderDecoderCache | None = None
    caption_loss: Tensor | None = None
    semantic_loss: Tensor | None = None
    decoder_hidden_states: tuple[Tensor, ...] | None = None
    decoder_attentions: tuple[Tensor, ...] | None = None
    cross_attentions: tuple[Tensor, ...] | None = None


class BfmdForShotCaptioning(CourtsideModel, GenerationMixin):
    """VideoMAE, a token refiner, cue fusion, a Transformer decoder and semantic feedback."""

    config: BfmdConfig
    pipeline_spec = PipelineSpec("shot-captioning", "pipeline_bfmd.ShotCaptioningPipeline")
    config_class = BfmdConfig
    base_model_prefix = "bfmd"
    main_input_name = "pixel_values"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    # FSDP requires every process to call each wrapped module equally often, which excludes backbone blocks.
    _no_split_modules: ClassVar = ["ShotEncoder", "BartDecoderLayer", "RallyFinder"]
    # The trackers are small, and their thresholds were tuned in float32.
    _keep_in_fp32_modules_strict: ClassVar = ["finder"]

    def __init__(self, config: BfmdConfig) -> None:
        super().__init__(config)
        self.encoder = ShotEncoder(config)
        self.decoder = BartDecoder(config.text_config)
        for layer in self.decoder.layers:
            layer.encoder_attn.__class__ = ShotCrossAttention
        self.feedback = SemanticFeedback(config) if config.use_semantic_feedback else None
        self.lm_head: nn.Module = nn.Linear(config.text_config.d_model, config.text_config.vocab_size)
        self.finder = RallyFinder.from_config_dict(config.finder_config) if config.finder_config else None
        self.generation_config.max_length = config.text_config.max_position_embeddings
        enable_onednn_linear(self)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.Conv3d):
            # Scaled by fan-in: with a fixed std of 0.02, the MLP of a five-feature cue outputs nearly zero.
            init.normal_(module.weight, std=(2 * module.weight[0].numel()) ** -0.5)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, VideoBackbone):
            init.copy_(module.position_embeddings, build_sinusoid_table(*module.position_embeddings.shape))
        elif isinstance(module, CueEncoder):
            init.copy_(module.moments, 0.5 * build_sinusoid_table(*module.moments.shape))
        elif isinstance(module, SemanticFeedback):
            init.constant_(module.beta, self.config.feedback_init)
        else:
            super()._init_weights(module)

    def set_precision(self, precision: Precision = "auto") -> None:
        """Convert all modules except `finder` for inference, in place. Move to the target device first."""
        parts = (self.encoder, self.decoder, self.feedback, self.lm_head)
        set_precision(captioner := nn.ModuleList(filter(None, parts)), precision)
        self.lm_head = captioner[-1]

    def get_input_embeddings(self) -> nn.Module:
        return self.decoder.embed_tokens

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.decoder.embed_tokens = value

    def forward(
        self,
        pixel_values: Tensor | None = None,
        frame_mask: Tensor | None = None,
        positions: Tensor | None = None,
        poses: Tensor | None = None,
        shuttle: Tensor | None = None,
        frozen_tokens: Tensor | None = None,
        token_mask: Tensor | None = None,
        encoder_outputs: ShotEncoderOutput | None = None,
        decoder_input_ids: Tensor | None = None,
        labels: Tensor | None = None,
        semantic_labels: Tensor | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool = False,
        logits_to_keep: int = 0,
        **kwargs: Any,
    ) -> BfmdOutput:
        """Compute the logits and losses. Any input may be missing, but each sample needs at least one.

        Args:
            pixel_values: Normalized clips, B x T x 3 x H x W.
            frame_mask: B x T, False for a frame that is missing.
            positions: Foot positions, top player first, B x C x 2 x 2, as fractions of the frame.
            poses: Pose keypoints, B x C x 2 x 17 x (x, y, score).
            shuttle: Shuttle positions, B x C x 2. In all three cues, NaN points are missing and masked.
            frozen_tokens: With `token_mask`, the output of `encoder.backbone.encode_frozen`, passed
                instead of `pixel_values`.
            labels: The caption's tokens and its end token, B x L, padded with -100.
            semantic_labels: Targets for `SEMANTIC_LABELS`, B x K: 0, 1, or NaN where unknown.
            logits_to_keep: Compute `logits` for this many last tokens only; 0 for all.
        """
        if encoder_outputs is None:
            encoder_outputs = self.encoder(
                pixel_values, frame_mask, positions, poses, shuttle, frozen_tokens, token_mask
            )
        if decoder_input_ids is None:
            decoder_input_ids = self._shift_labels_right(labels)
        decoder_output = self.decoder(  # Equation 13.
            input_ids=decoder_input_ids,
            encoder_hidden_states=encoder_outputs.last_hidden_state,
            encoder_attention_mask=encoder_outputs.get("attention_mask"),
            cache=cache,
            use_cache=use_cache,
            **{
                name: kwargs[name] for name in ("output_attentions", "output_hidden_states") if name in kwargs
            },
        )
        hidden, semantic_logits = decoder_output.last_hidden_state, None
        if self.feedback is not None:
            hidden, semantic_logits = self.feedback(hidden, decoder_output.cache)
        logits = self.lm_head(hidden[:, -logits_to_keep:])

        loss = caption_loss = semantic_loss = None
        if labels is not None:
            loss = caption_loss = _compute_caption_loss(logits, labels)
            if semantic_logits is not None and semantic_labels is not None:
                semantic_loss = _compute_semantic_loss(semantic_logits, semantic_labels, labels, self.config)
                loss = caption_loss + self.config.semantic_loss_weight * semantic_loss
        return BfmdOutput(
            loss=loss,
            logits=logits,
            semantic_logits=semantic_logits,
            cache=decoder_output.cache,
            caption_loss=caption_loss,
            semantic_loss=semantic_loss,
            decoder_hidden_states=decoder_output.hidden_states,
            decoder_attentions=decoder_output.attentions,
            cross_attentions=decoder_output.cross_attentions,
        )

    def _shift_labels_right(self, labels: Tensor | None) -> Tensor:
        if labels is None:
            raise InputError("labels and decoder_input_ids are both None. To caption, call generate().")
        text_config = self.config.text_config
        shifted_labels = nn.functional.pad(labels[:, :-1], (1, 0), value=text_config.decoder_start_token_id)
        return shifted_labels.masked_fill(shifted_labels == IGNORED_LABEL, text_config.pad_token_id)


def _compute_caption_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean per-caption cross-entropy, which is independent of how processes split a batch."""
    losses = nn.functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
    return (losses.view_as(labels).sum(1) / (labels != IGNORED_LABEL).sum(1)).mean()


def _compute_semantic_loss(logits: Tensor, targets: Tensor, labels: Tensor, config: BfmdConfig) -> Tensor:
    """Return the binary cross-entropy of `logits` (B x L x K), reduced by `config.semantic_loss_type`.

    NaN `targets` and padding tokens are excluded. Each caption has equal weight.
    """
    is_labeled, token_mask = targets.isfinite()[:, None], labels != IGNORED_LABEL
    label_losses = nn.functional.binary_cross_entropy_with_logits(
        logits.float(), targets.nan_to_num(0)[:, None].expand_as(logits), reduction="none"
    )
    token_losses, token_counts = (label_losses * is_labeled).sum(-1), token_mask.sum(1)
    if config.semantic_loss_type == "sum":
        return ((token_losses * token_mask).sum(1) / token_counts).mean()
    endpoints = torch.stack([torch.zeros_like(token_counts), token_counts - 1], dim=1)
    return (token_losses.gather(1, endpoints) / is_labeled.sum(-1).clamp(min=1)).mean()
