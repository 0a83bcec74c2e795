"""Match simulation: shuttle flights, shots and the score.

Coordinates are meters from the floor under the center of the net.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from courtside.analysis.court.geometry import DOUBLES_HALF_WIDTH_M, HALF_LENGTH_M, SINGLES_HALF_WIDTH_M
from courtside_core.shot_labels import SERVES

from .strokes import FINISHING_SHOTS, PROBE_TIME_S, STROKES, format_caption

NET_TOP_M = 1.55
NET_BOTTOM_M = 0.79

NET_POSTS = {
    "left_base": (-DOUBLES_HALF_WIDTH_M, 0, 0),
    "right_base": (DOUBLES_HALF_WIDTH_M, 0, 0),
    "left_top": (-DOUBLES_HALF_WIDTH_M, 0, NET_TOP_M),
    "right_top": (DOUBLES_HALF_WIDTH_M, 0, NET_TOP_M),
}

# A 180-degree rotation converts the near player's view of the court, facing +y, to the far player's.
VIEW_SIGNS = {"top": np.array([-1, -1, 1]), "bottom": np.array([1, 1, 1])}
OPPOSITE_SIDE = {"top": "bottom", "bottom": "top"}

# Linear drag has a closed-form solution, so a flight can end exactly at the next contact point.
_DRAG_TIME_CONSTANT_S = 0.5
_TERMINAL_SPEED = 9.81 * _DRAG_TIME_CONSTANT_S
PLAYER_IDS = ("player1", "player2")
_MIN_SHOTS, _MAX_SHOTS = 6, 16
_MIN_FLIGHT_S, _MAX_FLIGHT_S = 0.45, 2.0
_BEFORE_SERVE_S = 0.4
_PAUSE_S = 1.0


@dataclass(frozen=True)
class ShuttleFlight:
    """The trajectory under gravity and drag from `start` that passes through `end` after `duration_s`."""

    start: np.ndarray
    end: np.ndarray
    duration_s: float

    def compute_positions(self, seconds: np.ndarray) -> np.ndarray:
        """Return the positions (n, 3) at `seconds` (n,) after the hit, extrapolating beyond `end`."""
        progress = np.expm1(-seconds / _DRAG_TIME_CONSTANT_S) / np.expm1(
            -self.duration_s / _DRAG_TIME_CONSTANT_S
        )
        points = self.start + progress[:, None] * (self.end - self.start)
        points[:, 2] += _TERMINAL_SPEED * (progress * self.duration_s - seconds)
        return points


def _is_inside_court(point: np.ndarray) -> bool:
    """Return whether the landing `point` is inside the singles court."""
    return bool(abs(point[0]) <= SINGLES_HALF_WIDTH_M and abs(point[1]) <= HALF_LENGTH_M)


@dataclass(frozen=True)
class RenderedShot:
    frame: int
    side: str
    shot_type: str
    flight: ShuttleFlight

    @property
    def caption(self) -> str:
        return format_caption(self.shot_type, self.flight.start[0], self.flight.end[0])


@dataclass(frozen=True)
class RenderedRally:
    """One rally. At frame `start` both players are ready; at frame `end` the shuttle lands."""

    game: int
    number: int
    start: int
    end: int
    shots: list[RenderedShot]
    players: dict[str, str]  # Keyed by side.
    winner: str
    score_after: dict[str, int]

    @property
    def ends_game(self) -> bool:
        lower_score, higher_score = sorted(self.score_after.values())
        return higher_score == 30 or (higher_score >= 21 and higher_score - lower_score >= 2)


@dataclass(frozen=True)
class RenderedMatch:
    rallies: list[RenderedRally]
    fps: int

    @property
    def num_frames(self) -> int:
        return self.rallies[-1].end + round(_PAUSE_S * self.fps)

    @property
    def games_won(self) -> dict[str, int]:
        return {
            name: sum(rally.ends_game and rally.winner == name for rally in self.rallies)
            for name in PLAYER_IDS
        }

    @property
    def winner(self) -> str | None:
        return next((name for name, game_count in self.games_won.items() if game_count == 2), None)


def simulate_match(rng: np.random.Generator, max_rallies: int, fps: int) -> RenderedMatch:
    """Simulate `max_rallies` rallies of a best-of-three match to 21, or fewer if the match ends."""
    match = RenderedMatch([], fps)
    type_counts: Counter[str] = Counter()
    game, score, server = 1, dict.fromkeys(PLAYER_IDS, 0), PLAYER_IDS[rng.integers(2)]
    while len(match.rallies) < max_rallies and not match.winner:
        top, bottom = PLAYER_IDS if _is_first_player_on_top(game, score) else PLAYER_IDS[::-1]
        players = {"top": top, "bottom": bottom}
        start = match.num_frames if match.rallies else 0
        shots = _simulate_shots(
            rng, type_counts, "top" if server == top else "bottom", score[server], start, fps
        )
        end, landing = _find_landing(shots[-1], fps)
        server = players[shots[-1].side if _is_inside_court(landing) else OPPOSITE_SIDE[shots[-1].side]]
        rally_number, score = sum(score.values()), {**score, server: score[server] + 1}
        match.rallies.append(RenderedRally(game, rally_number, start, end, shots, players, server, score))
        if match.rallies[-1].ends_game:
            game, score = game + 1, dict.fromkeys(PLAYER_IDS, 0)
    return match


def _is_first_player_on_top(game: int, score: dict[str, int]) -> bool:
    """Return whether player 1 is at the far end. Ends change after each game, and at 11 in the third."""
    return game == 1 or (game == 3 and max(score.values()) < 11)


def _simulate_shots(
    rng: np.random.Generator, type_counts: Counter[str], side: str, server_points: int, start: int, fps: int
) -> list[RenderedShot]:
    shot_types = _sample_shot_types(rng, type_counts)
    shot_count = len(shot_types) - 1
    # A serve is diagonal, from the right service court on an even score.
    service_court = -1 if server_points % 2 else 1
    lateral_offsets_m = [*(service_court * rng.uniform(0.6, 1.0, 2))]
    lateral_offsets_m += [*(rng.choice((-1, 1), shot_count - 1) * rng.uniform(0.6, 1.5, shot_count - 1))]
    sides = [OPPOSITE_SIDE[side] if index % 2 else side for index in range(shot_count + 1)]
    contacts = [
        _sample_contact_point(rng, *arguments)
        for arguments in zip(shot_types, sides, lateral_offsets_m, strict=True)
    ]

    shots, frame_index = [], start + round(_BEFORE_SERVE_S * fps)
    for index, shot_type in enumerate(shot_types[:-1]):
        flight = _fit_flight(contacts[index], contacts[index + 1], STROKES[shot_type].probe_height_m, fps)
        shots.append(RenderedShot(frame_index, sides[index], shot_type, flight))
        frame_index += round(flight.duration_s * fps)
    return shots


def _sample_shot_types(rng: np.random.Generator, type_counts: Counter[str]) -> list[str]:
    """Return a rally's shot types, plus one unplayed reply that defines the last shot's target."""
    shot_types = [_sample_rare_type(rng, SERVES, type_counts)]
    for shot_count in range(1, _MAX_SHOTS + 1):
        last_type = shot_types[-1]
        type_counts[last_type] += 1
        shot_types.append(_sample_rare_type(rng, STROKES[last_type].replies, type_counts))
        if shot_count >= _MIN_SHOTS and rng.random() < (0.6 if last_type in FINISHING_SHOTS else 0.05):
            break
    return shot_types


def _fit_flight(start: np.ndarray, end: np.ndarray, probe_height_m: float, fps: int) -> ShuttleFlight:
    """Return the flight from `start` to `end` whose height at `PROBE_TIME_S` is closest to `probe_height_m`.

    Its duration is an integer number of frames at `fps`.
    """
    frame_counts = range(math.ceil(_MIN_FLIGHT_S * fps), round(_MAX_FLIGHT_S * fps))
    flights = [ShuttleFlight(start, end, frame_count / fps) for frame_count in frame_counts]
    return min(
        flights,
        key=lambda flight: abs(flight.compute_positions(np.array([PROBE_TIME_S]))[0, 2] - probe_height_m),
    )


def _sample_rare_type(rng: np.random.Generator, choices: tuple[str, ...], type_counts: Counter[str]) -> str:
    """Sample from `choices`, favoring types with low `type_counts` to balance the classes."""
    return min(choices, key=lambda name: type_counts[name] + rng.uniform(0, 3))


def _sample_contact_point(
    rng: np.random.Generator, shot_type: str, side: str, lateral_offset_m: float
) -> np.ndarray:
    stroke = STROKES[shot_type]
    depth_m, height_m = stroke.depth_m + rng.uniform(-0.1, 0.1), stroke.height_m + rng.uniform(-0.04, 0.04)
    return np.array([lateral_offset_m, -depth_m, height_m]) * VIEW_SIGNS[side]


def _find_landing(shot: RenderedShot, fps: int) -> tuple[int, np.ndarray]:
    """Return the frame index and the position at which `shot` reaches the floor."""
    trajectory = shot.flight.compute_positions(np.arange(5 * fps) / fps)
    frame_offset = int(np.argmax(trajectory[:, 2] <= 0))
    return shot.frame + frame_offset, trajectory[frame_offset]
