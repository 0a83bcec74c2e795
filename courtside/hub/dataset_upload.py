"""The upload of a converted dataset: Parquet shards, manifest and dataset card."""

import re
from pathlib import Path

from huggingface_hub import DatasetCard
from yaml import YAMLError

from courtside_core.errors import InputError
from courtside_core.files import read_text
from dataset_scripts.card import VIDEOS_SECTION, get_license_kind, read_card_license
from dataset_scripts.folder import MANIFEST_FILENAME, ConvertedDataset

from .licenses import DATASET_LICENSES, NOT_REDISTRIBUTABLE, format_citations
from .upload import CARD_FILE, RepoFiles, RepoUpload, encode_json, resolve_contained_file

_MAX_CARD_BYTES = 10**7
_LICENSE_PLACEHOLDER = "State them here before sharing this folder."


def build_dataset_upload(dataset: ConvertedDataset, repo_id: str, license: str | None) -> RepoUpload:
    manifest, directory = dataset.manifest, dataset.path
    dataset_type = get_license_kind(manifest)
    card_license = read_card_license(directory)
    if license and card_license not in (None, license):
        raise InputError(
            f"--license is {license}, but the dataset's card says {card_license}, which its source sets. "
            "Omit --license."
        )
    shards = [
        name
        for splits in manifest["configs"].values()
        for split in splits.values()
        for name in split["files"]
    ]
    files: RepoFiles = {name: _resolve_shard(directory, name) for name in shards}
    tables = [path.relative_to(directory).as_posix() for path in directory.glob("data/ball/**/*.ball.csv")]
    files |= {name: resolve_contained_file(directory, name) for name in tables}
    files[MANIFEST_FILENAME] = encode_json(manifest | {"video_root": None, "video_root_from_here": None})
    files[CARD_FILE] = _rewrite_card(
        resolve_contained_file(directory, CARD_FILE), dataset_type, repo_id, license
    ).encode()
    private_reason = NOT_REDISTRIBUTABLE.get(dataset_type)
    if not (private_reason or license or card_license):
        private_reason = "The dataset's card states no license; specify one with --license."
    return RepoUpload(repo_id, "dataset", files, private_reason)


def _resolve_shard(directory: Path, name: str) -> Path:
    path = resolve_contained_file(directory, name)
    if path.suffix != ".parquet" or not path.is_file():
        raise InputError(f"{directory} is incomplete: {name} is not a Parquet file in it. Convert it again.")
    return path


def _rewrite_card(path: Path, dataset_type: str, repo_id: str, license: str | None) -> str:
    """Return the card at `path` adapted for the Hub repo `repo_id`, preserving the user's edits."""
    original_text = read_text(path, _MAX_CARD_BYTES, "Save it as UTF-8.")
    try:
        card = DatasetCard(original_text.replace("\r\n", "\n"))
    except (ValueError, YAMLError) as error:
        raise InputError(f"{path} is not a dataset card ({error}). Correct it, or convert again.") from error
    if not card.data.get("configs"):
        raise InputError(f"The header of {path} lists no configs, which `load_dataset` needs. Convert again.")
    text = re.sub(r'(?<=load_dataset\(")[^"]*', repo_id, card.text)
    # The examples of skipped items contain local file names.
    text = re.sub(
        r"(?ms)^## Skipped$.*?(?=^## |\Z)", lambda part: re.sub(r"(?m)(?<=\d) \(.*$", "", part[0]), text
    )
    if license:
        card.data["license"] = license
        text = text.replace(_LICENSE_PLACEHOLDER, f"The labels are shared under `{license}`.")
    required_sections = [
        VIDEOS_SECTION,
        format_citations(
            DATASET_LICENSES[dataset_type].citations if dataset_type in DATASET_LICENSES else ()
        ),
    ]
    missing_sections = [section for section in required_sections if section.partition("\n")[0] not in text]
    card.text = "\n\n".join([text.rstrip(), *missing_sections]) + "\n"
    return card.content
