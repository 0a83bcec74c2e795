"""Fact-checked sentence generation, shared by log commentary and the streaming model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from modeling_nbastream.fact_check import has_gendered_pronoun, is_faithful, neutralize_possessives
from modeling_nbastream.facts import Facts
from modeling_nbastream.layers.losses import IGNORE_INDEX
from modeling_nbastream.wording import describe

from .prompts import PromptBuilder
from .speculative_decoding import (
    DecodingRequest,
    decode_autoregressively,
    decode_speculatively,
    embed_tokens,
    prefill_prefix,
    supports_cache_rollback,
)

_BATCH_SIZE = 8
# The number of tokens allowed beyond the template's length. The released captions mention a block twice.
_MAX_EXTRA_TOKENS = 24


class GeneratedLine(NamedTuple):
    """The final `text`, and the language model's output `generated` (None without a model)."""

    text: str
    generated: str | None = None

    @property
    def replaced(self) -> bool:
        """Whether the template replaced the language model's sentence."""
        return self.generated is not None and self.generated != self.text


class SentenceGenerator:
    """Generates commentary with a causal language model, or with templates if `model` is None.

    Args:
        tuned: Whether `model` is fine-tuned on the short prompt. If False, the prompt has few-shot examples.
        check: Whether to replace a sentence that fails `is_faithful` with the template. A sentence with a
            gendered pronoun is always rewritten or replaced.
    """

    def __init__(
        self, model: Any = None, tokenizer: Any = None, *, tuned: bool = True, check: bool = True
    ) -> None:
        self.model, self.tokenizer, self.check = model, tokenizer, check
        if tokenizer is not None:
            self.prompt_builder = PromptBuilder.from_tokenizer(tokenizer, with_examples=not tuned)
        self._prefix_cache: tuple[object, Any] = (None, None)

    def write(
        self, events: Sequence[Facts], visual_tokens: Sequence[Tensor] | Tensor | None = None
    ) -> list[GeneratedLine]:
        """Return a line for each of `events`. `visual_tokens` holds (N, hidden) embeddings per event."""
        lines = [GeneratedLine(describe(facts)) for facts in events]
        if self.model is None:
            return lines
        for batch_indices in plan_batches([line.text for line in lines]):
            batch_visual_tokens = [
                None if visual_tokens is None else visual_tokens[index] for index in batch_indices
            ]
            for index, text in zip(
                batch_indices,
                self._generate_texts([events[index] for index in batch_indices], batch_visual_tokens),
                strict=True,
            ):
                is_accepted = not self.check or is_faithful(text, events[index])
                is_kept = is_accepted and not has_gendered_pronoun(text, events[index])
                lines[index] = GeneratedLine(text if is_kept else lines[index].text, text)
        return lines

    def build_training_batch(
        self, events: Sequence[Facts], captions: Sequence[str], visual_count: int = 0
    ) -> dict[str, Tensor]:
        """Return the inputs of `compute_caption_loss`, each (batch, tokens) and left-padded.

        `visual_mask` marks `visual_count` positions per row. `labels` is `IGNORE_INDEX` outside the caption.
        """
        eos_id, prefix_ids = self.tokenizer.eos_token_id, self.prompt_builder.prefix_ids
        rows = []
        for facts, caption in zip(events, captions, strict=True):
            prompt = prefix_ids + [eos_id] * visual_count + self.prompt_builder.encode_facts(facts)
            target_ids = [*self.prompt_builder.encode_text(caption), eos_id]
            is_visual = [
                0 <= position - len(prefix_ids) < visual_count
                for position in range(len(prompt) + len(target_ids))
            ]
            rows.append(
                (
                    prompt + target_ids,
                    [1] * len(is_visual),
                    is_visual,
                    [IGNORE_INDEX] * len(prompt) + target_ids,
                )
            )
        padding = {"input_ids": eos_id, "attention_mask": 0, "visual_mask": False, "labels": IGNORE_INDEX}
        return {
            name: pad_sequence(list(map(torch.tensor, column)), True, value, padding_side="left")
            for (name, value), column in zip(padding.items(), zip(*rows, strict=True), strict=True)
        }

    @torch.no_grad()
    def _generate_texts(self, events: list[Facts], visual_tokens: list[Tensor | None]) -> list[str]:
        model, requests = self.model, []
        for facts, event_visual_tokens in zip(events, visual_tokens, strict=True):
            prompt = embed_tokens(model, self.prompt_builder.encode_facts(facts))
            prompt = (
                prompt if event_visual_tokens is None else torch.cat([event_visual_tokens.to(prompt), prompt])
            )
            draft_ids = [*self.prompt_builder.encode_text(describe(facts)), self.tokenizer.eos_token_id]
            requests.append(DecodingRequest(prompt, draft_ids, len(draft_ids) + _MAX_EXTRA_TOKENS))
        eos_ids = model.generation_config.eos_token_id
        stop_token_ids = {
            self.tokenizer.eos_token_id,
            *(eos_ids if isinstance(eos_ids, list) else [eos_ids]),
        } - {None}
        if supports_cache_rollback(model):
            decode_speculatively(model, self._get_prefix_cache(), requests, stop_token_ids)
        else:
            decode_autoregressively(model, self.prompt_builder.prefix_ids, requests, stop_token_ids)
        texts = (self.tokenizer.decode(request.tokens, skip_special_tokens=True) for request in requests)
        return [neutralize_possessives(" ".join(text.split())) for text in texts]

    def _get_prefix_cache(self) -> Any:
        """Return the KV cache of the prompt prefix, recomputing it if the weights have changed or moved."""
        weights_version = [
            (weight.data_ptr(), weight.is_inference() or weight._version)
            for weight in self.model.parameters()
        ]
        if weights_version != self._prefix_cache[0]:
            self._prefix_cache = weights_version, prefill_prefix(self.model, self.prompt_builder.prefix_ids)
        return self._prefix_cache[1]


def plan_batches(templates: Sequence[str]) -> list[list[int]]:
    """Group the indices of non-empty template sentences by length, which minimizes padding."""
    sorted_indices = sorted(
        (index for index, text in enumerate(templates) if text), key=lambda i: len(templates[i])
    )
    return [
        sorted_indices[start : start + _BATCH_SIZE] for start in range(0, len(sorted_indices), _BATCH_SIZE)
    ]
