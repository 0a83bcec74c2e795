"""The files of one push, and their upload to the Hub as one commit or export to a dry-run directory."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import msgspec
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError

from courtside import __version__
from courtside_core.errors import CourtsideError, InputError, OutputError
from courtside_core.files import validate_output_directory, write_directory_atomically
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from dataset_scripts.folder import join_safe_path
from dataset_scripts.json_files import convert_json, read_json

logger = logging.getLogger(__name__)

CARD_FILE = "README.md"
# Marks a repo or dry-run directory as managed by `push`, and lists the managed files.
LISTING_FILE = "courtside_push.json"
# The files that the Hub adds to a repo created on its website.
_DEFAULT_REPO_FILES = {".gitattributes", CARD_FILE}

RepoType = Literal["model", "dataset", "space"]
RepoFiles = dict[str, Path | bytes]


class PushManifest(msgspec.Struct):
    format_version: int
    repo_id: str
    repo_type: RepoType
    why_private: str | None
    files: list[str]
    card_sha256: str | None = None


@dataclass(frozen=True)
class RepoUpload:
    """The `files` to upload, by repo path. If `private_reason` is set, the repo may not be public."""

    repo_id: str
    repo_type: RepoType
    files: RepoFiles
    private_reason: str | None = None

    def collect_files(self) -> RepoFiles:
        """Return `files` together with the listing file that describes them."""
        version, card_digest = (
            FORMAT_VERSIONS["push"],
            sha256(read_content(self.files[CARD_FILE])).hexdigest(),
        )
        listing = PushManifest(
            version, self.repo_id, self.repo_type, self.private_reason, sorted(self.files), card_digest
        )
        return self.files | {LISTING_FILE: encode_json(listing)}


def read_content(file: Path | bytes) -> bytes:
    return file.read_bytes() if isinstance(file, Path) else file


def resolve_contained_file(directory: Path, name: str) -> Path:
    """Return `directory / name`. Raise `InputError` if the name or a symlink resolves outside `directory`.

    The directory may come from an untrusted source.
    """
    path, resolved_directory = join_safe_path(directory, name), directory.resolve()
    # In the Hub cache, a repo's files are symlinks into `../../blobs`.
    root = (
        resolved_directory.parent.parent
        if resolved_directory.parent.name == "snapshots"
        else resolved_directory
    )
    if not path.resolve().is_relative_to(root):
        raise InputError(
            f"{path} is a link to {path.resolve()}, outside {directory}, so nothing was sent. "
            "To publish that file, replace the link with a copy."
        )
    return path


def encode_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def read_listing(path: Path) -> PushManifest:
    stored_fields = read_json(path, dict[str, Any])
    validate_format_version("push", stored_fields.get("format_version"), path)
    return convert_json(stored_fields, PushManifest, path)


def validate_dry_run_directory(output_directory: Path) -> None:
    """Raise `OutputError` if `output_directory` contains unrelated files or a dry run with an edited card."""
    validate_output_directory(output_directory, LISTING_FILE)
    listing, card = output_directory / LISTING_FILE, output_directory / CARD_FILE
    expected_digest = listing.is_file() and read_listing(listing).card_sha256
    if expected_digest and card.is_file() and sha256(card.read_bytes()).hexdigest() != expected_digest:
        raise OutputError(
            f"{card} has been edited since it was written, and the edits would be lost. "
            "Move it, or choose another --dry-run directory."
        )


def write_upload(upload: RepoUpload, output_directory: Path) -> None:
    """Write the files of `upload` to `output_directory`, replacing a previous dry run."""
    previous_files = (
        read_listing(output_directory / LISTING_FILE).files
        if (output_directory / LISTING_FILE).is_file()
        else []
    )
    stale_paths = [
        resolve_contained_file(output_directory, name) for name in set(previous_files) - set(upload.files)
    ]
    with write_directory_atomically(output_directory, LISTING_FILE) as directory:
        for name, content in upload.collect_files().items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, directory / name)
            else:
                (directory / name).write_bytes(content)
    for path in stale_paths:
        path.unlink(missing_ok=True)


def send_upload(upload: RepoUpload, public: bool) -> str:
    """Commit `upload` to the Hub and return the repo URL.

    The visibility of an existing repo is never changed, because that would expose its history.
    """
    api, name, repo_type = HfApi(), upload.repo_id, upload.repo_type
    with _wrap_hub_errors(name):
        sdk = "gradio" if repo_type == "space" else None
        url = api.create_repo(name, repo_type=repo_type, private=not public, exist_ok=True, space_sdk=sdk)
        repo: Any = api.repo_info(name, repo_type=repo_type)
        if not repo.private and not public:
            error_hint = upload.private_reason or "Add --public to publish there."
            raise OutputError(
                f"{name} exists and is public, so nothing was sent. {error_hint} "
                "To keep this private, choose another name."
            )
        if repo.private and public:
            logger.warning(f"{name} exists and stays private. Make it public in its settings on the Hub.")
        files = upload.collect_files()
        stale_files = _list_pushed_files(api, upload, {file.rfilename for file in repo.siblings or ()}) - set(
            files
        )
        additions = [CommitOperationAdd(path, content) for path, content in files.items()]
        api.create_commit(
            name,
            [*additions, *map(CommitOperationDelete, sorted(stale_files))],
            commit_message=f"Upload with Courtside {__version__}",
            repo_type=repo_type,
            # The commit fails if the repo has changed since the checks above.
            parent_commit=repo.sha,
        )
    return str(url)


def _list_pushed_files(api: HfApi, upload: RepoUpload, repo_files: set[str]) -> set[str]:
    """Return the `repo_files` that the previous push uploaded. Reject a repo with unmanaged content."""
    if LISTING_FILE not in repo_files:
        if unmanaged_files := sorted(repo_files - _DEFAULT_REPO_FILES):
            raise OutputError(
                f"{upload.repo_id} has files that `courtside push` did not upload, such as "
                f"{unmanaged_files[0]}, so nothing was sent. Choose a new or empty repo."
            )
        return set()
    with TemporaryDirectory() as temporary_directory:
        path = api.hf_hub_download(
            upload.repo_id, LISTING_FILE, repo_type=upload.repo_type, local_dir=temporary_directory
        )
        return repo_files & set(read_listing(Path(path)).files)


@contextmanager
def _wrap_hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except CourtsideError:
        raise
    except Exception as error:  # The Hub client and its HTTP library share no base class.
        cause = " ".join(str(error).split()) or type(error).__name__
        error_hint = "Run the same command again: large files that were uploaded are skipped."
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
            error_hint = "Log in with `hf auth login`, or set HF_TOKEN, with a token that may write there."
        raise OutputError(f"The push to {name} did not finish ({cause}). {error_hint}") from error
