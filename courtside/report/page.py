"""The report page: one HTML file that is self-contained except for the video."""

import os
import shlex
from contextlib import nullcontext
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2

from courtside import __version__
from courtside.analysis.match import CLIP_AFTER_S, CLIP_BEFORE_S, PLAYERS, Match, Rally, format_shot_type
from courtside.analysis.tactics.config import Tactics, load_tactics
from courtside.analysis.tactics.filters import FILTERS, compute_filter_values, list_filter_choices
from courtside.analysis.tactics.patterns import compute_pattern_curves
from courtside.analysis.tactics.player_statistics import PlayerStatistics, compute_player_statistics
from courtside_core.files import PathLike, write_file_atomically
from courtside_core.writers.validation import validate_output_paths

from . import charts, summary
from .court_map import build_court_map_chart, has_landings
from .plotly_json import PLAYER_COLORS, Json
from .tables import TableRows, build_report_tables, format_csv, stage_tables, validate_table_directory

_ASSETS = Path(__file__).with_name("assets")
_EXTENSIONS = (".html", ".htm")


def validate_report_outputs(
    output_path: PathLike, table_directory: PathLike | None, inputs: list[Path]
) -> None:
    """Reject outputs that would overwrite `inputs`, and a `table_directory` that has other content."""
    if table_directory is not None:
        validate_table_directory(table_directory, inputs)
    validate_output_paths([output_path], _EXTENSIONS, inputs)


def write_report(
    match: Match, out: PathLike, *, tactics: Tactics | None = None, csv: PathLike | None = None
) -> dict[str, TableRows]:
    """Write the page to `out` and, if `csv` is set, the tables to that directory. Return the table rows."""
    tactics = tactics or load_tactics()
    validate_report_outputs(out, csv, [*match.input_paths, *tactics.input_paths])
    statistics = [compute_player_statistics(match, player, tactics) for player in PLAYERS]
    curves = compute_pattern_curves(match, tactics)
    tables = build_report_tables(match, tactics, statistics, curves)
    texts = {name: format_csv(rows) for name, rows in tables.items()}
    page_directory = Path(out).absolute().parent
    data = {
        "stem": Path(out).stem,
        "names": match.names,
        "video": match.video
        and {"name": match.video.name, "url": _build_video_url(match.video, page_directory)},
        "margins": [CLIP_BEFORE_S, CLIP_AFTER_S],
        "charts": _build_charts(match, tactics, tables),
        "tables": texts,
        "filters": {
            name: asdict(spec) | {"choices": list_filter_choices(name, match.names, tactics)}
            for name, spec in FILTERS.items()
        },
        "rallies": [_serialize_rally(match, rally, tactics) for rally in match.rallies],
        "reel": _build_reel_command(match, tactics, page_directory, csv),
    }
    page = _render_page(match, tactics, statistics, curves.smoothing_s, tables, data)
    with (
        nullcontext() if csv is None else stage_tables(csv, texts),
        write_file_atomically(out) as temporary_path,
    ):
        temporary_path.write_bytes(page.encode(errors="replace"))
    return tables


def _build_charts(match: Match, tactics: Tactics, tables: dict[str, TableRows]) -> Json:
    """Return the Plotly figures by name, omitting those without data."""
    figures_by_name = {
        "score_flow": charts.build_score_flow_chart(match, tables["score_flow"]),
        "tactics": charts.build_tactics_chart(match, tables["tactics"], tactics),
    }
    if tables["shot_mix"]:
        figures_by_name["shot_mix"] = charts.build_shot_mix_chart(match, tables["shot_mix"])
    if any(row["won"] or row["lost"] for row in tables["endings"]):
        figures_by_name["endings"] = charts.build_endings_chart(match, tables["endings"])
    if tables["court_map"]:
        figures_by_name["court_map"] = build_court_map_chart(match, tables["court_map"], tactics)
    return figures_by_name


def _render_page(
    match: Match,
    tactics: Tactics,
    statistics: list[PlayerStatistics],
    smoothing_s: float,
    tables: dict[str, TableRows],
    data: Json,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html").render(
        match=match,
        tactics=tactics,
        statistics=statistics,
        summary=summary,
        format_shot_type=format_shot_type,
        colors=PLAYER_COLORS,
        smoothing_s=smoothing_s,
        has_landings=has_landings(tables["court_map"]),
        version=__version__,
        data=data,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _serialize_rally(match: Match, rally: Rally, tactics: Tactics) -> Json:
    return {
        "number": rally.number,
        "title": summary.format_rally_title(match, rally),
        "start": rally.start_s,
        "end": rally.end_s,
        "clock": summary.format_clock_time(rally.start_s),
        "game": rally.game,
        "score": summary.format_score(rally.score),
        "winner": rally.winner,
        "isPoint": rally.is_point,
        "doubts": rally.doubts,
        "values": compute_filter_values(match, rally, tactics),
        "strokes": [
            {
                "at": s.shot.start_s,
                "player": s.player,
                "type": format_shot_type(s.shot.shot_type),
                "text": s.shot.text,
            }
            for s in rally.strokes
        ],
    }


def _get_relative_path(path: Path, page_directory: Path) -> Path:
    """Return `path` relative to `page_directory`, or absolute if they are on different drives."""
    path = path.absolute()
    return Path(os.path.relpath(path, page_directory)) if path.drive == page_directory.drive else path


def _build_video_url(video: Path, page_directory: Path) -> str:
    path = _get_relative_path(video, page_directory)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))


def _build_reel_command(
    match: Match, tactics: Tactics, page_directory: Path, table_directory: PathLike | None
) -> str:
    """Return the `courtside reel` command for `match`, without filters, to run in `page_directory`."""
    origin = match.origin | ({"tactics": tactics.path} if tactics.path else {})
    if table_directory is not None and match.video and origin.get("source") == match.video:
        # Use the exported shots, so that the video is not captioned again.
        origin |= {"source": Path(table_directory, "shots.csv"), "video": origin["source"]}
    arguments = {
        name: str(_get_relative_path(v, page_directory)) if isinstance(v, Path) else v
        for name, v in origin.items()
    }
    arguments.pop("court", None)
    source = arguments.pop("source", "SOURCE")
    options = [f"--{name}={shlex.quote(value)}" for name, value in arguments.items()]
    source = shlex.quote(f"./{source}" if source.startswith("-") else source)
    return " ".join(
        ["courtside reel", source, *options, *([] if match.video else ["--video=VIDEO"]), "--out=reel.mp4"]
    )
