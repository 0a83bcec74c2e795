"""The court map figure: shot origins and destinations, with each player's own end at the bottom."""

from itertools import cycle, product

from courtside.analysis.court.geometry import (
    DOUBLES_HALF_WIDTH_M,
    HALF_LENGTH_M,
    SINGLES_HALF_WIDTH_M,
    list_court_lines,
)
from courtside.analysis.match import PLAYERS, Match, format_shot_type
from courtside.analysis.tactics.config import Tactics

from .plotly_json import (
    TEXT_COLOR,
    Json,
    build_axis,
    build_figure,
    build_panel_titles,
    escape_text,
    format_label,
    get_panel_axes,
)
from .tables import TableRows

_CATEGORY_COLORS = ("#c1272d", "#2aa7d6", "#5b3f8c", "#e69f00", "#009e73", "#cc79a7")
_ENDING_MARKERS = {"won": ("Winning shot", "star", 12), "lost": ("Losing shot", "x", 9)}
_AXIS_LIMITS_M = (3.8, 8.0)


def has_landings(rows: TableRows) -> bool:
    """Return whether `rows` have landing points. Otherwise a shot's destination is the reply position."""
    return any(row["ending"] and row["to_x_m"] is not None for row in rows)


def build_court_map_chart(match: Match, rows: TableRows, tactics: Tactics) -> Json:
    colors = dict(zip(tactics.categories, cycle(_CATEGORY_COLORS))) | {None: "#8795a3"}
    traces: list[Json] = []
    for player, (category, color) in product(PLAYERS, colors.items()):
        player_rows = [
            row for row in rows if (row["player"], row["category"]) == (match.names[player], category)
        ]
        marker = {"color": color, "size": 6, "opacity": 0.5 if len(rows) > 100 else 0.9}
        traces.append(
            _build_scatter_trace(
                player_rows, ("from", "to"), format_label((category or "other").capitalize()), marker
            )
            | get_panel_axes(player)
        )
    end = "to" if has_landings(rows) else "from"
    for player, (ending, (name, symbol, size)) in product(PLAYERS, _ENDING_MARKERS.items()):
        player_rows = [row for row in rows if (row["player"], row["ending"]) == (match.names[player], ending)]
        marker = {"color": "#f0c419" if ending == "won" else TEXT_COLOR, "symbol": symbol, "size": size}
        marker["line"] = {"color": TEXT_COLOR if ending == "won" else "white", "width": 0.8}
        traces.append(_build_scatter_trace(player_rows, (end,), name, marker) | get_panel_axes(player))
    traces = [trace for trace in traces if trace["x"]]
    for trace in traces:
        trace["showlegend"] = trace is next(other for other in traces if other["name"] == trace["name"])

    x_settings = {
        "range": [-_AXIS_LIMITS_M[0], _AXIS_LIMITS_M[0]],
        "showgrid": False,
        "zeroline": False,
        "constrain": "domain",
    }
    y_settings = x_settings | {"range": [-_AXIS_LIMITS_M[1], _AXIS_LIMITS_M[1]]}
    x_settings |= {"dtick": 2, "ticksuffix": " m"}
    return build_figure(
        traces,
        620,
        xaxis=build_axis(domain=[0, 0.5], **x_settings),
        xaxis2=build_axis(domain=[0.5, 1], anchor="y2", **x_settings),
        yaxis=build_axis(
            scaleanchor="x",
            tickvals=[-6, -3, 0, 3, 6],
            ticktext=["6 m", "3 m", "net", "3 m", "6 m"],
            **y_settings,
        ),
        yaxis2=build_axis(scaleanchor="x2", anchor="x2", showticklabels=False, **y_settings),
        shapes=[
            shape | dict(zip(("xref", "yref"), get_panel_axes(player).values(), strict=True))
            for player in PLAYERS
            for shape in _build_court_shapes()
        ],
        annotations=build_panel_titles(match, 0.5, "center"),
    )


def _build_scatter_trace(rows: TableRows, ends: tuple[str, ...], name: str, marker: Json) -> Json:
    points = [(row, end) for row in rows for end in ends if row[f"{end}_x_m"] is not None]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "legendgroup": name,
        "x": [row[f"{end}_x_m"] for row, end in points],
        "y": [row[f"{end}_y_m"] for row, end in points],
        "marker": marker,
        "hovertext": [
            escape_text(f"Rally {row['rally']}: {format_shot_type(row['shot_type'])} {end} here")
            for row, end in points
        ],
        "hoverinfo": "text",
        "customdata": [{"play": row["rally"], "at": row["time_s"]} for row, _ in points],
    }


def _build_court_shapes() -> list[Json]:
    def build_shape(shape_type: str, box: tuple[float, ...], color: str, width: int) -> Json:
        corners = dict(zip(("x0", "x1", "y0", "y1"), box, strict=True))
        return {"type": shape_type, **corners, "layer": "below", "line": {"color": color, "width": width}}

    singles = (-SINGLES_HALF_WIDTH_M, SINGLES_HALF_WIDTH_M, -HALF_LENGTH_M, HALF_LENGTH_M)
    return [
        build_shape("rect", singles, "white", 0) | {"fillcolor": "#eef5ef"},
        *(build_shape("line", line, "#93ab9b", 1) for line in list_court_lines()),
        build_shape("line", (-DOUBLES_HALF_WIDTH_M, DOUBLES_HALF_WIDTH_M, 0, 0), TEXT_COLOR, 2),
    ]
