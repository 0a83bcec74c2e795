"""The paper's losses. Except for the caption loss, they are unreduced, and 0 for an ignored label."""

from typing import Any

import torch
from torch import Tensor, nn

IGNORE_INDEX = -100
_TEMPERATURE = 0.1


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of each row of `values` where `mask` is True, or 0 for an empty row."""
    return (values * mask).sum(1) / mask.sum(1).clamp(min=1)


def compute_focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Compute binary cross-entropy, down-weighted for well-classified elements (Lin et al., 2017)."""
    error = (logits.sigmoid() - targets).abs()
    return error**gamma * nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def compute_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """Compute the cross-entropy of `logits` (..., classes). The result has the shape of `labels`."""
    losses = nn.functional.cross_entropy(
        logits.float().flatten(0, -2), labels.flatten(), weights, ignore_index=IGNORE_INDEX, reduction="none"
    )
    return losses.view_as(labels)


def compute_class_balanced_weights(counts: Tensor, beta: float | None = None) -> Tensor:
    """Compute the inverse of each class's effective number of samples (Cui et al., 2019).

    The effective number saturates at 1 / (1 - `beta`). `beta` defaults to (N - 1) / N for N samples in total.
    """
    # In float32, 1 - 1 / N loses most of its precision for large N.
    counts = counts.double()
    effective_beta = 1 - 1 / counts.sum().clamp(min=1) if beta is None else beta
    return _normalize_weights(
        (1 - effective_beta) / (1 - effective_beta ** counts.clamp(min=1)), counts
    ).float()


def compute_inverse_sqrt_weights(counts: Tensor) -> Tensor:
    """Compute class weights as `counts` ** -0.5. Inverse-frequency weights overpredict rare classes."""
    return _normalize_weights(counts.clamp(min=1) ** -0.5, counts)


def _normalize_weights(weights: Tensor, counts: Tensor) -> Tensor:
    """Scale `weights` so that their mean over all samples is 1."""
    counts = counts.clamp(min=1)
    return weights * counts.sum() / (weights * counts).sum()


def compute_set_loss(logits: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
    """Compute the negative log of each labeled player's mean probability over the steps of a window.

    The labels omit the step in which a player appears. `logits` is (B, T, players), `mask` is (B, T), and
    `labels` is (B, roles).
    """
    log_probs = logits.float().log_softmax(-1).masked_fill(~mask[..., None], -torch.inf)
    pooled_log_probs = log_probs.logsumexp(1) - mask.sum(1, keepdim=True).log()
    return -compute_masked_mean(pooled_log_probs.gather(1, labels.clamp(min=0)), labels != IGNORE_INDEX)


def compute_supervised_contrastive_loss(appearances: Tensor, labels: Tensor) -> Tensor:
    """Compute the supervised contrastive loss (Khosla et al., 2020), with players as classes.

    `appearances` is (B, roles, width), and `labels` is (B, roles).
    """
    is_labeled = labels != IGNORE_INDEX
    embeddings, identities = (
        nn.functional.normalize(appearances[is_labeled].float(), dim=-1),
        labels[is_labeled],
    )
    is_self = torch.eye(len(identities), dtype=torch.bool, device=labels.device)
    log_probs = ((embeddings @ embeddings.T).float() / _TEMPERATURE).masked_fill(is_self, -1e4).log_softmax(1)
    is_positive = (identities[:, None] == identities) & ~is_self
    losses = -compute_masked_mean(log_probs, is_positive)
    return compute_masked_mean(
        embeddings.new_zeros(labels.shape).masked_scatter(is_labeled, losses), is_labeled
    )


def compute_caption_loss(
    model: Any,
    input_ids: Tensor,
    attention_mask: Tensor,
    visual_mask: Tensor,
    labels: Tensor,
    visual_tokens: Tensor | None = None,
) -> Tensor:
    """Compute the batch mean of the per-caption mean token loss.

    The inputs come from `SentenceGenerator.build_training_batch`. `visual_tokens` is (batch, N, hidden).
    """
    inputs = model.get_input_embeddings()(input_ids)
    if visual_tokens is not None:
        inputs = inputs.masked_scatter(visual_mask[..., None], visual_tokens.to(inputs.dtype))
    token_counts = (labels != IGNORE_INDEX).sum(1)
    # Rows are left-padded and end with the caption, so only the last positions need logits.
    max_length = int(token_counts.max())
    logits = model(
        inputs_embeds=inputs[:, :-1],
        attention_mask=attention_mask[:, :-1],
        position_ids=(attention_mask[:, :-1].cumsum(1) - 1).clamp(min=0),
        use_cache=False,
        logits_to_keep=max_length,
    ).logits[:, -max_length:]
    losses = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels[:, -max_length:].flatten(), reduction="none"
    )
    return (losses.view(len(labels), -1).sum(1) / token_counts).mean()
