"""Greedy speculative decoding, with the template sentence as the draft.

On a CPU, a forward pass over 30 tokens costs little more than one over a single token, and a fine-tuned
model's output is close to the template. The result equals that of greedy decoding, up to rounding.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache, DynamicCache, DynamicLayer, StaticCache

# After a first mismatch, a long candidate sequence is rarely accepted in full.
_MAX_RETRY_CANDIDATE_TOKENS = 12
_MAX_NGRAM_SIZE = 3


@dataclass
class DecodingRequest:
    """One sequence. `prompt` (tokens, hidden) follows the shared prefix; `draft` ends with a stop token."""

    prompt: Tensor
    draft: list[int]
    max_tokens: int
    tokens: list[int] = field(default_factory=list)

    @property
    def remaining_token_count(self) -> int:
        return self.max_tokens - len(self.tokens)

    def propose_candidates(self) -> list[int]:
        """Return the draft tokens that follow the longest n-gram matching the end of `tokens`."""
        if not self.tokens:
            return self.draft[:-1][: self.remaining_token_count - 1]
        max_length = min(_MAX_RETRY_CANDIDATE_TOKENS, self.remaining_token_count - 1)
        for ngram_size in range(min(_MAX_NGRAM_SIZE, len(self.tokens)), 0, -1):
            end_indices = [
                end_index
                for end_index in range(ngram_size, len(self.draft))
                if self.draft[end_index - ngram_size : end_index] == self.tokens[-ngram_size:]
            ]
            if end_indices:
                end_index = min(end_indices, key=lambda end_index: abs(end_index - len(self.tokens)))
                return self.draft[end_index:-1][:max_length]
        return []

    def accept_tokens(
        self, candidates: list[int], predictions: list[int], stop_token_ids: Collection[int]
    ) -> tuple[int, bool]:
        """Append `predictions` up to and including the first that differs from `candidates`.

        Returns:
            The number of accepted candidates, and whether the sequence is finished.
        """
        accepted_count = next(
            (index for index, token in enumerate(candidates) if token != predictions[index]), len(candidates)
        )
        if predictions[accepted_count] in stop_token_ids:
            self.tokens += predictions[:accepted_count]
            return accepted_count, True
        self.tokens += predictions[: accepted_count + 1]
        return accepted_count, self.remaining_token_count <= 0


def supports_cache_rollback(model: Any) -> bool:
    """Return whether `model` supports a static cache with masked tokens. Sliding-window models do not."""
    layers = DynamicCache(config=model.config).layers
    return model._can_compile_fullgraph and all(type(layer) is DynamicLayer for layer in layers)


def prefill_prefix(model: Any, prefix: Sequence[int]) -> DynamicCache:
    """Return the KV cache of the token IDs `prefix`."""
    cache = DynamicCache(config=model.config)
    model(
        input_ids=torch.tensor([prefix], device=model.device), cache=cache, use_cache=True, logits_to_keep=1
    )
    return cache


def decode_speculatively(
    model: Any, prefix: DynamicCache, requests: Sequence[DecodingRequest], stop_token_ids: Collection[int]
) -> None:
    """Fill each request's `tokens` in one batch, masking out padding and rejected candidates."""
    active_requests, cache = list(requests), _SpeculativeCache(model, prefix, len(requests))
    while active_requests:
        batch_candidates = [request.propose_candidates() for request in active_requests]
        predictions = cache.verify_candidates(active_requests, batch_candidates)
        unfinished_indices = []
        for row_index, (request, candidates) in enumerate(
            zip(active_requests, batch_candidates, strict=True)
        ):
            accepted_count, is_finished = request.accept_tokens(
                candidates, predictions[row_index][-len(candidates) - 1 :], stop_token_ids
            )
            cache.mask_last_tokens(row_index, len(candidates) - accepted_count)
            unfinished_indices += [] if is_finished else [row_index]
        active_requests = [active_requests[row_index] for row_index in unfinished_indices]
        cache.select_rows(unfinished_indices)


class _SpeculativeCache:
    """A static KV cache whose attention mask stays on the CPU, so a pass synchronizes with a GPU only once.

    The cache is reallocated only when a row finishes or rejected tokens exhaust its capacity.
    """

    def __init__(self, model: Any, prefix: DynamicCache, row_count: int) -> None:
        self._model = model
        self._cache: Cache = prefix
        self._rows = torch.zeros(row_count, dtype=torch.long)
        self._mask = torch.ones(row_count, prefix.get_seq_length(), dtype=torch.long)
        self._capacity = 0

    def verify_candidates(
        self, requests: Sequence[DecodingRequest], batch_candidates: list[list[int]]
    ) -> list[list[int]]:
        """Run one forward pass, and return each row's argmax tokens at the last positions."""
        model, chunks = self._model, []
        for request, candidates in zip(requests, batch_candidates, strict=True):
            tokens = embed_tokens(model, request.tokens[-1:] + candidates)
            chunks.append(tokens if request.tokens else torch.cat([request.prompt, tokens]))
        inputs = pad_sequence(chunks, batch_first=True, padding_side="left")
        is_token = (
            torch.arange(inputs.shape[1], 0, -1) <= torch.tensor([len(chunk) for chunk in chunks])[:, None]
        )
        used_length, self._mask = self._mask.shape[1], torch.cat([self._mask, is_token], dim=1)
        if self._mask.shape[1] > self._capacity:
            self._reallocate_cache(
                used_length, self._mask.shape[1] + max(request.remaining_token_count for request in requests)
            )
        mask = pad(self._mask, (0, self._capacity - self._mask.shape[1]))
        logits = model(
            inputs_embeds=inputs,
            attention_mask=mask.to(model.device, non_blocking=True),
            position_ids=(self._mask.cumsum(1) - 1)[:, used_length:].to(model.device, non_blocking=True),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=max(map(len, batch_candidates)) + 1,
        ).logits
        return logits.argmax(-1).tolist()

    def mask_last_tokens(self, row_index: int, token_count: int) -> None:
        self._mask[row_index, self._mask.shape[1] - token_count :] = 0

    def select_rows(self, row_indices: list[int]) -> None:
        """Keep only the rows at `row_indices`, and crop the trailing positions that all of them mask out."""
        if len(row_indices) < len(self._mask):
            self._rows, self._mask, self._capacity = self._rows[row_indices], self._mask[row_indices], 0
        if row_indices and (unused_length := int(self._mask.any(0).flip(0).int().argmax())):
            self._cache.crop(-unused_length)
            self._mask = self._mask[:, :-unused_length]

    def _reallocate_cache(self, used_length: int, capacity: int) -> None:
        cache, row_indices = (
            StaticCache(self._model.config, capacity),
            self._rows.to(self._model.device, non_blocking=True),
        )
        for layer_index, layer in enumerate(self._cache.layers):
            cache.update(
                layer.keys[row_indices, :, :used_length],
                layer.values[row_indices, :, :used_length],
                layer_index,
            )
        self._cache, self._rows, self._capacity = cache, torch.arange(len(row_indices)), capacity


def embed_tokens(model: Any, tokens: Sequence[int]) -> Tensor:
    return model.get_input_embeddings()(
        torch.tensor(tokens, dtype=torch.long).to(model.device, non_blocking=True)
    )


def decode_autoregressively(
    model: Any, prefix: Sequence[int], requests: Sequence[DecodingRequest], stop_token_ids: Collection[int]
) -> None:
    """Fill each request's `tokens` with `model.generate`, for models without cache rollback."""
    prefix_embeddings = embed_tokens(model, prefix)
    for request in requests:
        inputs = torch.cat([prefix_embeddings, request.prompt])[None]
        tokens = model.generate(
            inputs_embeds=inputs,
            attention_mask=torch.ones(inputs.shape[:2], dtype=torch.long, device=model.device),
            max_new_tokens=request.max_tokens,
            do_sample=False,
            repetition_penalty=1.0,
            eos_token_id=list(stop_token_ids),
            pad_token_id=min(stop_token_ids),
        )[0].tolist()
        request.tokens = [token for token in tokens if token not in stop_token_ids]
