"""Plotly figures of the score, the tactics and the shots.

A data point's `customdata` defines its click action: play a rally, or set filters.
"""

from collections import Counter
from itertools import cycle, groupby, pairwise

from courtside.analysis.match import PLAYERS, Match, format_shot_type
from courtside.analysis.tactics.config import Tactics

from .plotly_json import (
    MUTED_COLOR,
    PLAYER_COLORS,
    Json,
    build_annotation,
    build_axis,
    build_figure,
    build_panel_titles,
    escape_text,
    format_label,
    get_panel_axes,
)
from .summary import format_game_score, format_rally_title
from .tables import TableRows

_PATTERN_COLORS = ("#c1272d", "#e69f00", "#8e5ea2", "#009e73", "#4a6fa5", "#cc79a7", "#56b4e9", "#6b6b6b")
_DASHES = ("solid", "solid", "dash", "solid", "dot")
_WON_COLOR, _LOST_COLOR = "#009e73", "#c1272d"
_ROW_HEIGHT = 32


def build_score_flow_chart(match: Match, rows: TableRows) -> Json:
    titles = {rally.number: escape_text(format_rally_title(match, rally)) for rally in match.rallies}
    playable_numbers = {rally.number for rally in match.rallies if rally.strokes}
    traces: list[Json] = []
    for _, game in groupby(rows, key=lambda row: row["game"]):
        numbers, leads = zip(*((row["rally"], row["lead"]) for row in game), strict=True)
        line = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}
        line |= {"x": [numbers[0] - 0.5, *numbers]}
        for clamp, color in zip((max, min), PLAYER_COLORS, strict=True):
            area = {"fill": "tozeroy", "fillcolor": f"{color}26", "line": {"width": 0}}
            traces.append(line | area | {"y": [clamp(0, lead) for lead in (0, *leads)]})
        traces.append(line | {"y": [0, *leads], "line": {"color": "#9aa6b2", "width": 1.5}})
    for name, color in (*zip(match.names, PLAYER_COLORS, strict=True), (None, MUTED_COLOR)):
        for is_uncertain in (False, True):
            if player_rows := [
                row for row in rows if row["winner"] == name and bool(row["unsure"]) == is_uncertain
            ]:
                traces.append(
                    {
                        "type": "scatter",
                        "mode": "markers",
                        "name": f"Won by {format_label(name)}{', score or ends unsure' * is_uncertain}"
                        if name
                        else "Winner unknown",
                        "x": [row["rally"] for row in player_rows],
                        "y": [row["lead"] for row in player_rows],
                        "marker": {
                            "color": "white" if is_uncertain else color,
                            "size": 7,
                            "line": {"color": color, "width": 1.5},
                        },
                        "hovertext": [titles[row["rally"]] for row in player_rows],
                        "hoverinfo": "text",
                        "customdata": [
                            {"play": row["rally"]} if row["rally"] in playable_numbers else {}
                            for row in player_rows
                        ],
                    }
                )
    axis_limit = max((abs(row["lead"]) for row in rows), default=0) + 2
    ticks = [lead for lead in range(-axis_limit, axis_limit + 1) if lead % (axis_limit // 5 + 1) == 0]
    lead_labels = [
        build_annotation(
            f"{format_label(match.names[player])} ahead",
            0,
            1 - player,
            "paper",
            "paper",
            PLAYER_COLORS[player],
        )
        for player in PLAYERS
    ]
    separators, game_headings = _build_game_markers(
        match, {rally.number: rally.number for rally in match.points}
    )
    return build_figure(
        traces,
        360,
        xaxis=build_axis(
            "Rally",
            range=[match.points[0].number - 1, match.points[-1].number + 1],
            showgrid=False,
            zeroline=False,
            **({"dtick": 1} if len(rows) < 12 else {}),
        ),
        yaxis=build_axis(
            "Lead",
            range=[-axis_limit, axis_limit],
            tickvals=ticks,
            ticktext=[str(abs(lead)) for lead in ticks],
        ),
        shapes=separators,
        annotations=[*lead_labels, *game_headings],
    )


def _build_game_markers(
    match: Match, x_by_rally: dict[int, float], height: float = 1
) -> tuple[list[Json], list[Json]]:
    """Return the separator lines between games, and a heading annotation for each game."""
    spans = {}
    for game in match.game_scores:
        if positions := [x_by_rally[rally.number] for rally in match.points if rally.game == game]:
            spans[f"Game {game}: {format_game_score(match, game)}"] = (min(positions), max(positions))
    x_ranges = list(spans.values())
    line = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": "#9aa6b2", "width": 1, "dash": "dot"},
    }
    separator_positions = [(earlier[1] + later[0]) / 2 for earlier, later in pairwise(x_ranges)]
    return (
        [line | {"x0": x, "x1": x} for x in separator_positions],
        [
            build_annotation(heading, sum(span) / 2, height, "x", "paper", yanchor="bottom")
            for heading, span in spans.items()
        ],
    )


def build_tactics_chart(match: Match, rows: TableRows, tactics: Tactics) -> Json:
    styles = dict(zip(tactics.patterns, zip(cycle(_PATTERN_COLORS), cycle(_DASHES)), strict=False))
    unit, unit_s = ("Minutes", 60) if rows[-1]["time_s"] > 180 else ("Seconds", 1)
    traces = []
    for (name, pattern), group in groupby(rows, key=lambda row: (row["player"], row["pattern"])):
        player, curve = match.names.index(name), list(group)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": format_label(pattern),
                "legendgroup": pattern,
                "showlegend": player == 0,
                "x": [round(row["time_s"] / unit_s, 3) for row in curve],
                "y": [row["per_100_shots"] for row in curve],
                "line": {"color": styles[pattern][0], "dash": styles[pattern][1], "width": 2.5},
                "hovertemplate": "%{y:.0f} in 100 shots",
                **get_panel_axes(player),
            }
        )
    y_limit = 1.05 * max(5, *(row["per_100_shots"] or 0 for row in rows))
    time_axis_settings = {
        "range": [rows[0]["time_s"] / unit_s, rows[-1]["time_s"] / unit_s],
        "showgrid": False,
        "hoverformat": ".1f",
    }
    separators, game_headings = _build_game_markers(
        match, {rally.number: rally.start_s / unit_s for rally in match.points}, 1.045
    )
    return build_figure(
        traces,
        560,
        xaxis=build_axis(anchor="y", showticklabels=False, **time_axis_settings),
        xaxis2=build_axis(f"{unit} into the video", anchor="y2", **time_axis_settings),
        yaxis=build_axis("Times in 100 shots", domain=[0.55, 1], range=[0, y_limit]),
        yaxis2=build_axis("Times in 100 shots", domain=[0, 0.45], range=[0, y_limit], anchor="x2"),
        hovermode="x unified",
        margin={"l": 10, "r": 10, "t": 48, "b": 10},
        shapes=separators,
        annotations=[*build_panel_titles(match, 0, "left"), *game_headings],
    )


def build_shot_mix_chart(match: Match, rows: TableRows) -> Json:
    traces = []
    for name, color in zip(match.names, PLAYER_COLORS, strict=True):
        player_rows = [row for row in rows if row["player"] == name]
        traces.append(
            _build_bar_trace(player_rows, "percent", color, format_label(name), "contains", {})
            | {
                "text": [
                    f"{row['percent']:.0f}%" if row["percent"] >= 1 else "&lt;1%" * bool(row["count"])
                    for row in player_rows
                ],
                "hovertext": [
                    escape_text(f"{name}: {row['count']} \u00d7 {format_shot_type(row['shot_type'])}")
                    for row in player_rows
                ],
            }
        )
    separators, headings, category_y = [], [], -0.5
    for category, group in groupby(rows[: len(rows) // 2], key=lambda row: row["category"]):
        line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": "#9aa6b2", "width": 1}}
        separators.append(line | {"y0": category_y, "y1": category_y})
        headings.append(
            build_annotation(
                f"<b>{format_label(category or 'other')}</b>", 1, category_y, "paper", "y", yanchor="top"
            )
        )
        category_y += len(list(group))
    axis_limit = 1.35 * max(1, *(row["percent"] for row in rows))
    return build_figure(
        traces,
        120 + 44 * len(rows) // 2,
        xaxis=build_axis("Share of the player's shots", ticksuffix="%", range=[0, axis_limit]),
        yaxis=build_axis(range=[category_y, -0.5]),
        shapes=separators,
        annotations=headings,
        bargap=0.25,
    )


def build_endings_chart(match: Match, rows: TableRows) -> Json:
    totals = Counter[str | None]()
    for row in rows:
        totals[row["shot_type"]] += row["won"] + row["lost"]
    sorted_shot_types = [shot_type for shot_type, count in totals.most_common() if count]
    traces = []
    for player, name in enumerate(match.names):
        player_rows = [
            row
            for shot_type in sorted_shot_types
            for row in rows
            if (row["player"], row["shot_type"]) == (name, shot_type)
        ]
        for outcome, color, sign in (("lost", _LOST_COLOR, -1), ("won", _WON_COLOR, 1)):
            traces.append(
                _build_bar_trace(
                    player_rows,
                    outcome,
                    color,
                    f"{outcome.capitalize()} the rally",
                    "ends_with",
                    {f"{outcome}_by": name},
                )
                | {
                    "x": [sign * row[outcome] for row in player_rows],
                    "text": [str(row[outcome] or "") for row in player_rows],
                    "hovertext": [
                        escape_text(
                            f"{name} {outcome} {row[outcome]} by {format_shot_type(row['shot_type'])}"
                        )
                        for row in player_rows
                    ],
                    "legendgroup": outcome,
                    "showlegend": player == 0,
                    **get_panel_axes(player),
                }
            )
    axis_limit = 1.2 * max((max(row["won"], row["lost"]) for row in rows), default=0) + 1
    count_axis_settings = {"range": [-axis_limit, axis_limit], "showticklabels": False, "showgrid": False}
    return build_figure(
        traces,
        90 + _ROW_HEIGHT * max(len(sorted_shot_types), 1),
        xaxis=build_axis(domain=[0, 0.48], **count_axis_settings),
        xaxis2=build_axis(domain=[0.52, 1], anchor="y2", **count_axis_settings),
        yaxis=build_axis(autorange="reversed", showgrid=True),
        yaxis2=build_axis(autorange="reversed", showgrid=True, anchor="x2", showticklabels=False),
        barmode="overlay",
        annotations=build_panel_titles(match, 0.5, "center"),
    )


def _build_bar_trace(
    rows: TableRows, column: str, color: str, name: str, shot_filter: str, filters: Json
) -> Json:
    """Return a bar per shot type. A click sets `filters`, and `shot_filter` to that player's shot type."""
    shots = [f"{row['player']}: {format_shot_type(row['shot_type'])}" for row in rows]
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "x": [row[column] for row in rows],
        "y": [format_shot_type(row["shot_type"]) for row in rows],
        "marker": {"color": color},
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "textfont": {"size": 12, "color": MUTED_COLOR},
        "hoverinfo": "text",
        "customdata": [
            {"filters": filters | {shot_filter: shot}} if row["shot_type"] else {}
            for row, shot in zip(rows, shots, strict=True)
        ],
    }
