"""The decoder's cross-attention, optimized for generation on a CPU."""

from typing import Any

from torch import Tensor, nn
from transformers.models.bart.modeling_bart import BartAttention

# With fewer encoder output elements per shot, the overhead of the optimized path exceeds its gain.
_MIN_ENCODER_ELEMENTS = 128 * 1024


class ShotCrossAttention(BartAttention):
    """BART's cross-attention, with the same weights and output.

    Generation is limited by memory bandwidth: each step reads every layer's keys and values, 58 MB per shot
    in the paper's model. This class instead applies the key projection to the single query, and the value
    projection to the attention output. It then reads only the encoder output, which all layers share, and
    needs no key-value cache.
    """

    def forward(
        self,
        hidden_states: Tensor,
        key_value_states: Tensor,
        attention_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Tensor, Tensor | None]:
        if not self._can_move_projections(hidden_states, key_value_states):
            return super().forward(hidden_states, key_value_states, attention_mask=attention_mask, **kwargs)
        head_shape = (self.num_heads, self.head_dim, self.embed_dim)
        queries = self.q_proj(hidden_states).view(-1, *head_shape[:2]).transpose(0, 1) * self.scaling
        # The result is B x heads x D. The key bias is omitted: it shifts all scores equally.
        queries = (queries @ self.k_proj.weight.view(head_shape)).transpose(0, 1).contiguous()
        # The heads act as the query positions of a single attention head over the shot's tokens.
        tokens = key_value_states[:, None]
        context = nn.functional.scaled_dot_product_attention(
            queries[:, None], tokens, tokens, attention_mask, scale=1.0
        )[:, 0]
        values = (context.transpose(0, 1) @ self.v_proj.weight.view(head_shape).mT).transpose(0, 1)
        return self.out_proj(values.reshape(hidden_states.shape) + self.v_proj.bias), None

    def _can_move_projections(self, hidden_states: Tensor, tokens: Tensor) -> bool:
        return (
            hidden_states.shape[1] == 1
            and tokens[0].numel() >= _MIN_ENCODER_ELEMENTS
            and tokens.is_cpu
            and not self.training
            and self.config._attn_implementation == "sdpa"
            # LoRA and int8 layers do not expose a dense weight matrix.
            and all(isinstance(layer, nn.Linear) for layer in (self.k_proj, self.v_proj))
        )
