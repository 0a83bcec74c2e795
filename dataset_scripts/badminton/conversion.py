"""The conversion loop and the dataset statistics that all badminton converters share."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from courtside_core.files import PathLike
from courtside_core.shot_labels import PLAYER_TOKEN
from dataset_scripts.card import DatasetSource
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow
from dataset_scripts.splits import SKIP, SPLITS, DefaultSplit, ShotSplitter, SplitOptions, split_matches
from dataset_scripts.writer import write_dataset

from .match_rows import MatchRows
from .schema import CONFIGS

logger = logging.getLogger(__name__)

_FREQUENT_WORD_COUNT = 15
_FUNCTION_WORD = re.compile(
    r"an?|and|as|at|but|by|for|from|he|her|his|in|into|is|its?|of|on|or|own|she|that|the|their|this|to|was|with"
)


class BadmintonStatistics:
    """Running totals for the dataset statistics of the BFMD paper (Table 1 and Figure 2)."""

    def __init__(self) -> None:
        self._by_discipline: dict[str, defaultdict[str, float]] = {
            name: defaultdict(int) for name in ("matches", "hours", "rallies", "hits")
        }
        self._counts: dict[str, Counter[str]] = {
            name: Counter() for name in ("segments", "events", "shot_types")
        }
        self._words: Counter[str] = Counter()
        self._caption_lengths: list[int] = []

    def add_match(self, configs: Mapping[str, list[DatasetRow]]) -> None:
        match, shots = configs["matches"][0], configs["shots"]
        # Without a video, the time of the last label is a lower bound on the duration.
        ends_s = [row.get("end_s") or row.get("time_s") or 0 for rows in configs.values() for row in rows]
        hours = (match.get("duration_s") or max(ends_s)) / 3600
        amounts = {"matches": 1, "hours": hours, "rallies": len(configs["rallies"]), "hits": len(shots)}
        for name, amount in amounts.items():
            self._by_discipline[name][match["discipline"]] += amount
        for config in ("segments", "events"):
            self._counts[config].update(row["kind"] for row in configs[config])
        self._counts["shot_types"].update(shot["shot_type"] for shot in shots if shot.get("shot_type"))
        for caption in (shot["caption"] for shot in shots if shot.get("caption")):
            self._caption_lengths.append(len(caption.split()))
            text = caption.replace(PLAYER_TOKEN, "").lower()
            self._words.update(re.findall(r"(?<!['\u2019])\b[^\W\d]+(?:-[^\W\d]+)*", text))

    def compute_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for name, amounts in self._by_discipline.items():
            amounts_with_total = {"total": sum(amounts.values()), **amounts}
            summary[name] = {key: round(amount, 2) for key, amount in amounts_with_total.items()}
        summary |= {name: dict(counts.most_common()) for name, counts in self._counts.items() if counts}
        summary["captions"] = len(lengths := self._caption_lengths)
        if lengths:
            summary["words_per_caption"] = {
                "mean": round(float(np.mean(lengths)), 1),
                "median": float(np.median(lengths)),
                "min": min(lengths),
                "max": max(lengths),
            }
            words = [item for item in self._words.most_common() if not _FUNCTION_WORD.fullmatch(item[0])]
            summary["frequent_words"] = dict(words[:_FREQUENT_WORD_COUNT])
        return summary


def convert_matches(
    output_directory: PathLike,
    source: DatasetSource,
    disciplines: Mapping[str, str],
    read_match: Callable[[str, ConversionReport], MatchRows],
    *,
    video_root: Path | None,
    splits: SplitOptions | None,
    default_split: DefaultSplit | None = None,
    skipped: Mapping[str, list[str]] | None = None,
    names_are_ids: bool = True,
) -> ConversionReport:
    """Write the matches in `disciplines` as a dataset, with one match in memory at a time.

    `skipped` lists the input that the caller has already skipped, for the report. See `split_matches` for
    `default_split` and `names_are_ids`.
    """
    splits = splits or SplitOptions()
    disciplines = dict(sorted(disciplines.items()))
    match_splits = split_matches(disciplines, splits, default_split, names_are_ids)
    report = ConversionReport(Path(output_directory), splits.method, match_splits)
    report.skipped.update({reason: locations for reason, locations in (skipped or {}).items() if locations})
    statistics, shot_splitter = BadmintonStatistics(), ShotSplitter(splits.seed)
    with write_dataset(output_directory, source, CONFIGS, report, video_root) as writer:
        for match_number, (name, split) in enumerate(match_splits.items(), 1):
            if split == SKIP:
                report.skipped["matches that the split file leaves out"].append(name)
                continue
            logger.info("Match %d of %d: %s", match_number, len(match_splits), name)
            common_columns = {"source": source.kind, "match": name, "discipline": disciplines[name]}
            configs = _build_config_rows(read_match(name, report), common_columns)
            statistics.add_match(configs)
            if splits.by == "shot":
                shots = configs.pop("shots")
                shot_splits = shot_splitter.assign_splits([shot["shot_id"] for shot in shots])
                for shot_split in SPLITS:
                    writer.add_rows(
                        "shots",
                        shot_split,
                        [shot for shot in shots if shot_splits[shot["shot_id"]] == shot_split],
                    )
            for config, rows in configs.items():
                writer.add_rows(config, split, rows)
        report.statistics = statistics.compute_summary()
    return report


def _build_config_rows(rows: MatchRows, common_columns: DatasetRow) -> dict[str, list[DatasetRow]]:
    common_columns = common_columns | {"video": rows.match.get("video")}
    configs = {
        "shots": rows.shots,
        "rallies": rows.rallies,
        "segments": rows.segments,
        "events": rows.events,
        "matches": [rows.match | {"rally_count": len(rows.rallies), "shot_count": len(rows.shots)}],
    }
    return {config: [common_columns | row for row in config_rows] for config, config_rows in configs.items()}
