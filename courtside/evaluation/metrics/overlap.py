"""BLEU, ROUGE-L and CIDEr of tokenized captions with one reference each.

The results equal pycocoevalcap's, but are vectorized over captions instead of looping over dictionaries.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from .statistics import MetricStatistics, MetricValues, build_mean_statistics, divide_or_zero

_ORDERS = np.arange(1, 5)
_ROUGE_BETA, _CIDER_SIGMA = 1.2, 6.0

# One sparse (captions, n-grams) count matrix per n-gram order.
NgramCounts = list[csr_array]


def count_ngrams(texts: Sequence[str]) -> NgramCounts:
    """Count the n-grams of orders 1 to 4 in each of the tokenized `texts`."""
    word_ids: dict[str, int] = {}
    captions = [[word_ids.setdefault(word, len(word_ids)) for word in text.split()] for text in texts]
    words = np.array([word for caption in captions for word in caption], np.int64)
    row_indices = np.repeat(np.arange(len(texts)), [len(caption) for caption in captions])
    counts, ngram_ids = [], np.zeros_like(words)
    for offset in _ORDERS - 1:
        # An n-gram's id is derived from the id of its prefix and the id of its last word.
        last_words = words[offset:]
        keys = ngram_ids[: len(last_words)] * len(word_ids) + last_words
        unique_keys, ngram_ids = np.unique(keys, return_inverse=True)
        is_within_caption = row_indices[: len(last_words)] == row_indices[offset:]
        indices = row_indices[offset:][is_within_caption], ngram_ids[is_within_caption]
        counts.append(csr_array((np.ones(is_within_caption.sum()), indices), (len(texts), len(unique_keys))))
    return counts


def compute_overlap_statistics(
    texts: Sequence[str], references: Sequence[str]
) -> dict[str, MetricStatistics]:
    all_counts = count_ngrams([*texts, *references])
    predicted_counts, reference_counts = (
        [counts[: len(texts)] for counts in all_counts],
        [counts[len(texts) :] for counts in all_counts],
    )
    match_counts = [
        hypothesis.minimum(reference).sum(1)
        for hypothesis, reference in zip(predicted_counts, reference_counts, strict=True)
    ]
    return {
        "bleu": MetricStatistics(
            np.stack(
                [
                    reference_counts[0].sum(1),
                    *match_counts,
                    *(hypothesis.sum(1) for hypothesis in predicted_counts),
                ],
                1,
            ),
            compute_bleu,
        ),
        "rouge_l": build_mean_statistics("rouge_l", np.array(list(map(_compute_rouge_l, texts, references)))),
        "cider": build_mean_statistics("cider", _compute_cider(predicted_counts, reference_counts)),
    }


def compute_bleu(sums: np.ndarray) -> MetricValues:
    """Compute BLEU-1 to BLEU-4 from `sums` (..., 9): reference length, matched and predicted n-grams."""
    reference_length, match_counts, predicted_counts = np.split(sums, [1, 1 + len(_ORDERS)], axis=-1)
    # pycocoevalcap adds these epsilons to handle zero counts.
    numerator_epsilon, denominator_epsilon = 1e-15, 1e-9
    brevity_penalty = np.exp(
        np.minimum(
            1 - (reference_length + denominator_epsilon) / (predicted_counts[..., :1] + numerator_epsilon), 0
        )
    )
    scores = brevity_penalty * np.cumprod(
        (match_counts + numerator_epsilon) / (predicted_counts + denominator_epsilon), axis=-1
    ) ** (1 / _ORDERS)
    return {f"bleu_{order}": scores[..., order - 1] for order in _ORDERS}


def _compute_cider(predicted: NgramCounts, expected: NgramCounts) -> np.ndarray:
    similarities = []
    for hypothesis, reference in zip(predicted, expected, strict=True):
        idf = np.log(reference.shape[0] / np.maximum((reference > 0).sum(0), 1))
        clipped_product, hypothesis_norm, reference_norm = (
            product @ idf**2
            for product in (hypothesis.minimum(reference) * reference, hypothesis**2, reference**2)
        )
        similarities.append(divide_or_zero(clipped_product, np.sqrt(hypothesis_norm * reference_norm)))
    # pycocoevalcap measures a caption's length in bigrams.
    length_difference = predicted[1].sum(1) - expected[1].sum(1)
    return 10 * np.mean(similarities, 0) * np.exp(-(length_difference**2) / (2 * _CIDER_SIGMA**2))


def _compute_rouge_l(text: str, reference: str) -> float:
    predicted_words, reference_words = text.split(" "), reference.split(" ")
    position_masks: dict[str, int] = {}
    for index, word in enumerate(reference_words):
        position_masks[word] = position_masks.get(word, 0) | 1 << index
    # Bit-parallel longest common subsequence: one integer holds a row of the dynamic programming table.
    row = full_mask = (1 << len(reference_words)) - 1
    for word in predicted_words:
        matches = row & position_masks.get(word, 0)
        row = ((row + matches) | (row - matches)) & full_mask
    lcs_length = len(reference_words) - row.bit_count()
    return (1 + _ROUGE_BETA**2) * lcs_length / (len(predicted_words) + _ROUGE_BETA**2 * len(reference_words))
