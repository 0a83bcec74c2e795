"""The broadcast of a period: its scenes, breaks and replays, with a scoreboard overlay."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw

from courtside.rendering.title_cards import draw_title_cards
from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay

from .arena import ArenaBackground
from .drawing import BasketballFrame, CameraMotionConfig, draw_scene, is_ball_visible
from .league import (
    REFEREE_UNIFORM,
    PlayerAppearance,
    TeamUniform,
    get_appearance,
    get_team_color,
    get_uniform,
)
from .motion import SceneMotion, animate_script
from .scenes import BasketballScene, build_scenes, get_team_names
from .scoreboard import ScoreboardRenderer, ScoreboardState
from .script import ACTOR_COUNT, PLAYER_COUNT, get_team

_REPLAY_SPEED = 0.8
_WIPE_S = 0.45
_BREAK_FRAMES_PER_S = 6
_SCORE_DELAY_S = 0.8
_SHOT_CLOCK_S = 24


@dataclass(frozen=True)
class BroadcastSegment:
    """A video segment: a break if `scene` is None, and a replay if `replay_from_s` is set."""

    start_s: float
    length_s: float
    seed: int
    scene: BasketballScene | None = None
    replay_from_s: float | None = None
    has_scoreboard: bool = True

    @property
    def end_s(self) -> float:
        return self.start_s + self.length_s


def plan_segments(
    log: GameLog, period: int, clock_range_s: tuple[float, float], rng: np.random.Generator
) -> list[BroadcastSegment]:
    """Return the live scenes of `period`, with randomly inserted replays and breaks."""
    segments: list[BroadcastSegment] = []

    def add_segment(
        length_s: float, seed: int, scene: BasketballScene | None = None, from_s: float | None = None
    ) -> None:
        start_s = segments[-1].end_s if segments else 0.0
        has_scoreboard = scene is not None and (from_s is None or rng.random() < 0.4)
        segments.append(BroadcastSegment(start_s, length_s, seed, scene, from_s, has_scoreboard))

    scenes = list(build_scenes(log, period, clock_range_s, rng))
    for scene in scenes:
        seed = int(rng.integers(2**32))
        add_segment(scene.script.length_s, seed, scene)
        if scene is scenes[-1]:
            break
        highlight_times_s = [
            play_time_s
            for logged_play, play_time_s in scene.plays
            if logged_play.play.made or logged_play.play.kind == "foul"
        ]
        if highlight_times_s and rng.random() < 0.3:
            add_segment(rng.uniform(4.2, 5), seed, scene, max(rng.choice(highlight_times_s) - 2.4, 0))
        elif rng.random() < 0.2:
            add_segment(rng.uniform(2, 4), seed)
    return segments


def get_play_times(segments: list[BroadcastSegment]) -> list[tuple[LoggedPlay, float]]:
    """Return each play with the video timestamp, in seconds, at which it is shown live."""
    return [
        (logged_play, round(segment.start_s + play_time_s, 3))
        for segment in segments
        if segment.scene and segment.replay_from_s is None
        for logged_play, play_time_s in segment.scene.plays
    ]


class BroadcastRenderer:
    """Renders one game with a fixed arena, uniforms, cameras and scoreboard. `size` is (width, height)."""

    def __init__(
        self, log: GameLog, size: tuple[int, int], score_bug: bool, rng: np.random.Generator
    ) -> None:
        self._size, self._teams = size, get_team_names(log)
        is_home_light = rng.random() < 0.7
        self._uniforms = (
            get_uniform(self._teams[0], light=is_home_light),
            get_uniform(self._teams[1], light=not is_home_light),
        )
        self._referees = [
            replace(
                get_appearance(f"referee {number}", ""), size=1.0, headband=None, shoes=REFEREE_UNIFORM.trim
            )
            for number in rng.integers(1000, size=ACTOR_COUNT - PLAYER_COUNT)
        ]
        self._arena_seed = int(rng.integers(2**32))
        self._main_arena = self._create_arena(
            (rng.uniform(-1, 1), rng.uniform(-30, -24), rng.uniform(9, 11.5))
        )
        view_m = rng.uniform(16.5, 19)
        self._framing = CameraMotionConfig(
            view_m, 16.6 - view_m / 2, rng.uniform(0.05, 0.35), rng.uniform(-0.45, -0.1)
        )
        scoreboard = ScoreboardRenderer(self._teams, size, rng)
        self._scoreboard = scoreboard if score_bug else None

    def render_frames(
        self, segments: list[BroadcastSegment], period: int, score: tuple[int, int], fps: int
    ) -> Iterator[tuple[BasketballFrame, ScoreboardState | None]]:
        """Yield each frame of a period that starts at `score`, with its scoreboard state (None if hidden)."""
        for segment in segments:
            first_frame, end_frame = (math.ceil(time_s * fps) for time_s in (segment.start_s, segment.end_s))
            times_s = np.arange(first_frame, end_frame) / fps - segment.start_s
            if segment.scene is None:
                yield from ((frame, None) for frame in self._render_break(segment, times_s))
                continue
            if segment.replay_from_s is None:
                actor_styles = self._get_actor_styles(segment.scene)
                sizes = np.array([appearance.size for appearance, _ in actor_styles])
                motion = animate_script(segment.scene.script, sizes, np.random.default_rng(segment.seed))
                initial_score = score
                for logged_play, _ in segment.scene.plays:
                    score = logged_play.home_score, logged_play.away_score
            yield from self._render_scene(
                segment,
                segment.scene,
                motion,
                actor_styles,
                times_s,
                ScoreboardState(period, 0, 0, *initial_score),
            )

    def _render_scene(
        self,
        segment: BroadcastSegment,
        scene: BasketballScene,
        motion: SceneMotion,
        actor_styles: list[tuple[PlayerAppearance, TeamUniform]],
        times_s: np.ndarray,
        initial_state: ScoreboardState,
    ) -> Iterator[tuple[BasketballFrame, ScoreboardState | None]]:
        arena, framing, scene_times_s = self._main_arena, self._framing, times_s
        if segment.replay_from_s is not None:
            arena, framing = self._replay_arena, CameraMotionConfig(12.5, 11.5, 0.0, 0.3)
            scene_times_s = segment.replay_from_s + _REPLAY_SPEED * times_s
        frames = draw_scene(motion, actor_styles, arena, framing, self._size, scene_times_s)
        for frame, state, time_s in zip(
            frames, _iter_scoreboard_states(scene, scene_times_s, initial_state), times_s, strict=True
        ):
            edge_s = min(time_s, segment.length_s - time_s)
            is_wiping = segment.replay_from_s is not None and edge_s < _WIPE_S
            if is_wiping:
                self._draw_wipe(frame.image, 1 - edge_s / _WIPE_S)
                frame = BasketballFrame(frame.image)
            if self._scoreboard is None or is_wiping or not segment.has_scoreboard:
                yield frame, None
                continue
            self._scoreboard.draw_state(frame.image, state)
            if frame.ball and not is_ball_visible(frame.image, frame.ball, self._size[0] / 130):
                frame = frame._replace(ball=None)
            yield frame, state

    @cached_property
    def _replay_arena(self) -> ArenaBackground:
        return self._create_arena((0.0, -23.0, 5.0))

    def _create_arena(self, position: tuple[float, float, float]) -> ArenaBackground:
        return ArenaBackground(
            position, self._size[0], get_team_color(self._teams[0], 0.55), self._arena_seed
        )

    def _get_actor_styles(self, scene: BasketballScene) -> list[tuple[PlayerAppearance, TeamUniform]]:
        players = [
            (get_appearance(entry.name, entry.number), self._uniforms[get_team(actor)])
            for actor, entry in enumerate(scene.players)
        ]
        return players + [(appearance, REFEREE_UNIFORM) for appearance in self._referees]

    def _render_break(self, segment: BroadcastSegment, times_s: np.ndarray) -> Iterator[BasketballFrame]:
        card_count = math.ceil(segment.length_s * _BREAK_FRAMES_PER_S) + 1
        repeat_counts = np.bincount((times_s * _BREAK_FRAMES_PER_S).astype(int), minlength=card_count)
        cards = draw_title_cards(card_count, self._size[::-1], np.random.default_rng(segment.seed))
        for card, repeat_count in zip(cards, repeat_counts, strict=True):
            yield from [BasketballFrame(Image.fromarray(card))] * repeat_count

    def _draw_wipe(self, image: Image.Image, coverage: float) -> None:
        width, height = self._size
        draw, edge = ImageDraw.Draw(image), coverage * 1.3 * width
        for shift, color in ((0.06 * width, (245, 245, 245)), (0, get_team_color(self._teams[0]))):
            corners = [(-width, 0), (edge + shift, 0), (edge + shift - 0.3 * width, height), (-width, height)]
            draw.polygon(corners, color)


def _iter_scoreboard_states(
    scene: BasketballScene, times_s: np.ndarray, initial_state: ScoreboardState
) -> Iterator[ScoreboardState]:
    key_times_s, key_clocks_s = zip(*scene.script.clock, strict=True)
    resets_s = [start_s for start_s, _ in scene.script.possessions]
    resets_s = sorted(
        [
            0.0,
            *resets_s,
            *(play_time_s for logged_play, play_time_s in scene.plays if logged_play.play.kind == "rebound"),
        ]
    )
    last_reset_s = np.array(resets_s)[np.searchsorted(resets_s, times_s, "right") - 1]
    clocks_s = np.interp(times_s, key_times_s, key_clocks_s)
    elapsed_s = np.interp(last_reset_s, key_times_s, key_clocks_s) - clocks_s
    scores = [
        initial_state[3:],
        *((logged_play.home_score, logged_play.away_score) for logged_play, _ in scene.plays),
    ]
    play_counts = np.searchsorted([play_time_s + _SCORE_DELAY_S for _, play_time_s in scene.plays], times_s)
    for clock_s, shot_clock_s, play_count in zip(
        clocks_s, _SHOT_CLOCK_S - elapsed_s % _SHOT_CLOCK_S, play_counts, strict=True
    ):
        yield ScoreboardState(initial_state.period, float(clock_s), float(shot_clock_s), *scores[play_count])
