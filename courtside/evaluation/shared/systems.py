"""The systems in a comparison: their prediction sources, their names and the constant baseline."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from courtside.evaluation.metrics.overlap import compute_bleu, count_ngrams
from courtside.evaluation.metrics.text_metrics import tokenize_captions
from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside_core.errors import InputError
from courtside_core.files import PathLike

PredictionsT = TypeVar("PredictionsT")
CONSTANT_NAME = "best constant caption"


@dataclass(frozen=True)
class EvaluatedSystem(Generic[PredictionsT]):
    """A source of predictions. `name_parts` is its short name, preceded by directories to disambiguate it."""

    name_parts: tuple[str, ...]
    source: dict[str, Any]
    predict: Callable[[], PredictionsT]


def normalize_system_inputs(
    models: PathLike | Sequence[PathLike], predictions: PathLike | Sequence[PathLike], baselines: bool
) -> tuple[list[str], list[Path]]:
    """Return `models` and `predictions` as lists. Raise `InputError` if there is nothing to score."""

    def to_list(paths: PathLike | Sequence[PathLike]) -> list[PathLike]:
        return [paths] if isinstance(paths, str | os.PathLike) else list(paths)

    if not (to_list(models) or to_list(predictions) or baselines):
        raise InputError("There is nothing to score. Pass --model, --predictions or --baselines.")
    return list(map(str, to_list(models))), list(map(Path, to_list(predictions)))


def compute_weights_digest(model: str) -> str | None:
    """Return a digest of the Safetensors files of a local `model`, or None for a Hub name."""
    digest = hashlib.sha256()
    paths = sorted((WEIGHTS_DIRECTORY / STARTER if model == STARTER else Path(model)).glob("*.safetensors"))
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16] if paths else None


def get_model_name_parts(model: str, shuffled: bool) -> tuple[str, ...]:
    *directories, name = _split_absolute_path(model) if Path(model).exists() else model.split("/")
    return *directories, f"{name} (shuffled clips)" if shuffled else name


def get_file_name_parts(path: Path, system_name: str | None) -> tuple[str, ...]:
    *directories, name = _split_absolute_path(path)
    return *directories, " ".join((system_name or "").split()) or (name if path.is_dir() else path.stem)


def _split_absolute_path(path: PathLike) -> tuple[str, ...]:
    # `resolve` would name a system after the target of a symlink.
    return Path(os.path.normpath(Path(path).absolute())).parts


def build_unique_names(name_parts: Sequence[tuple[str, ...]]) -> list[str]:
    """Return the shortest path suffixes that distinguish the systems, such as `rgb/best` and `cues/best`."""

    def find_unique_suffix(parts: tuple[str, ...]) -> str:
        other_parts = set(name_parts) - {parts}
        suffixes = (parts[-count:] for count in range(1, len(parts) + 1))
        return "/".join(
            next(
                (
                    suffix
                    for suffix in suffixes
                    if all(other[-len(suffix) :] != suffix for other in other_parts)
                ),
                parts,
            )
        )

    return deduplicate_names([find_unique_suffix(parts) for parts in name_parts], " #")


def deduplicate_names(names: Sequence[str], separator: str) -> list[str]:
    """Return `names`, with `separator` and a counter appended to each duplicate."""
    unique_names: list[str] = []
    for name in names:
        candidates = [name, *(f"{name}{separator}{number}" for number in range(2, len(names) + 1))]
        unique_names.append(next(candidate for candidate in candidates if candidate not in unique_names))
    return unique_names


def describe_constant_baseline(caption: str) -> dict[str, str]:
    """Return the score file's description of the constant baseline."""
    return {"baseline": "constant", "chosen_by": "BLEU-4 on the train split", "caption": caption}


def select_constant_caption(captions: Sequence[str]) -> str:
    """Return the training caption with the highest BLEU-4 against all `captions`.

    This baseline measures what a system can score from the training set alone, without any input.
    """
    ngrams = count_ngrams(tokenize_captions(captions))
    predicted_counts = [len(captions) * counts.sum(1) for counts in ngrams]
    sums = np.broadcast_arrays(ngrams[0].sum(), *map(_count_corpus_matches, ngrams), *predicted_counts)
    return captions[int(compute_bleu(np.stack(sums, axis=1))["bleu_4"].argmax())]


def _count_corpus_matches(counts: csr_array) -> np.ndarray:
    """Return each caption's clipped n-gram matches, summed over all captions as references.

    The k-th occurrence of an n-gram is matched by every caption that contains it at least k times.
    """
    matches = np.zeros(counts.shape[0])
    for occurrence in range(1, int(counts.data.max(initial=0)) + 1):
        is_present = counts >= occurrence
        matches += is_present @ is_present.sum(0)
    return matches
