"""Segmentation of a period's plays into scenes, each from a restart to a whistle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.text.roster import RosterEntry

from . import shots, stoppages
from .court import HOOP_X_M
from .scene_builder import SceneBuilder
from .script import TEAM_SIZE, SceneScript, get_matchup, get_team

_SIMULTANEITY_TOLERANCE_S = 1.0
_STOPPAGE_KINDS = ("foul", "turnover", "violation")


@dataclass
class BasketballScene:
    """A script, the roster entries of its ten players, and its logged `plays` with their scene times."""

    script: SceneScript
    players: list[RosterEntry]
    plays: list[tuple[LoggedPlay, float]] = field(default_factory=list)


def get_team_names(log: GameLog) -> tuple[str, str]:
    return log.home or "HOME", log.away or "AWAY"


def build_scenes(
    log: GameLog, period: int, clock_range_s: tuple[float, float], rng: np.random.Generator
) -> Iterator[BasketballScene]:
    """Yield the scenes of `period`, during which the game clock runs down through `clock_range_s`."""
    clock_s, end_s = clock_range_s
    plays = [logged_play for logged_play in log.plays if logged_play.period == period]
    # Logs truncate the clock to whole seconds above one minute, so sample the fractional part.
    exact_clocks_s = {
        logged_play.clock_s: logged_play.clock_s
        + rng.uniform(0.05, 0.95 if logged_play.clock_s >= 60 else 0.09)
        for logged_play in plays
    }
    hoop = complex(HOOP_X_M * rng.choice((-1, 1)))
    groups = _group_plays(log, plays)
    for group, next_group in zip(groups, [*groups[1:], []], strict=True):
        builder = SceneBuilder((hoop, -hoop), clock_s, rng)
        scene = BasketballScene(builder.script, _sample_lineup(log, group, rng))
        scripter = _PlayScripter(log, builder, scene)
        for index, logged_play in enumerate(group):
            upcoming_plays = [*group[index + 1 : index + 3], *next_group[:1]]
            play_clock_s = min(exact_clocks_s[logged_play.clock_s], builder.clock_s)
            scene.plays.append((logged_play, scripter.script_play(logged_play, play_clock_s, upcoming_plays)))
        # If the next scene starts later in the period, play continues until an unlogged stoppage before it.
        stop_s = end_s
        if next_group:
            lead_s = {"jump_ball": 1.5, "free_throw": 0.0}.get(next_group[0].play.kind, 6.0)
            stop_s = exact_clocks_s[next_group[0].clock_s] + lead_s
        if builder.ball_state not in ("dead", "line"):
            scripter.run_out_clock(min(stop_s, builder.clock_s))
        clock_s = builder.clock_s
        if builder.script.ball:
            builder.script.length_s = builder.now_s + builder.sample_uniform(3.05, 3.8)
            yield scene


def _stops_play(logged_play: LoggedPlay) -> bool:
    return logged_play.play.kind in _STOPPAGE_KINDS or (
        logged_play.play.kind == "rebound" and logged_play.play.player is None
    )


def _group_plays(log: GameLog, plays: Sequence[LoggedPlay]) -> list[list[LoggedPlay]]:
    """Group `plays` by scene. An empty group only runs the clock down to the next play."""
    groups: list[list[LoggedPlay]] = [[]]
    is_stopped = True
    for logged_play in plays:
        play_type, last_play = logged_play.play.kind, groups[-1][-1] if groups[-1] else None
        is_simultaneous = last_play is not None and last_play.clock_s == logged_play.clock_s
        continues_free_throws = is_simultaneous and all(
            other_play.play.kind in ("free_throw", "rebound") for other_play in groups[-1]
        )
        is_restart = (
            play_type != "free_throw"
            and last_play
            and is_stopped
            and not (is_simultaneous and _stops_play(logged_play))
        )
        if play_type == "jump_ball" or (play_type == "free_throw" and not continues_free_throws):
            has_clock_gap = (
                last_play is not None and is_stopped and last_play.clock_s - logged_play.clock_s > 3
            )
            groups += [[], []] if has_clock_gap else [[]]
        elif is_restart or any(
            len(names) > TEAM_SIZE for names in _get_required_players(log, [*groups[-1], logged_play])
        ):
            groups.append([])
        groups[-1].append(logged_play)
        is_stopped = _stops_play(logged_play)
    return [*groups, []] if is_stopped and plays else groups


def _get_team_index(
    log: GameLog, logged_play: LoggedPlay, name: str | None, *, opposing: bool = False
) -> int:
    """Return 0 if `name` is on the home team in the play `logged_play`, else 1."""
    if logged_play.play.kind == "jump_ball" or logged_play.team is None:
        team = next((entry.team for entry in log.roster.entries if entry.name == name), None)
        if team is not None:
            return int(team != log.home)
    return int(logged_play.team != log.home) ^ opposing


def _get_required_players(
    log: GameLog, plays: Sequence[LoggedPlay]
) -> tuple[dict[str, None], dict[str, None]]:
    names: tuple[dict[str, None], dict[str, None]] = ({}, {})
    for logged_play in plays:
        play = logged_play.play
        for name, opposing in ((play.player, False), (play.teammate, False), (play.opponent, True)):
            if name is not None:
                names[_get_team_index(log, logged_play, name, opposing=opposing)][name] = None
    return names


def _sample_lineup(log: GameLog, plays: Sequence[LoggedPlay], rng: np.random.Generator) -> list[RosterEntry]:
    players = []
    for team, required_names in zip(get_team_names(log), _get_required_players(log, plays), strict=True):
        entries_by_name = {entry.name: entry for entry in log.roster.entries if entry.team == team}
        substitutes = [
            *map(str, rng.permutation(list(entries_by_name))),
            *(f"{team} {index}" for index in range(TEAM_SIZE)),
        ]
        names = list(dict.fromkeys([*required_names, *substitutes]))[:TEAM_SIZE]
        players += [
            entries_by_name.get(name, RosterEntry(str(name), team)) for name in rng.permutation(names)
        ]
    return players


class _PlayScripter:
    """Scripts each logged play, and samples the details that the log omits."""

    def __init__(self, log: GameLog, builder: SceneBuilder, scene: BasketballScene) -> None:
        self.log, self.builder, self.scene = log, builder, scene

    def script_play(
        self, logged_play: LoggedPlay, clock_s: float, upcoming_plays: Sequence[LoggedPlay]
    ) -> float:
        """Script `logged_play` at the game clock `clock_s`, and return its scene time."""
        builder, play = self.builder, logged_play.play
        actor, action = self._get_actor(logged_play, play.player), play.action or ""
        simultaneous_play = (
            upcoming_plays[0]
            if upcoming_plays and logged_play.clock_s - upcoming_plays[0].clock_s <= _SIMULTANEITY_TOLERANCE_S
            else None
        )
        if play.kind == "free_throw":
            has_more_free_throws = any(
                other_play.play.kind == "free_throw" and other_play.clock_s == logged_play.clock_s
                for other_play in upcoming_plays
            )
            return shots.script_free_throw(builder, actor, bool(play.made), not has_more_free_throws)
        if builder.ball_state in ("dead", "line"):
            return builder.now_s
        if play.kind == "shot":
            is_fouled = (
                play.made
                and simultaneous_play
                and simultaneous_play.play.kind == "foul"
                and simultaneous_play.team != logged_play.team
            )
            return shots.script_shot(
                builder,
                clock_s,
                actor,
                action,
                points=play.points,
                made=bool(play.made),
                passer=self._get_actor(logged_play, play.teammate, excluded=actor) if play.assisted else None,
                blocker=self._get_actor(logged_play, play.opponent, opposing=True) if play.blocked else None,
                fouler=self._get_actor(simultaneous_play, simultaneous_play.play.player)
                if simultaneous_play and is_fouled
                else None,
            )
        if play.kind == "rebound":
            return self._script_rebound(logged_play, clock_s, actor, upcoming_plays)
        if play.kind == "steal":
            ball_loser = self._get_actor(logged_play, play.opponent, opposing=True)
            return stoppages.script_steal(builder, clock_s, actor, ball_loser, action)
        if play.kind == "jump_ball":
            second_jumper = self._get_actor(logged_play, play.opponent, opposing=True, excluded=actor)
            return stoppages.script_jump_ball(
                builder, clock_s, actor, second_jumper, self._get_actor(logged_play, play.teammate)
            )
        return self._script_stoppage(logged_play, clock_s, actor, simultaneous_play)

    def _script_stoppage(
        self, logged_play: LoggedPlay, clock_s: float, actor: int, simultaneous_play: LoggedPlay | None
    ) -> float:
        """Script a turnover, foul or violation, and return its scene time."""
        builder, play, action = self.builder, logged_play.play, logged_play.play.action or ""
        if builder.ball_state == "net" and builder.clock_s - clock_s < 2 * _SIMULTANEITY_TOLERANCE_S:
            builder.run_clock(clock_s, builder.now_s)
            builder.now_s = builder.get_scene_time_s(clock_s)
            stoppages.script_stoppage_after_shot(builder)
            return builder.now_s
        if play.kind == "turnover":
            return stoppages.script_turnover(builder, clock_s, actor, action)
        if play.kind == "foul":
            has_free_throws = (
                simultaneous_play is not None
                and simultaneous_play.play.kind == "free_throw"
                and simultaneous_play.team != logged_play.team
            )
            fouled_player = (
                self._get_actor(simultaneous_play, simultaneous_play.play.player)
                if simultaneous_play and has_free_throws
                else get_matchup(actor)
            )
            return stoppages.script_foul(builder, clock_s, actor, fouled_player, action)
        if "kick" in action:
            return stoppages.script_kicked_ball(builder, clock_s, actor)
        builder.secure_possession(
            builder.team if builder.ball_state == "held" else 1 - get_team(actor), clock_s
        )
        return stoppages.script_off_ball_stoppage(builder, clock_s)

    def run_out_clock(self, clock_s: float) -> None:
        """Continue play until the game clock reaches `clock_s`."""
        builder = self.builder
        if builder.clock_s - clock_s > 3:
            builder.secure_possession(
                1 - builder.team if builder.ball_state == "net" else builder.team, clock_s
            )
        elif builder.ball_state == "out":
            return
        if builder.ball_state == "held":
            stoppages.script_off_ball_stoppage(builder, clock_s)
        else:
            stoppages.script_stoppage_after_shot(builder)
            builder.run_clock(clock_s, builder.now_s)

    def _script_rebound(
        self, logged_play: LoggedPlay, clock_s: float, actor: int, upcoming_plays: Sequence[LoggedPlay]
    ) -> float:
        builder, next_play = self.builder, upcoming_plays[0] if upcoming_plays else None
        if builder.ball_state != "rim":
            team = get_team(actor) if "offensive" in (logged_play.play.action or "") else 1 - get_team(actor)
            shots.script_shot(
                builder,
                min(clock_s + 1.5, builder.clock_s),
                builder.sample_player(team),
                "jump shot",
            )
        if logged_play.play.player is not None:
            words = (next_play.play.action or "").split() if next_play else []
            return shots.script_rebound(builder, clock_s, actor, at_rim="tip" in words or "putback" in words)
        if next_play and next_play.play.kind == "foul" and next_play.clock_s == logged_play.clock_s:
            fouler = self._get_actor(next_play, next_play.play.player)
            return stoppages.script_foul(builder, clock_s, fouler, get_matchup(fouler), "loose ball")
        return stoppages.script_team_rebound(builder, clock_s)

    def _get_actor(
        self,
        logged_play: LoggedPlay,
        name: str | None,
        *,
        opposing: bool = False,
        excluded: int | None = None,
    ) -> int:
        """Return the actor index of `name`, or a random player of that team if `name` is not in the scene."""
        team_index = _get_team_index(self.log, logged_play, name, opposing=opposing)
        for actor, entry in enumerate(self.scene.players):
            if entry.name == name and get_team(actor) == team_index and actor != excluded:
                return actor
        return self.builder.sample_player(team_index, excluded)
