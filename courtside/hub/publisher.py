"""The `push` entry point: validate the source, build its upload, and send it or write a dry run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from courtside.pretrained import STARTER
from courtside_core.errors import InputError, OutputError
from courtside_core.files import PathLike
from dataset_scripts.folder import MANIFEST_FILENAME, open_dataset

from .dataset_upload import build_dataset_upload
from .hosting import build_space_files
from .privacy import validate_no_private_text
from .upload import (
    CARD_FILE,
    LISTING_FILE,
    RepoFiles,
    RepoUpload,
    read_listing,
    resolve_contained_file,
    send_upload,
    validate_dry_run_directory,
    write_upload,
)

DEMO = "demo"
_OPTIONS_BY_SOURCE_TYPE = {
    "model": {"license", "data", "scores", "example", "with_trackers"},
    "adapter": {"license", "data", "scores", "base"},
    "bundled model": {"scores", "example", "with_trackers"},
    "dataset": {"license"},
    "demo": {"commentator"},
    "dry run": set(),
}


@dataclass(frozen=True)
class PushResult:
    """The result of `push`: the repo URL or dry-run directory (`place`), and file `sizes` in bytes."""

    repo_type: str
    place: str
    sizes: dict[str, int]


def push(
    folder: PathLike,
    repo_id: str,
    *,
    public: bool = False,
    dry_run: PathLike | None = None,
    license: str | None = None,
    data: PathLike | None = None,
    scores: Sequence[PathLike] = (),
    example: PathLike | None = None,
    with_trackers: bool = False,
    base: str | None = None,
    commentator: str | None = None,
) -> PushResult:
    """Publish `folder` as the repo `owner/name`, in one commit. It is safe to retry after a failure.

    Args:
        folder: The directory of a model, adapter, dataset or dry run; or `starter`, or `demo`.
        public: Create a new repo as public, and allow uploading to an existing public repo.
        dry_run: Write the files to this directory instead of uploading them.
        license: A Hub license id. It covers sources with an unknown license, and never removes a restriction.
        data: The Hub name or directory of the model's training dataset.
        scores: Output directories of `courtside evaluate`. By default, those in `runs/` for this model.
        example: A video for the card's example output. It is not uploaded. By default a clip is rendered.
        with_trackers: Add the bundled trackers to a captioner, so that it needs only a video.
        base: The Hub name of an adapter's base model.
        commentator: The Hub name of the basketball model that the demo runs.

    Raises:
        InputError: `folder` or an option is invalid, or the content may not be made public.
        ModelError: The model is incomplete.
        OutputError: The repo or `dry_run` contains unrelated files, or the upload failed.
    """
    for name in (repo_id, base, commentator):
        _validate_hub_name(name)
    options: dict[str, Any] = {
        "license": _normalize_license_id(license),
        "data": data,
        "scores": scores,
        "example": example,
        "base": base,
        "with_trackers": with_trackers,
    }
    source_type = _detect_source_type(folder)
    _validate_options(options | {"commentator": commentator}, source_type, folder)
    if dry_run is not None:
        _validate_dry_run(Path(dry_run), folder)
    private_directories = [Path.home(), Path.cwd(), Path(folder).resolve()]
    with TemporaryDirectory() as temporary_directory:
        if source_type == "dataset":
            upload = build_dataset_upload(open_dataset(folder), repo_id, options["license"])
        elif source_type == "demo":
            upload = RepoUpload(repo_id, "space", dict(build_space_files(commentator)))
        elif source_type == "dry run":
            upload = _load_dry_run(Path(folder), repo_id)
        else:
            # Imported here, because only a model upload needs PyTorch.
            from .model_upload import ModelPushOptions, build_model_upload

            upload = build_model_upload(
                folder, repo_id, ModelPushOptions(**options), Path(temporary_directory)
            )
        if public and upload.private_reason:
            raise InputError(
                f"{folder} cannot be made public. {upload.private_reason} A private push is allowed."
            )
        validate_no_private_text(upload, private_directories)
        sizes = {
            name: content.stat().st_size if isinstance(content, Path) else len(content)
            for name, content in sorted(upload.collect_files().items())
        }
        if dry_run is not None:
            write_upload(upload, Path(dry_run))
        return PushResult(
            upload.repo_type, send_upload(upload, public) if dry_run is None else str(dry_run), sizes
        )


def _validate_hub_name(name: str | None) -> None:
    try:
        if name is not None:
            validate_repo_id(name)
            if "/" not in name:
                raise HFValidationError("It has no owner.")
    except HFValidationError as error:
        raise InputError(f"{name!r} is not a valid Hub name; expected OWNER/NAME. {error}") from error


def _normalize_license_id(license_name: str | None) -> str | None:
    """Convert a license name to a Hub id, such as `CC BY-NC 4.0` to `cc-by-nc-4.0`."""
    license = license_name and "-".join(license_name.lower().split())
    if license and (license == "unknown" or not re.fullmatch(r"[a-z0-9][a-z0-9.+_-]*", license)):
        raise InputError(
            f"--license is {license_name!r}; expected a Hub license id, such as cc-by-4.0 or other."
        )
    return license


def _detect_source_type(name: PathLike) -> str:
    directory = Path(name)
    if any(directory.glob(f".partial/*/{LISTING_FILE}")) and not (directory / LISTING_FILE).exists():
        raise InputError(f"The dry run into {directory} was interrupted. Run --dry-run again.")
    markers = {
        MANIFEST_FILENAME: "dataset",
        LISTING_FILE: "dry run",
        "config.json": "model",
        "adapter_config.json": "adapter",
    }
    detected_type = next(
        (source_type for marker, source_type in markers.items() if (directory / marker).is_file()), None
    )
    if name in (STARTER, DEMO):
        if detected_type:
            raise InputError(
                f"{name} is both a built-in name and a local directory. "
                f"Pass ./{name} for the directory, or change the working directory."
            )
        return "demo" if name == DEMO else "bundled model"
    if detected_type:
        return detected_type
    if (directory / "run.json").is_file():
        raise InputError(
            f"The run in {directory} has no complete model yet. Finish it with `courtside train`."
        )
    raise InputError(
        f"{directory} {'has no model, adapter or dataset' if directory.exists() else 'does not exist'}. "
        "Expected an output directory of `courtside train` or `courtside dataset`, "
        f"`{STARTER}` or `{DEMO}`."
    )


def _validate_options(options: Mapping[str, Any], source_type: str, source: PathLike) -> None:
    for name, value in options.items():
        if value and name not in _OPTIONS_BY_SOURCE_TYPE[source_type]:
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to {source} ({source_type}). Omit it."
            )


def _validate_dry_run(output_directory: Path, source: PathLike) -> None:
    if source not in (STARTER, DEMO) and Path(source).resolve().is_relative_to(output_directory.resolve()):
        raise OutputError(
            f"--dry-run {output_directory} is or contains the source directory. Choose another."
        )
    validate_dry_run_directory(output_directory)


def _load_dry_run(directory: Path, repo_id: str) -> RepoUpload:
    """Load the current files of the dry run in `directory`, including any edits to its card."""
    listing = read_listing(directory / LISTING_FILE)
    files: RepoFiles = {name: resolve_contained_file(directory, name) for name in listing.files}
    if missing_files := [name for name in (*files, CARD_FILE) if not (directory / name).is_file()]:
        raise InputError(f"{directory} is incomplete: it lacks {missing_files[0]}. Run --dry-run again.")
    repo_id_pattern = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(listing.repo_id.encode()))
    files[CARD_FILE] = repo_id_pattern.sub(
        repo_id.encode(), resolve_contained_file(directory, CARD_FILE).read_bytes()
    )
    return RepoUpload(repo_id, listing.repo_type, files, listing.why_private)
