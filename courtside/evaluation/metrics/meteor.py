"""METEOR 1.5, computed from the word alignment counts of pycocoevalcap's Java program."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .statistics import MetricStatistics, MetricValues, divide_or_zero

logger = logging.getLogger(__name__)

# METEOR's English parameters. The stages are exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# Count columns. Each pair is (prediction, reference); a stage has a content-word and a function-word pair.
_WORDS, _FUNCTION_WORDS, _STAGES, _CHUNKS, _MATCHED = (
    slice(0, 2),
    slice(2, 4),
    slice(4, 20),
    20,
    slice(21, 23),
)
_COLUMN_COUNT = 23


class MeteorUnavailableError(Exception):
    """METEOR cannot be computed on this machine. The other metrics are unaffected."""


def compute_meteor_statistics(
    systems: Sequence[Sequence[str]], references: Sequence[str]
) -> list[MetricStatistics]:
    """Return statistics for each system's tokenized captions, using one Java process for all systems."""
    from pycocoevalcap.meteor.meteor import Meteor

    if not shutil.which("java"):
        raise MeteorUnavailableError("it needs Java, and no `java` is on the PATH")
    logger.info("Starting Java for METEOR")
    aligner = Meteor()
    try:
        return [
            MetricStatistics(_align_captions(aligner, texts, references), _compute_meteor)
            for texts in systems
        ]
    finally:
        aligner.meteor_p.kill()
        with suppress(BrokenPipeError):
            aligner.meteor_p.communicate()


def _align_captions(aligner: Any, texts: Sequence[str], references: Sequence[str]) -> np.ndarray:
    counts = np.empty((len(texts), _COLUMN_COUNT))
    for row, text, reference in zip(counts, texts, references, strict=True):
        try:
            # The public method returns only scores, from which corpus METEOR cannot be resampled.
            row[:] = aligner._stat(text, [reference]).split()
        except (BrokenPipeError, ValueError) as error:
            raise MeteorUnavailableError(
                "Java stopped; check that `java -version` works and 2 GB are free"
            ) from error
    # METEOR applies no fragmentation penalty to a caption that matches completely and in order.
    is_exact_match = (counts[:, _MATCHED] == counts[:, _WORDS]).all(axis=1) & (counts[:, _CHUNKS] == 1)
    counts[is_exact_match, _CHUNKS] = 0
    return counts


def _compute_meteor(sums: np.ndarray) -> MetricValues:
    stages = sums[..., _STAGES].reshape(*sums.shape[:-1], len(_STAGE_WEIGHTS), 2, 2)
    weighted_matches = np.einsum("...skp,s,k->...p", stages, _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    function_word_counts = sums[..., _FUNCTION_WORDS]
    weighted_lengths = (
        _DELTA * (sums[..., _WORDS] - function_word_counts) + (1 - _DELTA) * function_word_counts
    )
    precision, recall = np.moveaxis(divide_or_zero(weighted_matches, weighted_lengths), -1, 0)
    f_mean = divide_or_zero(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = divide_or_zero(sums[..., _CHUNKS], sums[..., _MATCHED].mean(axis=-1))
    return {"meteor": f_mean * (1 - _GAMMA * fragmentation**_BETA)}
