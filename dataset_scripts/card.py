"""The dataset card, whose YAML header declares the configs, features and splits for `load_dataset`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import datasets
import yaml
from datasets.info import DatasetInfosDict
from huggingface_hub import DatasetCardData, metadata_load

from .folder import VIDEOS_ENV_VAR
from .report import ConversionReport

CARD_FILENAME = "README.md"
RENDERED, RENDERED_LOG = "rendered", "rendered-log"
PATH_PLACEHOLDER = "path/to/this/folder"
VIDEOS_SECTION = f"""## Videos

The `video` column is a path under the folder that holds your copy of the videos. Set `{VIDEOS_ENV_VAR}` to \
that folder, and `courtside train` and `courtside evaluate` find them."""
# The names of rendered matches and synthetic games. A game that is rendered from a log keeps its original id.
_RENDERED_NAME = re.compile(r"Rendered-seed-\d+-match-\d{3}|9\d{6}(?!000)\d{3}")


@dataclass(frozen=True)
class DatasetSource:
    """The origin of a dataset's rows. `license` is a Hub license id; `credit` and `terms` are Markdown."""

    kind: str
    title: str
    sport: str
    license: str
    credit: str
    terms: str
    units: str = (
        "Frames count from 0, seconds from the first frame, and x and y are fractions of the picture."
    )


def is_rendered(matches: Collection[str]) -> bool:
    """Return whether Courtside rendered all `matches`, in which case no source's license applies."""
    return bool(matches) and all(map(_RENDERED_NAME.fullmatch, matches))


def get_license_kind(manifest: Mapping[str, Any]) -> str:
    """Return the key of the dataset's license: its `kind`, unless it is rendered data in that layout."""
    if is_rendered(manifest.get("match_splits", ())):
        return RENDERED
    return RENDERED_LOG if manifest.get("rendered_video") else manifest["kind"]


def read_card_license(directory: Path) -> str | None:
    """Return the license in the header of the dataset or model card in `directory`, or None."""
    try:
        license_id = (metadata_load(directory / CARD_FILENAME) or {}).get("license")
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return license_id if isinstance(license_id, str) and license_id != "unknown" else None


def build_dataset_card(
    source: DatasetSource,
    features: Mapping[str, datasets.Features],
    configs: Mapping[str, Mapping[str, Any]],
    report: ConversionReport,
) -> str:
    """Build the Markdown text of the dataset card.

    `configs` maps each config and split to its `rows`, `bytes` and `files`. The first config is the default.
    """
    if is_rendered(report.match_splits):
        source = replace(
            source,
            title=f"Rendered {source.sport}",
            license="apache-2.0",
            credit="The exact labels of rendered video, with made-up players and captions worded by rule.",
            terms="Apache-2.0, like Courtside's code. It holds nothing from a real broadcast or dataset.",
        )
    elif report.rendered_video:
        source = replace(
            source,
            title=f"Rendered {source.sport}, from play-by-play",
            license="other",
            credit="The labels of rendered video that acts out a game's log. None of the footage is real.",
            terms="The plays and names keep the terms of their log: for an NBA game, the NBA's terms of use.",
        )
    default_config, *other_configs = configs
    example = [f'{default_config} = load_dataset("{PATH_PLACEHOLDER}")']
    example += [
        f'{name} = load_dataset("{PATH_PLACEHOLDER}", "{name}", streaming=True)' for name in other_configs[:1]
    ]
    parts = [
        f"---\n{_build_card_header(source, features, configs)}\n---",
        f"# {source.title}",
        f"{source.credit} Converted by Courtside. Rows name their videos and do not hold them.",
        f"**Terms.** {source.terms}",
        "\n".join(["```python", "from datasets import load_dataset", "", *example, "```"]),
        VIDEOS_SECTION,
    ]
    for heading, lines in report.format_sections().items():
        parts += [f"## {heading}", "\n".join(f"- {line}" for line in lines).replace("<", "&lt;")]
    parts += [
        "## Columns",
        source.units,
        "\n".join(f"- `{name}`: {', '.join(features[name])}" for name in configs),
    ]
    return "\n\n".join(parts) + "\n"


def _build_card_header(
    source: DatasetSource, features: Mapping[str, datasets.Features], configs: Mapping[str, Mapping[str, Any]]
) -> str:
    header = DatasetCardData(
        pretty_name=source.title,
        license=source.license,
        language=["en"],
        task_categories=["video-text-to-text"],
        tags=["courtside", source.sport],
        configs=[
            {
                "config_name": name,
                "default": name == next(iter(configs)),
                "data_files": [{"split": split, "path": entry["files"]} for split, entry in splits.items()],
            }
            for name, splits in configs.items()
        ],
    )
    infos = DatasetInfosDict()
    for name, splits in configs.items():
        sizes = datasets.SplitDict()
        for split, entry in splits.items():
            sizes.add(datasets.SplitInfo(split, num_bytes=entry["bytes"], num_examples=entry["rows"]))
        infos[name] = datasets.DatasetInfo(config_name=name, features=features[name], splits=sizes)
    infos.to_dataset_card_data(header)
    return header.to_yaml()
