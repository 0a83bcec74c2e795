"""The representation of a basketball event, shared by the datasets, templates, fact check and metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from .actions import PlayKind, is_valid_action, normalise_action, shot_attributes

ROLES = (
    "shooter",
    "assister",
    "blocker",
    "rebounder",
    "putback_shooter",
    "fouler",
    "stealer",
    "ball_loser",
    "violator",
    "jumper",
    "second_jumper",
    "tip_receiver",
)

# The roles of a play's player, teammate and opponent.
PLAY_ROLES: dict[PlayKind, tuple[str, str | None, str | None]] = {
    "shot": ("shooter", "assister", "blocker"),
    "free_throw": ("shooter", None, None),
    "rebound": ("rebounder", None, None),
    "steal": ("stealer", None, "ball_loser"),
    "turnover": ("ball_loser", None, None),
    "foul": ("fouler", None, None),
    "violation": ("violator", None, None),
    "jump_ball": ("jumper", "tip_receiver", "second_jumper"),
}


@dataclass(frozen=True)
class Play:
    """One play of an event. None means unknown or not applicable.

    Attributes:
        player: The shooter, rebounder, stealer, ball loser, fouler, violator or first jumper.
        action: The canonical action from `normalise_action`, such as `driving layup` or `bad pass`.
        points: The value of a shot or free throw.
        assisted, blocked: May be True even if the assister or blocker is unnamed.
        teammate: The assister of a shot, or the receiver of a tip.
        opponent: The blocker of a shot, the ball loser of a steal, or the second jumper.
    """

    kind: PlayKind
    player: str | None = None
    action: str | None = None
    points: int | None = None
    made: bool | None = None
    assisted: bool = False
    blocked: bool = False
    teammate: str | None = None
    opponent: str | None = None


UNKNOWN = "unknown"
# The value of an attribute that does not apply, such as the result of a steal.
NONE = "none"
EVENT_TYPES = (
    "2pt_made",
    "2pt_missed",
    "2pt_missed_rebound",
    "3pt_made",
    "3pt_missed",
    "3pt_missed_rebound",
    "putback_chain",
    "steal",
    "turnover",
    "rebound",
    "foul",
    "shot_foul_chain",
    "block_chain",
    "jump_ball",
    "violation",
)
# The event type and family of a free throw. NBA_Streaming excludes free throws, so it is in neither
# `EVENT_TYPES` nor `FAMILIES`.
FREE_THROW = "free_throw"
FAMILIES = (
    "layup",
    "jump_shot",
    "three_point_shot",
    "dunk",
    "hook_shot",
    "rebound",
    "steal",
    "foul",
    "block",
    "turnover_violation",
    "jump_ball",
)
ATTRIBUTE_VALUES = {
    "shot": ("shot", "non_shot"),
    "points": (NONE, "2pt", "3pt"),
    "result": (NONE, "made", "missed"),
    "post_shot": (NONE, "defensive_rebound", "offensive_rebound", "putback_made", "putback_missed", "foul"),
    "non_shot": (NONE, "steal", "turnover", "rebound", "foul", "jump_ball", "violation"),
}
_IS_MADE_BY_RESULT = {"made": True, "missed": False}
_POINTS_BY_LABEL = {"2pt": 2, "3pt": 3}
_SHOT_FAMILIES = {"layup": "layup", "jump shot": "jump_shot", "dunk": "dunk", "hook": "hook_shot"}


class EventAttributes(NamedTuple):
    """The paper's five event attributes. Each is one of its `ATTRIBUTE_VALUES`, or `UNKNOWN`.

    `points` and `result` describe the first shot, and `post_shot` the play after it.
    """

    shot: str = UNKNOWN
    points: str = UNKNOWN
    result: str = UNKNOWN
    post_shot: str = UNKNOWN
    non_shot: str = UNKNOWN


def _build_non_shot_play(
    play_type: PlayKind, action: str | None, attributes: EventAttributes, names: Mapping[str, str | None]
) -> Play:
    role, teammate, opponent = PLAY_ROLES[play_type]
    play = Play(
        play_type,
        names.get(role),
        action if action and is_valid_action(play_type, action) else normalise_action(play_type, None),
        teammate=teammate and names.get(teammate),
        opponent=opponent and names.get(opponent),
    )
    return (
        replace(play, points=1, made=_IS_MADE_BY_RESULT.get(attributes.result))
        if play_type == "free_throw"
        else play
    )


def _build_first_shot(
    event_type: str, action: str | None, attributes: EventAttributes, names: Mapping[str, str | None]
) -> Play:
    action = action if action and is_valid_action("shot", action) else None
    is_close_range = action is not None and shot_attributes(action).base != "jump shot"
    points = _POINTS_BY_LABEL.get(event_type[:3]) or (
        2 if is_close_range else _POINTS_BY_LABEL.get(attributes.points)
    )
    # The parser treats a shot action without a three-point marker as two points, so omit the action if the
    # points are unknown or contradict it.
    if points is None or (points == 3 and is_close_range):
        action = None
    is_made = (
        _IS_MADE_BY_RESULT.get(attributes.result)
        if event_type == "shot_foul_chain"
        else event_type.endswith("made")
    )
    is_assisted = bool(is_made) and "assister" in names
    is_blocked = event_type == "block_chain"
    teammate = names["assister"] if is_assisted else None
    opponent = names.get("blocker") if is_blocked else None
    return Play(
        "shot", names.get("shooter"), action, points, is_made, is_assisted, is_blocked, teammate, opponent
    )


def _build_post_shot_plays(
    event_type: str, post_shot: str, names: Mapping[str, str | None]
) -> tuple[Play, ...]:
    if event_type == "shot_foul_chain":
        return (Play("foul", names.get("fouler"), "personal foul"),)
    if event_type == "putback_chain":
        is_made = _IS_MADE_BY_RESULT.get(post_shot.removeprefix("putback_"))
        return (
            Play("rebound", names.get("rebounder"), "offensive rebound"),
            Play("shot", names.get("putback_shooter"), "putback", 2, is_made),
        )
    rebound_action = normalise_action("rebound", post_shot)
    if event_type.endswith("rebound") or (event_type == "block_chain" and rebound_action):
        return (Play("rebound", names.get("rebounder"), rebound_action),)
    return ()


class Player(NamedTuple):
    name: str
    role: str


@dataclass(frozen=True)
class Facts:
    """An event as a chain of plays, such as a missed shot and its rebound. The first is the main play.

    `unparsed` holds the caption clauses that could not be parsed or that contradict earlier ones.
    """

    plays: tuple[Play, ...] = ()
    unparsed: tuple[str, ...] = ()

    @property
    def event_type(self) -> str:
        """The event type: one of `EVENT_TYPES`, `FREE_THROW` or `UNKNOWN`."""
        if not self.plays:
            return UNKNOWN
        main_play = self.plays[0]
        if main_play.kind != "shot":
            return main_play.kind
        later_play_types = {play.kind for play in self.plays[1:]}
        if "shot" in later_play_types:
            return "putback_chain"
        if "foul" in later_play_types:
            return "shot_foul_chain"
        if main_play.blocked:
            return "block_chain"
        if main_play.points is None or main_play.made is None:
            return UNKNOWN
        result = "made" if main_play.made else "missed_rebound" if "rebound" in later_play_types else "missed"
        return f"{main_play.points}pt_{result}"

    @property
    def action(self) -> str:
        """The fine-grained action of the main play, or `UNKNOWN`."""
        return (self.plays and self.plays[0].action) or UNKNOWN

    @property
    def family(self) -> str:
        """The action family: one of `FAMILIES`, `FREE_THROW` or `UNKNOWN`."""
        if not self.plays:
            return UNKNOWN
        main_play = self.plays[0]
        if main_play.kind != "shot":
            return "turnover_violation" if main_play.kind in ("turnover", "violation") else main_play.kind
        if main_play.blocked:
            return "block"
        if main_play.points == 3:
            return "three_point_shot"
        return _SHOT_FAMILIES.get(shot_attributes(main_play.action or "").base or "", UNKNOWN)

    @property
    def attributes(self) -> EventAttributes:
        if not self.plays or self.plays[0].kind == "free_throw":
            return EventAttributes()
        main_play = self.plays[0]
        if main_play.kind != "shot":
            return EventAttributes("non_shot", NONE, NONE, NONE, main_play.kind)
        points = f"{main_play.points}pt" if main_play.points else UNKNOWN
        return EventAttributes(
            "shot", points, _get_result_label(main_play), _get_post_shot_label(self.plays[1:]), NONE
        )

    @property
    def roles(self) -> tuple[tuple[str, str | None], ...]:
        """The (role, name) pair of each participant, main player first. The name is None if unknown."""
        roles: list[tuple[str, str | None]] = []
        for index, play in enumerate(self.plays):
            role, teammate, opponent = PLAY_ROLES[play.kind]
            is_shot = play.kind == "shot"
            roles.append(("putback_shooter" if is_shot and index else role, play.player))
            if opponent and (play.blocked or not is_shot):
                roles.append((opponent, play.opponent))
            if teammate and (play.assisted or play.teammate):
                roles.append((teammate, play.teammate))
        return tuple(roles)

    @property
    def players(self) -> tuple[Player, ...]:
        """The named participants, main player first. A player with two roles is listed twice."""
        return tuple(Player(name, role) for role, name in self.roles if name)

    @property
    def player_names(self) -> tuple[str, ...]:
        """The distinct names of `players`, in order."""
        return tuple(dict.fromkeys(player.name for player in self.players))

    @property
    def main_player(self) -> str | None:
        return self.plays[0].player if self.plays else None

    def rename_players(self, rename: Callable[[str], str | None]) -> "Facts":
        """Return a copy with `rename` applied to each name. A result of None makes the player unnamed."""
        plays = tuple(
            replace(
                play,
                player=play.player and rename(play.player),
                teammate=play.teammate and rename(play.teammate),
                opponent=play.opponent and rename(play.opponent),
            )
            for play in self.plays
        )
        return Facts(plays, self.unparsed)

    @classmethod
    def from_labels(
        cls,
        event_type: str,
        action: str | None = None,
        attributes: Sequence[str] | Mapping[str, str] = (),
        names_by_role: Mapping[str, str | None] | None = None,
    ) -> "Facts":
        """Build consistent facts from classifier outputs, dropping labels that contradict `event_type`.

        Args:
            attributes: Values in the field order of `EventAttributes`, or a mapping by field name.
            names_by_role: A missing or None role is unnamed; roles that the event lacks are ignored. A made
                shot is assisted if `assister` is a key, even with the value None.
        """
        labels = (
            EventAttributes(**attributes) if isinstance(attributes, Mapping) else EventAttributes(*attributes)
        )
        action, names = None if action == UNKNOWN else action, names_by_role or {}
        if event_type in (*ATTRIBUTE_VALUES["non_shot"][1:], FREE_THROW):
            return cls((_build_non_shot_play(cast(PlayKind, event_type), action, labels, names),))
        if event_type not in EVENT_TYPES:
            return cls()
        shot = _build_first_shot(event_type, action, labels, names)
        return cls((shot, *_build_post_shot_plays(event_type, labels.post_shot, names)))


def _get_result_label(shot: Play) -> str:
    return UNKNOWN if shot.made is None else "made" if shot.made else "missed"


def _get_post_shot_label(later_plays: tuple[Play, ...]) -> str:
    last_play_by_type = {play.kind: play for play in later_plays}
    if "shot" in last_play_by_type:
        putback = last_play_by_type["shot"]
        return UNKNOWN if putback.made is None else f"putback_{_get_result_label(putback)}"
    if "foul" in last_play_by_type:
        return "foul"
    if "rebound" in last_play_by_type:
        return (last_play_by_type["rebound"].action or UNKNOWN).replace(" ", "_")
    return NONE
