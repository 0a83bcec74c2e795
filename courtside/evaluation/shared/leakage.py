"""Detection of evaluation matches in a model's training data."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from courtside.data.provenance import RecordedOrigin, hash_match_name, load_provenance
from courtside_core.errors import InputError, ModelError

from .prediction_files import format_examples

if TYPE_CHECKING:
    from dataset_scripts.folder import ConvertedDataset

SEEN_KEY = "seen_in_training"
UNVERIFIED_KEY = "not_verified_as_held_out"


def validate_held_out(
    models: Sequence[str], dataset: "ConvertedDataset", split: str, matches: Iterable[str], allow_seen: bool
) -> dict[str, dict[str, Any]]:
    """Return the score file's entries for the `models` for which `matches` are not verified as held out.

    `SEEN_KEY` maps a model to the number of `matches` in its training data. `UNVERIFIED_KEY` maps a model to
    the reason why its training data is not fully known.

    Raises:
        InputError: `split` is `test`, `allow_seen` is false, and a model was trained on some of `matches`.
        ModelError: `split` is `test`, `allow_seen` is false, and a record cannot be fetched from the Hub.
    """
    scored_matches = sorted(set(matches))
    entries: dict[str, dict[str, Any]] = {SEEN_KEY: {}, UNVERIFIED_KEY: {}}
    for model in models:
        provenance = load_provenance(model)
        leaked_matches = {
            match
            for origin in provenance.datasets
            for match in _find_leaked_matches(origin, dataset, split, scored_matches)
        }
        if leaked_matches and split == "test" and not allow_seen:
            raise InputError(
                f"{model} was trained on {len(leaked_matches)} of the {len(scored_matches)} test matches "
                f"of {dataset.path} ({format_examples(sorted(leaked_matches))}), so its scores would be "
                "inflated. Score it on the dataset that it was trained with, or add --allow-seen."
            )
        if provenance.fetch_error and split == "test" and not allow_seen:
            raise ModelError(
                f"Cannot check whether {model} was trained on the test matches: {provenance.fetch_error}. "
                "Check the name, the network and the token, or add --allow-seen for scores marked as not "
                "verified."
            ) from provenance.fetch_error
        gaps = provenance.gaps + [
            "its record does not list the matches of a training dataset"
            for origin in provenance.datasets
            if not origin.seen and origin.fingerprint != dataset.fingerprint
        ]
        if leaked_matches:
            entries[SEEN_KEY][model] = len(leaked_matches)
        elif gaps:
            entries[UNVERIFIED_KEY][model] = gaps[0]
    return {key: value_by_model for key, value_by_model in entries.items() if value_by_model}


def _find_leaked_matches(
    origin: RecordedOrigin, dataset: "ConvertedDataset", split: str, scored_matches: list[str]
) -> list[str]:
    if origin.fingerprint == dataset.fingerprint:
        return scored_matches if split == "train" else []
    # The bundled models' data has `_` for each `.` in ShuttleSet's match names.
    return [
        match
        for match in scored_matches
        if {hash_match_name(match), hash_match_name(match.replace(".", "_"))} & origin.seen
    ]
