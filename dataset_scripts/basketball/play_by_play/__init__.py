"""Reading of NBA, ESPN and Basketball-Reference play-by-play logs, from JSON or tables.

`log_reader` runs the stages in order: `layouts`, `rows`, `descriptions`, `scoring`, `teams`, `participants`
with `players`, and `plays`. `chains` groups the resulting plays into events.
"""

from .log_reader import read_game_log, read_game_logs

__all__ = ["read_game_log", "read_game_logs"]
