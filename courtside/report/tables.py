"""A report's CSV tables, and their output directory, in which users also enter corrections."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from courtside.analysis.match import PLAYERS, Match, Rally, Stroke
from courtside.analysis.score.corrections import CORRECTION_COLUMNS
from courtside.analysis.tactics.config import Tactics
from courtside.analysis.tactics.patterns import PatternCurves
from courtside.analysis.tactics.player_statistics import PlayerStatistics
from courtside_core.errors import OutputError
from courtside_core.files import PathLike, validate_output_directory, write_directory_atomically
from courtside_core.shot_labels import SHOT_TYPES
from courtside_core.tables.cells import escape_formula
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from courtside_core.writers.validation import compute_checksum, validate_output_paths
from dataset_scripts.json_files import read_json

TableRows = list[dict[str, Any]]
TABLE_NAMES = ("rallies", "shots", "score_flow", "tactics", "patterns", "shot_mix", "endings", "court_map")
_MANIFEST_NAME = "courtside-report.json"
_FILE_NAMES = [f"{name}.csv" for name in TABLE_NAMES]
# Manifests from release 0.1.0 contain checksums of only these two tables.
_ALWAYS_RECORDED = ("rallies.csv", "shots.csv")


def build_report_tables(
    match: Match, tactics: Tactics, statistics: Sequence[PlayerStatistics], curves: PatternCurves
) -> dict[str, TableRows]:
    """Return the rows of each table in `TABLE_NAMES`. The charts use the same rows, so they always agree."""
    shot_mix_entries = [
        (
            {"player": name, "shot_type": shot_type, "category": tactics.get_category(shot_type)},
            shot_type,
            stats,
        )
        for name, stats in zip(match.names, statistics, strict=True)
        for shot_type in _sort_shot_types(tactics)
        if any(entry.shots[shot_type] for entry in statistics)
    ]
    return {
        "rallies": [_build_rally_row(match, rally) for rally in match.rallies],
        "shots": [_build_shot_row(match, r, stroke, tactics) for r in match.rallies for stroke in r.strokes],
        "score_flow": _build_score_flow_rows(match),
        "tactics": [
            {
                "player": match.names[player],
                "pattern": pattern,
                "time_s": time_s,
                "per_100_shots": None if np.isnan(value) else value,
            }
            for player in PLAYERS
            for pattern, values in zip(
                tactics.patterns, curves.intensity[player].round(2).tolist(), strict=True
            )
            for time_s, value in zip(curves.times_s.round(2).tolist(), values, strict=True)
        ],
        "patterns": [
            {"player": name, "pattern": pattern, "count": count, "rallies": record.played, "won": record.won}
            for name, stats in zip(match.names, statistics, strict=True)
            for pattern, (count, record) in stats.patterns.items()
        ],
        "shot_mix": [
            row
            | {
                "count": stats.shots[shot_type],
                "percent": round(100 * stats.shots[shot_type] / (stats.shots.total() or 1), 1),
            }
            for row, shot_type, stats in shot_mix_entries
        ],
        "endings": [
            row | {"won": stats.winners[shot_type], "lost": stats.errors[shot_type]}
            for row, shot_type, stats in shot_mix_entries
        ],
        "court_map": [
            {
                "player": match.names[stroke.player],
                "rally": rally.number,
                "time_s": stroke.shot.start_s,
                "shot_type": stroke.shot.shot_type,
                "category": tactics.get_category(stroke.shot.shot_type),
                "ending": _get_ending(rally, stroke),
                **_build_position_columns(stroke),
            }
            for rally in match.points
            for stroke in rally.strokes
            if stroke.player is not None and (stroke.from_m or stroke.to_m)
        ],
    }


def format_csv(rows: TableRows) -> str:
    """Return `rows` as CSV with a byte-order mark, which spreadsheets need to decode accented names."""
    text = io.StringIO()
    lines: list[Iterable[object]] = [*rows[:1], *(row.values() for row in rows)]
    csv.writer(text).writerows(
        [escape_formula(v) if isinstance(v, str) else v for v in line] for line in lines
    )
    return f"\ufeff{text.getvalue()}"


def _sort_shot_types(tactics: Tactics) -> list[str | None]:
    categorized_types = [shot_type for types in tactics.categories.values() for shot_type in types]
    return [*dict.fromkeys([*categorized_types, *SHOT_TYPES]), None]


def _build_score_columns(match: Match, score: Sequence[int] | None) -> dict[str, int | None]:
    """Return `score` as two columns, because spreadsheets parse `11-9` as a date."""
    return {f"points {match.names[player]}": score[player] if score else None for player in PLAYERS}


def _build_rally_row(match: Match, rally: Rally) -> dict[str, Any]:
    last_stroke = rally.last_stroke
    return {
        "rally": rally.number,
        "start_s": rally.start_s,
        "last_hit_s": rally.end_s,
        "game": rally.game,
        **_build_score_columns(match, rally.score),
        "server": match.get_player_name(rally.server),
        "winner": match.get_player_name(rally.winner),
        "shots": len(rally.strokes) or None,
        "last_shot": last_stroke.shot.shot_type if last_stroke else None,
        "last_shot_by": match.get_player_name(last_stroke.player) if last_stroke else None,
        "unsure": " ".join(rally.doubts),
        **dict.fromkeys(() if match.is_labelled else CORRECTION_COLUMNS),
        **rally.corrections,
    }


def _build_shot_row(match: Match, rally: Rally, stroke: Stroke, tactics: Tactics) -> dict[str, Any]:
    """Return a superset of the shot record, so that the table is a valid source for `load_match`.

    An inferred name is stored only in `hitter`.
    """
    return vars(stroke.shot) | {
        "format_version": FORMAT_VERSIONS["records"],
        "rally_number": rally.number,
        "hitter": match.get_player_name(stroke.player),
        "category": tactics.get_category(stroke.shot.shot_type),
        **_build_position_columns(stroke),
    }


def _build_position_columns(stroke: Stroke) -> dict[str, float | None]:
    points = (*(stroke.from_m or (None, None)), *(stroke.to_m or (None, None)))
    return dict(zip(("from_x_m", "from_y_m", "to_x_m", "to_y_m"), points, strict=True))


def _get_ending(rally: Rally, stroke: Stroke) -> str | None:
    if stroke is not rally.last_stroke or rally.winner is None:
        return None
    return "won" if rally.winner == stroke.player else "lost"


def _build_score_flow_rows(match: Match) -> TableRows:
    """Return the score after each rally or, if the match has no score, the cumulative rallies won."""
    rows, win_counts = [], [0, 0]
    for rally in match.points:
        if rally.winner is not None:
            win_counts[rally.winner] += 1
        if score := rally.score if match.game_scores else win_counts:
            row = {"rally": rally.number, "game": rally.game, "winner": match.get_player_name(rally.winner)}
            rows.append(
                row
                | _build_score_columns(match, score)
                | {"lead": score[0] - score[1], "unsure": " ".join(rally.doubts)}
            )
    return rows


def validate_table_directory(directory: PathLike, inputs: list[Path]) -> None:
    """Reject a `directory` that no report wrote, or whose tables are in `inputs` or have been edited."""
    validate_output_directory(directory, _MANIFEST_NAME)
    validate_output_paths([Path(directory, name) for name in _FILE_NAMES], (".csv",), inputs)
    if not (manifest_path := Path(directory, _MANIFEST_NAME)).exists():
        return
    manifest = read_json(manifest_path, dict)
    validate_format_version("report tables", manifest.get("format_version"), manifest_path)
    recorded_names = [name for name in _FILE_NAMES if name in _ALWAYS_RECORDED or name in str(manifest)]
    for path in filter(Path.is_file, (Path(directory, name) for name in recorded_names)):
        if compute_checksum(path) not in str(manifest):
            raise OutputError(
                f"{path} has been edited since it was written, and the edits would be lost. "
                "Rename it, or pass another --csv directory."
            )


@contextmanager
def stage_tables(directory: PathLike, texts: dict[str, str]) -> Iterator[None]:
    """Write `texts` to a staging directory, which replaces `directory` if the block succeeds."""
    with write_directory_atomically(directory, _MANIFEST_NAME) as staging_directory:
        for name, text in texts.items():
            (staging_directory / f"{name}.csv").write_bytes(text.encode(errors="replace"))
        _write_manifest(
            staging_directory, {name: compute_checksum(staging_directory / name) for name in _FILE_NAMES}
        )
        yield


def reserve_table_directory(directory: Path) -> None:
    """Write a manifest to a new `directory`, so that it passes validation once it has the page's files."""
    if not (directory / _MANIFEST_NAME).exists():
        with write_directory_atomically(directory, _MANIFEST_NAME) as staging_directory:
            _write_manifest(staging_directory, {})


def _write_manifest(directory: Path, checksums: dict[str, str]) -> None:
    manifest = {"format_version": FORMAT_VERSIONS["report tables"], "sha256": checksums}
    (directory / _MANIFEST_NAME).write_text(json.dumps(manifest))
