"""Serialization of a game log as the NBA's liveData, and of its roster as BoxScoreTraditionalV3."""

from collections.abc import Iterator
from typing import Any

from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.actions import shot_attributes
from modeling_nbastream.facts import Play

from .league import get_appearance
from .scenes import get_team_names

JsonObject = dict[str, Any]

_TEAM_IDS = (1610600001, 1610600002)
_SHOT_WORDS = {"jump shot": "Jump Shot", "layup": "Layup", "dunk": "DUNK", "hook": "Hook", None: "Shot"}


def build_play_by_play(log: GameLog) -> JsonObject:
    actions = [row for logged_play in log.plays for row in _ActionRowBuilder(log, logged_play).build_rows()]
    for row_number, row in enumerate(actions, 1):
        row["orderNumber"] = row_number * 10000
    return {"meta": {"version": 1}, "game": {"gameId": log.game_id, "actions": actions}}


def build_box_score(log: GameLog) -> JsonObject:
    box_score: JsonObject = {"gameId": log.game_id, "homeTeamId": _TEAM_IDS[0], "awayTeamId": _TEAM_IDS[1]}
    for key, team, team_id in zip(("homeTeam", "awayTeam"), get_team_names(log), _TEAM_IDS, strict=True):
        players = [
            {
                "personId": _get_person_id(log, entry.name, team),
                "firstName": entry.name.partition(" ")[0] if " " in entry.name else "",
                "familyName": entry.name.split(" ", 1)[-1],
                "nameI": entry.name,
                "jerseyNum": get_appearance(entry.name, entry.number).number,
            }
            for entry in log.roster.entries
            if entry.team == team
        ]
        box_score[key] = {"teamId": team_id, "teamTricode": team, "players": players}
    return {"meta": {"version": 1}, "boxScoreTraditional": box_score}


def _get_person_id(log: GameLog, name: str | None, team: str | None) -> int:
    for index, entry in enumerate(log.roster.entries, 1):
        if entry.name == name and team in (None, entry.team):
            return int(entry.person_id) if entry.person_id and entry.person_id.isdecimal() else index
    return 0


class _ActionRowBuilder:
    """Builds the one or two liveData rows of a play."""

    def __init__(self, log: GameLog, logged_play: LoggedPlay) -> None:
        self.log, self.logged = log, logged_play
        self.other_team = log.away if logged_play.team == log.home else log.home

    def build_rows(self) -> Iterator[JsonObject]:
        play, team = self.logged.play, self.logged.team
        player, action, miss_prefix = play.player or "TEAM", play.action or "", "" if play.made else "MISS "
        result = {"shotResult": "Made" if play.made else "Missed"}
        if play.kind == "shot":
            base, modifiers = shot_attributes(action)
            words = " ".join([*["3PT"] * (play.points == 3), *modifiers, _SHOT_WORDS[base]])
            text = f"{miss_prefix}{player} {words}{' - blocked' * play.blocked}"
            if play.made:
                text += f" ({self._count_points()} PTS)"
            if play.teammate:
                text += f" ({play.teammate} {self._count_assists()} AST)"
            assist_fields = (
                {"assistPersonId": _get_person_id(self.log, play.teammate, team)} if play.teammate else {}
            )
            yield self._build_row(f"{play.points}pt", _SHOT_WORDS[base], text) | result | assist_fields
            if play.opponent:
                yield self._build_row(
                    "block", "", f"{play.opponent} BLOCK", by_opponent=True, is_second_row=True
                )
        elif play.kind == "free_throw":
            reason, _, attempt_label = map(str.strip, action.partition("free throw"))
            text = " ".join(
                filter(None, (f"{miss_prefix}{player} Free Throw", reason, attempt_label or "1 of 1"))
            )
            points = f" ({self._count_points()} PTS)" if play.made else ""
            yield self._build_row("freethrow", attempt_label or "1 of 1", text + points) | result
        elif play.kind == "rebound":
            side = action.removesuffix("rebound").strip()
            yield self._build_row(
                "rebound", side, f"{player} REBOUND" if play.player else f"TEAM {side} REBOUND"
            )
        elif play.kind == "steal":
            text = f"{play.opponent or 'TEAM'} {action} TURNOVER"
            yield self._build_row("turnover", action, text, by_opponent=True, is_second_row=True)
            yield self._build_row("steal", "", f"{player} STEAL")
        elif play.kind == "jump_ball":
            text = f"Jump Ball {player} vs. {play.opponent}: Tip to {play.teammate or f'Team ({team})'}"
            yield self._build_row("jumpball", "recovered", text) | self._build_person_fields(
                play.teammate, team
            )
        else:
            words = action.removesuffix(" foul") if play.kind == "foul" else action
            yield self._build_row(play.kind, words, f"{player} {words} {play.kind.upper()}")
            if play.kind == "foul" and len(self.logged.numbers) > 1:
                yield self._build_row(
                    "turnover", "offensive foul", f"{player} offensive foul TURNOVER", is_second_row=True
                )

    def _get_team_history(self) -> list[Play]:
        history = self.log.plays[: self.log.plays.index(self.logged) + 1]
        return [earlier_play.play for earlier_play in history if earlier_play.team == self.logged.team]

    def _count_points(self) -> int:
        scorer = self.logged.play.player
        return sum(
            play.points or 0 for play in self._get_team_history() if play.made and play.player == scorer
        )

    def _count_assists(self) -> int:
        passer = self.logged.play.teammate
        return sum(play.assisted and play.teammate == passer for play in self._get_team_history())

    def _build_person_fields(self, name: str | None, team: str | None) -> JsonObject:
        return {"personId": _get_person_id(self.log, name, team), "playerNameI": name}

    def _build_row(
        self,
        action_type: str,
        sub_type: str,
        text: str,
        *,
        by_opponent: bool = False,
        is_second_row: bool = False,
    ) -> JsonObject:
        logged_play = self.logged
        team = self.other_team if by_opponent else logged_play.team
        minutes, seconds = divmod(logged_play.clock_s, 60)
        return {
            "actionNumber": logged_play.numbers[-1 if is_second_row else 0],
            "clock": f"PT{int(minutes):02d}M{seconds:05.2f}S",
            "period": logged_play.period,
            "teamId": team and _TEAM_IDS[team != self.log.home],
            "teamTricode": team,
            "actionType": action_type,
            "subType": sub_type,
            "scoreHome": str(logged_play.home_score),
            "scoreAway": str(logged_play.away_score),
            "description": " ".join(text.split()),
        } | self._build_person_fields(
            logged_play.play.opponent if by_opponent else logged_play.play.player, team
        )
