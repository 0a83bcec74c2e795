"""BLEU, METEOR, ROUGE-L and CIDEr as the BFMD authors compute them."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer

from courtside_core.errors import InputError, MissingExtraError, ModelError

from .meteor import MeteorUnavailableError, compute_meteor_statistics
from .overlap import compute_overlap_statistics
from .statistics import MetricStatistics

TOKENIZER = "google-bert/bert-base-uncased"
MAX_TOKENS = 120
TOKENIZATION = (
    f"{TOKENIZER}: encoded, cut at {MAX_TOKENS} tokens, decoded without special tokens or clean-up; "
    "[PLAYER] counts as three words; no PTB step"
)
TEXT_VARIANTS = {
    "bleu": "pycocoevalcap corpus BLEU",
    "meteor": "pycocoevalcap corpus METEOR 1.5 (Java), English, normalized",
    "rouge_l": "pycocoevalcap ROUGE-L, beta 1.2, mean over captions",
    "cider": "pycocoevalcap CIDEr (clipped, with length penalty), frequencies from the scored references",
}


def require_metrics_extra() -> None:
    """Raise `MissingExtraError` unless the packages of the `metrics` extra are installed."""
    if missing_packages := [name for name in ("pycocoevalcap", "matplotlib") if find_spec(name) is None]:
        raise MissingExtraError(
            f"Scoring needs {' and '.join(missing_packages)}. Install Courtside's `metrics` extra: "
            "run `pip install '.[metrics]'` in its source directory."
        )


@cache
def _load_tokenizer() -> Tokenizer:
    """Load the tokenizer without Transformers, whose import takes longer than the scoring."""
    try:
        cached_path = try_to_load_from_cache(TOKENIZER, "tokenizer.json")
        path = cached_path if isinstance(cached_path, str) else hf_hub_download(TOKENIZER, "tokenizer.json")
        return Tokenizer.from_file(path)
    except Exception as error:  # The Hub client and its HTTP library share no base class.
        raise ModelError(
            f"Scoring needs the tokenizer of {TOKENIZER}, which is not cached and could not be downloaded. "
            "Run once with access to the Hugging Face Hub."
        ) from error


def tokenize_captions(captions: Sequence[str]) -> list[str]:
    """Tokenize `captions` for scoring.

    For example, `[PLAYER]'s cross-court lift.` becomes `[ player ] ' s cross - court lift.`
    """
    tokenizer = _load_tokenizer()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer.decode_batch([caption.ids for caption in tokenizer.encode_batch_fast(list(captions))])


def tokenize_references(captions: Sequence[str]) -> list[str]:
    """Tokenize reference `captions`. Raise `InputError` if all of them become empty."""
    references = tokenize_captions(captions)
    if not any(references):
        raise InputError(
            f"None of the {len(captions)} reference captions has a word in the {TOKENIZER} vocabulary. "
            "These metrics expect English captions."
        )
    return references


def compute_text_statistics(
    systems: Sequence[Sequence[str]], references: Sequence[str], *, meteor: bool
) -> tuple[list[list[MetricStatistics]], dict[str, str]]:
    """Return the statistics of each system's tokenized captions, and the reason for each omitted metric."""
    not_computed = {}
    if len(references) == 1:
        not_computed["cider"] = "it weighs words by their rarity among references, so one caption scores 0"
    statistics = [
        [
            metric
            for name, metric in compute_overlap_statistics(texts, references).items()
            if name not in not_computed
        ]
        for texts in systems
    ]
    if not meteor:
        return statistics, {**not_computed, "meteor": "it was switched off"}
    try:
        for system_statistics, metric in zip(
            statistics, compute_meteor_statistics(systems, references), strict=True
        ):
            system_statistics.append(metric)
    except MeteorUnavailableError as reason:
        not_computed["meteor"] = str(reason)
    return statistics, not_computed
