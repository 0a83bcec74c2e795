"""The caption metrics as an `evaluate` module: `evaluate.load(courtside.evaluation.METRICS_MODULE)`."""

# `evaluate` runs a copy of this file from its cache, so imports must be absolute and one per line.
import datasets
import evaluate

from courtside.evaluation.metrics.statistics import compute_corpus_scores
from courtside.evaluation.metrics.text_metrics import (
    compute_text_statistics,
    require_metrics_extra,
    tokenize_captions,
    tokenize_references,
)

_INPUTS = """
Args:
    predictions: one caption for each shot.
    references: one caption for each shot.
    meteor: whether to compute METEOR, which starts Java. Default True.
Returns:
    bleu_1 to bleu_4, meteor, rouge_l and cider over the whole corpus, times 100. A metric that was not
    computed is None, and `not_computed` states the reason.
"""


class BfmdCaptionMetrics(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="BLEU, METEOR, ROUGE-L and CIDEr as the BFMD authors compute them.",
            citation="BFMD: A Full-Match Badminton Dense Dataset for Dense Shot Captioning (CVSports 2026)",
            inputs_description=_INPUTS,
            features=datasets.Features(
                dict.fromkeys(("predictions", "references"), datasets.Value("string"))
            ),
        )

    def _compute(self, predictions: list[str], references: list[str], meteor: bool = True) -> dict:
        require_metrics_extra()
        (statistics,), not_computed = compute_text_statistics(
            [tokenize_captions(predictions)], tokenize_references(references), meteor=meteor
        )
        return {
            **compute_corpus_scores(statistics),
            **dict.fromkeys(not_computed),
            "not_computed": not_computed,
        }
