"""Builders of Plotly figure JSON. Plotly's Python classes are not used because they are slow to import."""

import html
from typing import Any

from courtside.analysis.match import PLAYERS, Match

Json = dict[str, Any]

# From the Okabe-Ito palette, which is distinguishable with color vision deficiency.
PLAYER_COLORS = ("#0072b2", "#d55e00")
TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1c2733", "#5d6b79", "#e7ebef"
_MAX_LABEL_LENGTH = 32


def escape_text(text: str) -> str:
    """Escape `text` for Plotly, which interprets some HTML in labels."""
    return html.escape(text, quote=False)


def format_label(text: str) -> str:
    """Truncate `text` to fit a legend, and escape it."""
    return escape_text(
        text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}\N{HORIZONTAL ELLIPSIS}"
    )


def build_axis(title: str = "", /, **settings: Any) -> Json:
    return {
        "title": {"text": title, "font": {"size": 12, "color": MUTED_COLOR}, "standoff": 8},
        "gridcolor": GRID_COLOR,
        "zerolinecolor": "#9aa6b2",
        "automargin": True,
        "fixedrange": True,
        "ticklabelstandoff": 4,
    } | settings


def build_annotation(
    text: str, x: float, y: float, xref: str, yref: str, color: str = MUTED_COLOR, **settings: Any
) -> Json:
    """Return an annotation of `text`, which must already be escaped."""
    position = {"x": x, "y": y, "xref": xref, "yref": yref}
    return {"text": text, **position, "showarrow": False, "font": {"color": color, "size": 13}} | settings


def get_panel_axes(player: int) -> Json:
    """Return the trace axes for `player` in a figure with one panel per player."""
    return {"xaxis": ("x", "x2")[player], "yaxis": ("y", "y2")[player]}


def build_panel_titles(match: Match, x: float, anchor: str) -> list[Json]:
    return [
        build_annotation(
            f"<b>{format_label(match.names[player])}</b>",
            x,
            1,
            f"{get_panel_axes(player)['xaxis']} domain",
            f"{get_panel_axes(player)['yaxis']} domain",
            PLAYER_COLORS[player],
            xanchor=anchor,
            yanchor="bottom",
        )
        for player in PLAYERS
    ]


def build_figure(traces: list[Json], height: int, **layout: Any) -> Json:
    default_layout = {
        "height": height,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": TEXT_COLOR},
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "legend": {
            "orientation": "h",
            "itemsizing": "constant",
            "x": 0.5,
            "xanchor": "center",
            "y": 0,
            "yref": "container",
            "yanchor": "bottom",
        },
    }
    return {"data": traces, "layout": default_layout | layout}
