"""Equations 14-18: semantic feedback, modified to be causal."""

import torch
from torch import Tensor, nn
from transformers.cache_utils import DynamicLayer, EncoderDecoderCache, StaticLayer

from modeling_bfmd.configuration_bfmd import BfmdConfig
from modeling_bfmd.shot_vocabulary import SEMANTIC_LABELS


class SemanticFeedback(nn.Module):
    """Predicts the shot's attributes from the decoder states, and adds their embedding to those states.

    Equation 14 averages over the whole caption, which leaks future tokens in training and is impossible
    during generation. Each token uses the mean of its prefix instead, which is identical at the last token.
    """

    def __init__(self, config: BfmdConfig) -> None:
        super().__init__()
        width, label_count = config.text_config.d_model, len(SEMANTIC_LABELS)
        self.cache_index = config.text_config.decoder_layers
        self.classifier = nn.Linear(width, label_count, bias=False)
        self.project_in = nn.Linear(label_count, width, bias=False)
        self.project_out = nn.Linear(width, width, bias=False)
        self.beta = nn.Parameter(torch.empty(1))

    def forward(self, hidden: Tensor, cache: EncoderDecoderCache | None = None) -> tuple[Tensor, Tensor]:
        """Return the new states `hidden` (B x L x D) after feedback, and the semantic logits (B x L x K)."""
        history, length = (hidden, hidden.shape[1]) if cache is None else self._update_cache(hidden, cache)
        logits = self._classify_prefixes(
            history, torch.arange(-hidden.shape[1], 0, device=hidden.device) + length
        )
        correction = self.project_out(
            nn.functional.gelu(self.project_in(logits.sigmoid()))
        )  # Equations 16-17.
        return hidden + self.beta * correction, logits  # Equation 18.

    def compute_cached_logits(self, cache: EncoderDecoderCache) -> Tensor:
        """Return the semantic logits (B x L x K) of every token in `cache`."""
        layer = cache.self_attention_cache.layers[self.cache_index]
        return self._classify_prefixes(
            layer.keys[:, 0], torch.arange(layer.get_seq_length(), device=layer.keys.device)
        )

    def _classify_prefixes(self, history: Tensor, positions: Tensor) -> Tensor:
        in_prefix = torch.arange(history.shape[1], device=history.device) <= positions[:, None]
        prefix_mean = (in_prefix / (positions[:, None] + 1)).to(history.dtype) @ history  # Equation 14.
        return self.classifier(prefix_mean)  # Equation 15.

    def _update_cache(self, hidden: Tensor, cache: EncoderDecoderCache) -> tuple[Tensor, int | Tensor]:
        """Store `hidden` in an extra cache layer, so that cache reordering and cropping apply to it."""
        layers = cache.self_attention_cache.layers
        if len(layers) == self.cache_index:
            is_static = isinstance(layers[0], StaticLayer)
            layers.append(StaticLayer(layers[0].max_cache_len) if is_static else DynamicLayer())
        layer = layers[self.cache_index]
        # A cache layer requires keys and values: store the states as keys, and one channel as dummy values.
        history, _ = layer.update(hidden[:, None], hidden[:, None, :, :1])
        return history[:, 0], layer.get_seq_length()
