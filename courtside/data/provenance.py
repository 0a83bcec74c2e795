"""Training data provenance of a model, from its `run.json` and those of its ancestors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec

from courtside.pretrained import MODEL_LICENSES, STARTER, TRAINING_DATA_FILE, WEIGHTS_DIRECTORY
from courtside_core.errors import ModelError
from dataset_scripts.json_files import read_json
from dataset_scripts.splits import SKIP

RUN_FILE = "run.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The recipe's `model` settings that may name the result of another run.
_PARENT_SETTINGS = ("init_from", "ball", "generator", "language_model")
# A config.json without any of these keys belongs to a third-party general-purpose model.
_COURTSIDE_CONFIG_KEYS = {"format_version", "courtside_expander_version"}


class RecordFetchError(ModelError):
    """A model's training record could not be fetched from the Hub, so its existence is unknown."""


class TrainingOrigin(msgspec.Struct, frozen=True, omit_defaults=True):
    """A dataset or pretrained model that a run used. It contains no path, so it can be published.

    Attributes:
        kind: The dataset type, or `starter` for the bundled captioner.
        name: The Hub name, or None for a local directory.
        license: The license in its card, if the card was available.
        inherited: Whether it was used by an ancestor of this run.
        seen: Digests of the dataset's matches that were not held out for testing.
    """

    role: Literal["data", "model", "tokenizer"]
    kind: str | None = None
    name: str | None = None
    license: str | None = None
    fingerprint: str | None = None
    inherited: bool = False
    seen: tuple[str, ...] = ()


class RecordedOrigin(msgspec.Struct, frozen=True):
    """The fields of `TrainingOrigin` that identify training data, with a default for each."""

    role: str = "data"
    kind: str | None = None
    name: str | None = None
    fingerprint: str | None = None
    inherited: bool = False
    seen: frozenset[str] = frozenset()


class _RecordedRecipe(msgspec.Struct):
    model: dict[str, Any] = {}


class _RecordedRun(msgspec.Struct):
    recipe: _RecordedRecipe | None = None
    origins: list[RecordedOrigin] | None = None


@dataclass
class ModelProvenance:
    """The known training `datasets`. `gaps` lists the reasons why there may be others."""

    datasets: list[RecordedOrigin] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    fetch_error: RecordFetchError | None = None


def load_provenance(model: str) -> ModelProvenance:
    """Load the provenance of `model`: `starter`, or the directory or Hub name of a model or adapter."""
    provenance = ModelProvenance()
    _add_model(provenance, model, visited=set(), requires_record=True)
    return provenance


def _add_model(provenance: ModelProvenance, model: str, visited: set[str], requires_record: bool) -> None:
    """Add the training data of `model` and its ancestors to `provenance`.

    If `requires_record` is false, `model` may be a third-party model, assumed to be trained on no match.
    """
    if model in visited or (model in MODEL_LICENSES and not requires_record and not Path(model).exists()):
        return
    visited.add(model)
    if model == STARTER or Path(model).resolve() == (WEIGHTS_DIRECTORY / STARTER).resolve():
        provenance.datasets += read_json(
            WEIGHTS_DIRECTORY / STARTER / TRAINING_DATA_FILE, list[RecordedOrigin]
        )
        return
    try:
        config_path = _find_file(model, "config.json")
        if (
            not requires_record
            and config_path
            and not _COURTSIDE_CONFIG_KEYS & set(read_json(config_path, dict))
        ):
            return
        adapter_path = None if config_path else _find_file(model, "adapter_config.json")
        record_path = _find_file(model, RUN_FILE)
    except RecordFetchError as error:
        provenance.fetch_error = error
        provenance.gaps.append("a training record could not be fetched")
        return
    parents = []
    if adapter_path:
        # A run stores its adapter, and a base model without a Hub repo, in subdirectories.
        run_directory = Path(model).resolve().parent
        if Path(model).resolve().name == "adapter":
            record_path = record_path or _find_file(str(run_directory), RUN_FILE)
        base = read_json(adapter_path, dict).get("base_model_name_or_path")
        if isinstance(base, str) and not (record_path and Path(base).resolve() == run_directory / "base"):
            parents.append(base)
    record = read_json(record_path, _RecordedRun) if record_path else _RecordedRun()
    if record.origins:
        parents += _add_origins(provenance, record.origins, record.recipe or _RecordedRecipe())
    else:
        provenance.gaps.append(f"{'it' if requires_record else 'an ancestor'} has no training record")
    for parent in parents:
        _add_model(provenance, parent, visited, requires_record=False)


def _add_origins(
    provenance: ModelProvenance, origins: list[RecordedOrigin], recipe: _RecordedRecipe
) -> list[str]:
    """Add the datasets in `origins` to `provenance`, and return the ancestors to look up.

    A record already includes the origins of local ancestors.
    """
    parent_names = [recipe.model.get(setting) for setting in _PARENT_SETTINGS]
    parents = []
    for origin in origins:
        if origin.role == "data":
            provenance.datasets.append(origin)
        elif origin.role != "model":
            continue
        elif origin.kind == STARTER:
            parents.append(STARTER)
        elif origin.name is None:
            if recipe.model.get("init_from"):
                provenance.gaps.append("an ancestor has no training record")
        elif origin.inherited or origin.name in parent_names:
            parents.append(origin.name)
    return parents


def _find_file(model: str, filename: str) -> Path | None:
    """Return the local path of `filename` in `model`, downloading it if needed, or None if it is absent."""
    if Path(model).exists() or not _HUB_NAME.fullmatch(model):
        return path if (path := Path(model, filename)).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return Path(hf_hub_download(model, filename))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The Hub client and its HTTP library share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise RecordFetchError(
            f"{model} is not a directory, and its {filename} cannot be fetched from the Hub ({cause})"
        ) from error


def hash_seen_matches(manifest: Mapping[str, Any]) -> tuple[str, ...]:
    """Return digests of the matches that training on this dataset uses. Digests keep the names private."""
    held_out_splits = (SKIP,) if str(manifest.get("split_method")).startswith("by shot") else (SKIP, "test")
    splits = manifest.get("match_splits", {})
    return tuple(
        sorted(hash_match_name(match) for match, split in splits.items() if split not in held_out_splits)
    )


def hash_match_name(match: str) -> str:
    return sha256(match.encode()).hexdigest()[:12]
