"""Parsing of commentary text into facts."""

import re
import unicodedata
from dataclasses import replace
from functools import lru_cache
from typing import cast

from modeling_nbastream.actions import (
    TURNOVER_VIOLATIONS,
    PlayKind,
    find_unknown_shot_words,
    normalise_action,
    shot_attributes,
)
from modeling_nbastream.facts import Facts, Play

from .grammar import NAME_SLOT_PATTERN, ParsedClause, parse_clauses
from .player_names import NAME_PATTERN, has_same_initial_and_surname

# Parsing time can be quadratic in the caption length. Released captions have a few hundred characters.
MAX_CAPTION_LENGTH = 3_000

# Captions describe this action as a violation. Logs list it as a technical foul.
_DEFENSIVE_THREE_SECOND_FOUL = "defensive three-second foul"
_INITIAL_PATTERN = re.compile(r"\w\.")
_FREE_THROW_POINTS = {"two": 2, "2": 2, "three": 3, "3": 3}
_BLOCKED_GROUPS = frozenset({"blocked", "self_blocked", "own_blocked", "was_blocked"})


def parse_commentary(text: str) -> Facts:
    """Parse the caption `text` into facts.

    Clauses that cannot be parsed or that contradict an earlier one are listed in `unparsed` and add no fact.
    If `text` exceeds `MAX_CAPTION_LENGTH` or has no parsable sentence, `event_type` is `unknown`.
    """
    if len(text) > MAX_CAPTION_LENGTH:
        return Facts((), (_normalize_text(text),))
    names: list[str] = []

    def replace_name_with_slot(match: re.Match[str]) -> str:
        if match[0] not in names:
            names.append(match[0])
        return f"<{names.index(match[0])}>"

    masked_text = NAME_PATTERN.sub(
        replace_name_with_slot, _normalize_text(text).replace("<", "(").replace(">", ")")
    )
    builder = _FactsBuilder(names)
    for clause in parse_clauses(masked_text.replace("\u2019", "'")):
        builder.add_clause(clause)
        if not builder.plays and NAME_SLOT_PATTERN.search(clause.text):
            # The first player's clause is unparsed, so a later play must not become the main play.
            return Facts((), (_normalize_text(text),))
    return builder.build_facts()


def find_names(text: str) -> list[str]:
    """Return every occurrence of a player name in `text`, as spelled there."""
    return NAME_PATTERN.findall(_normalize_text(text))


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\N{NON-BREAKING HYPHEN}", "-").split())


class _FactsBuilder:
    """Accumulates plays from clauses, merging later references to a shot into its first mention."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.plays: list[Play] = []
        self.unparsed: list[str] = []
        self.clause_texts: set[str] = set()

    def add_clause(self, clause: ParsedClause) -> None:
        is_repeat = clause.kind == "block" and clause.text in self.clause_texts
        self.clause_texts.add(clause.text)
        if is_repeat or not self._read_clause(clause.kind, clause.groups):
            self.unparsed.append(NAME_SLOT_PATTERN.sub(lambda slot: self.names[int(slot[1])], clause.text))

    def build_facts(self) -> Facts:
        # Logs and captions mark every three-pointer, so a shot action without a marker is two points.
        plays = (
            replace(play, points=2) if play.kind == "shot" and play.action and not play.points else play
            for play in self.plays
        )
        return Facts(tuple(plays), tuple(self.unparsed))

    def _read_clause(self, clause_type: str | None, groups: dict[str, str]) -> bool:
        """Add the plays of a clause, and return whether all of it was parsed."""
        if clause_type is None:
            return False
        if clause_type == "rebound":
            return self._read_rebound(groups)
        if clause_type not in ("shot", "block"):
            self._add_non_shot_play(self._build_non_shot_play(cast(PlayKind, clause_type), groups))
            return True
        shot = self._build_shot(groups, self._get_name(groups, "player"))
        unknown_words = find_unknown_shot_words(groups["what"])
        if unknown_words and not (shot.points or re.search("shot|jumper|layup|dunk|hook", groups["what"])):
            return False
        if clause_type == "block":
            return self._add_shot_reference(shot) and not unknown_words
        self._add_shot(shot)
        return not unknown_words

    def _add_shot(self, shot: Play) -> None:
        """Append `shot`, or merge it if it and the previous play are one miss and its block."""
        last_shot = self.plays[-1] if self.plays and self.plays[-1].kind == "shot" else None
        merged_shot = (
            _merge_shots(last_shot, shot)
            if last_shot and last_shot.blocked != shot.blocked and not shot.made
            else None
        )
        if last_shot and merged_shot and last_shot.action in (None, merged_shot.action):
            self.plays[-1] = merged_shot
        else:
            self.plays.append(shot)

    def _add_non_shot_play(self, play: Play) -> None:
        """Append `play`, merging a steal with the preceding turnover, as logs do."""
        turnover = self.plays[-1] if self.plays and self.plays[-1].kind == "turnover" else None
        if turnover and play.kind == "steal" and play.opponent in (None, turnover.player):
            self.plays[-1] = replace(play, action=play.action or turnover.action, opponent=turnover.player)
        else:
            self.plays.append(play)

    def _read_rebound(self, groups: dict[str, str]) -> bool:
        rebounder = self._get_name(groups, "rebounder")
        is_parsed = True
        if "what" in groups:
            shooter = rebounder if "own" in groups else self._get_name(groups, "player")
            shot = replace(self._build_shot(groups, shooter), made=False)
            if "self_blocked" in groups:
                shot = replace(shot, opponent=rebounder)
            has_known_words = groups["what"] == "miss" or not find_unknown_shot_words(groups["what"])
            is_parsed = (
                has_known_words
                and self._add_shot_reference(shot)
                and (rebounder is not None or "own" not in groups)
            )
        self.plays.append(Play("rebound", rebounder, normalise_action("rebound", groups["side"])))
        return is_parsed

    def _add_shot_reference(self, reference: Play) -> bool:
        """Add the shot that a block or rebound refers to. Return False if it contradicts the last shot."""
        shot_indices = [index for index, play in enumerate(self.plays) if play.kind == "shot"]
        if not shot_indices:
            self.plays.append(reference)
            return True
        merged_shot = _merge_shots(self.plays[shot_indices[-1]], reference)
        if merged_shot:
            self.plays[shot_indices[-1]] = merged_shot
        return merged_shot is not None

    def _get_name(self, groups: dict[str, str], group_name: str) -> str | None:
        slot = NAME_SLOT_PATTERN.match(groups.get(group_name, ""))
        return self.names[int(slot[1])] if slot else None

    def _build_shot(self, groups: dict[str, str], shooter: str | None) -> Play:
        is_blocked = not _BLOCKED_GROUPS.isdisjoint(groups)
        return Play(
            "shot",
            shooter,
            normalise_action("shot", groups["what"]),
            _parse_points(groups["what"]),
            False if is_blocked else _parse_result(groups),
            "assisted" in groups,
            is_blocked,
            self._get_name(groups, "teammate"),
            self._get_name(groups, "opponent"),
        )

    def _build_non_shot_play(self, play_type: PlayKind, groups: dict[str, str]) -> Play:
        action_text = groups.get("what", "")
        action = normalise_action(play_type, f"lost ball {action_text}" if "lost" in groups else action_text)
        if play_type == "violation" and action in TURNOVER_VIOLATIONS:
            play_type = "turnover"
        elif play_type == "violation" and normalise_action("foul", action) == _DEFENSIVE_THREE_SECOND_FOUL:
            play_type, action = "foul", _DEFENSIVE_THREE_SECOND_FOUL
        # In `A foul is called on X`, only an initial distinguishes a player name from a team name.
        charged_name = self._get_name(groups, "charged")
        return Play(
            play_type,
            charged_name
            if charged_name and _INITIAL_PATTERN.match(charged_name)
            else self._get_name(groups, "player"),
            action,
            _FREE_THROW_POINTS.get(groups.get("value", ""), 1) if play_type == "free_throw" else None,
            _parse_result(groups),
            teammate=self._get_name(groups, "teammate"),
            opponent=self._get_name(groups, "opponent"),
        )


def _parse_result(groups: dict[str, str]) -> bool | None:
    return True if "made" in groups else False if "missed" in groups else None


@lru_cache(maxsize=4096)
def _parse_points(action_text: str) -> int | None:
    match = re.search(r"\b(?:(two|2)|three|3)[ -]?(?:point|pt)|\bthree$", action_text)
    return None if match is None else 2 if match[1] else 3


def _merge_shots(shot: Play, reference: Play) -> Play | None:
    """Merge `shot` with a possibly less specific `reference` to it, or return None if they conflict."""
    name_pairs = ((shot.player, reference.player), (shot.opponent, reference.opponent))
    if shot.made or any(
        name and other_name and not has_same_initial_and_surname(name, other_name)
        for name, other_name in name_pairs
    ):
        return None
    if shot.points and reference.points and shot.points != reference.points:
        return None
    shot_terms, reference_terms = (set(filter(None, _get_shot_terms(play))) for play in (shot, reference))
    if not (reference_terms <= shot_terms or shot_terms <= reference_terms):
        return None
    return replace(
        shot,
        player=shot.player or reference.player,
        action=shot.action if reference_terms <= shot_terms else reference.action,
        points=shot.points or reference.points,
        made=False,
        blocked=shot.blocked or reference.blocked,
        opponent=shot.opponent or reference.opponent,
    )


def _get_shot_terms(shot: Play) -> tuple[str | None, ...]:
    base, modifiers = shot_attributes(shot.action or "")
    return (base, *modifiers)
