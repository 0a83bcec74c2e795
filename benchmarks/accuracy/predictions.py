"""Running a system on a clip, and saving the result so that a run can be resumed or rescored."""

import json
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import courtside
from benchmarks.measurement import describe_hardware
from courtside_core.errors import InputError, NoPlayError
from courtside_core.files import write_file_atomically
from courtside_core.fingerprints import compute_fingerprint
from courtside_core.writers.validation import compute_checksum

from . import systems
from .clips import ClipInputs, LabeledClip
from .systems import PredictFunction, Records

_PACKAGES = ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream")
_PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True)
class ClipPrediction:
    """A system's output for one clip. If `refusal` holds an error message, `records` is empty."""

    records: Records
    refusal: str | None
    input_hash: str


@dataclass(frozen=True)
class PredictionProvenance:
    """`fingerprint` is a hash of the code, the weights, the installed library versions and `hardware`."""

    fingerprint: str
    hardware: str


def compute_provenance(source_root: Path = Path(courtside.__file__).parents[1]) -> PredictionProvenance:
    """Return the provenance of predictions made in this process with the packages under `source_root`."""
    hashes = {
        path.relative_to(source_root).as_posix(): compute_checksum(path)
        for package in _PACKAGES
        for path in (source_root / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    libraries = sorted({f"{library.name} {library.version}" for library in distributions()})
    hardware = describe_hardware()
    fingerprint = compute_fingerprint(hashes, compute_checksum(Path(systems.__file__)), libraries, hardware)
    return PredictionProvenance(fingerprint[:12], hardware)


@dataclass(frozen=True)
class PredictionStore:
    """The predictions of one fingerprint, as `directory/DATASET/SYSTEM/CLIP.json`."""

    directory: Path
    provenance: PredictionProvenance
    read_only: bool = False

    @classmethod
    def create(cls, parent_directory: Path, provenance: PredictionProvenance) -> "PredictionStore":
        """Create or reopen the subdirectory of `parent_directory` that belongs to `provenance`."""
        directory = parent_directory / provenance.fingerprint
        write_json(directory / _PROVENANCE_FILE, asdict(provenance))
        return cls(directory, provenance)

    @classmethod
    def open_read_only(cls, directory: Path) -> "PredictionStore":
        """Open the predictions in `directory` read-only, regardless of their fingerprint."""
        if not (path := directory / _PROVENANCE_FILE).is_file():
            raise InputError(
                f"{directory} has no {_PROVENANCE_FILE}. Expected a subdirectory of an earlier run's "
                "--predictions, named after its fingerprint."
            )
        return cls(directory, PredictionProvenance(**json.loads(path.read_bytes())), read_only=True)

    def get_prediction(self, key: str, clip: LabeledClip[Any], system: PredictFunction) -> ClipPrediction:
        """Return the saved prediction for `clip` under `key` (`DATASET/SYSTEM`), or run `system`."""
        path, input_hash = self.directory / key / f"{clip.name}.json", _hash_inputs(clip.inputs)
        if (
            path.is_file()
            and (saved_prediction := ClipPrediction(**json.loads(path.read_bytes()))).input_hash == input_hash
        ):
            return saved_prediction
        if self.read_only:
            raise InputError(
                f"{path} is missing or was not made from {clip.inputs.video}, and --rescore runs no system. "
                "Pass the datasets, --split, --limit and video directories of the run that saved it."
            )
        try:
            prediction = ClipPrediction(system(clip.inputs), None, input_hash)
        # Other errors, such as a missing extra or a corrupt video, are setup errors and abort the run.
        except (NoPlayError, InputError) as error:
            prediction = ClipPrediction([], str(error), input_hash)
        write_json(path, asdict(prediction))
        return prediction


def write_json(path: Path, value: object) -> None:
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def _hash_inputs(inputs: ClipInputs) -> str:
    return "+".join(compute_checksum(path) for path in (inputs.video, inputs.log) if path)
