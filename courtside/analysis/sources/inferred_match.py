"""Building a `Match` from shots alone: by player if the players can be identified, otherwise by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from courtside.analysis.match import Match, Rally, Stroke
from courtside.analysis.score import SURE, Correction, Rules, ScoredMatch, ScoredRally, infer_score
from courtside.name_matching import replace_name
from courtside_core.records import Shot
from courtside_core.shot_labels import PLAYER_TOKEN, SIDES
from courtside_core.video.reader import Video

from .labels import MatchLabels, infer_top_player

_DEFAULT_NAMES = ("Player 1", "Player 2")
_SIDE_NAMES = ("Far player", "Near player")
# A report by player excludes unidentified rallies. Below this fraction, one by side is more informative.
_MIN_IDENTIFIED_FRACTION = 0.75


def build_inferred_match(
    labels: MatchLabels,
    input_names: tuple[str, str] | None,
    rules: Rules,
    corrections: Sequence[Correction],
    video: Video | None,
) -> Match:
    """Infer the match from `labels.shots`. Player names on the shots are trusted.

    `input_names` are the far and the near player of the first rally.
    """
    labeled_names = _order_labeled_names(labels.shots, input_names, rules)
    names = input_names or labeled_names
    # A dataset's positions are in label pixels, not video pixels.
    scored_match = infer_score(labels.shots, names, rules, corrections, video=None if labels.size else video)
    # Corrections override everything, including names that an earlier run wrote into the captions.
    is_overridden = any(scored_match.is_whole or correction.top for correction in corrections)
    trusted_names = None if is_overridden else labeled_names
    labeled_tops = [
        infer_top_player(rally.shots, trusted_names) if trusted_names else None
        for rally in scored_match.rallies
    ]
    inferred_tops = [rally.identify_player(SIDES[0]) for rally in scored_match.rallies]
    top_pairs = list(zip(labeled_tops, inferred_tops, strict=True))
    # Without `input_names`, only a named rally with certain ends maps a name to the inferred player 0.
    is_name_order_known = input_names or not trusted_names or (0, 0) in top_pairs or (1, 1) in top_pairs
    tops = [inferred_top if top is None and is_name_order_known else top for top, inferred_top in top_pairs]
    keeps_ends = all(top == 0 for top in tops)
    is_identified = names is not None and tops.count(None) <= (1 - _MIN_IDENTIFIED_FRACTION) * len(tops)
    by_side = not scored_match.is_whole and None in labeled_tops and (keeps_ends or not is_identified)
    cells: dict[int, dict[str, str]] = defaultdict(dict)
    for correction in corrections:
        cells[correction.find_rally_index([rally.shots for rally in scored_match.rallies]) + 1] |= (
            correction.cells
        )
    rallies = tuple(
        _build_rally(rally, top, scored_match.is_whole, by_side, cells[rally.number])
        for rally, top in zip(scored_match.rallies, tops, strict=True)
    )
    if labeled_names and is_overridden:
        rallies = tuple(
            rally
            if top is not None and top == infer_top_player(scored_rally.shots, labeled_names)
            else _remove_names(rally)
            for rally, scored_rally, top in zip(rallies, scored_match.rallies, tops, strict=True)
        )
    if by_side:
        display_names = (f"{names[0]} (far)", f"{names[1]} (near)") if names and keeps_ends else _SIDE_NAMES
    else:
        display_names = names or _DEFAULT_NAMES
    scores = dict(enumerate(scored_match.game_scores, 1))
    notes = _build_notes(scored_match, by_side, display_names, names, rules)
    return Match(
        labels.title, display_names, rallies, scores, labels.video, scored_match.winner, by_side, notes=notes
    )


def _order_labeled_names(
    shots: Sequence[Shot], input_names: tuple[str, str] | None, rules: Rules
) -> tuple[str, str] | None:
    """Return the two names on `shots`, the first rally's far player first.

    Returns None if different `input_names` would replace them and the assignment is uncertain.
    """
    distinct_names = list(dict.fromkeys(shot.player for shot in shots if shot.player))
    if len(distinct_names) != 2:
        return None
    names = (distinct_names[0], distinct_names[1])
    candidates = [
        (rally.has_certain_ends, names if top == rally.top_player else names[::-1])
        for rally in infer_score(shots, None, rules).rallies
        if (top := infer_top_player(rally.shots, names)) is not None
    ]
    is_certain, ordered_names = max(candidates, key=lambda candidate: candidate[0], default=(False, None))
    if is_certain or input_names is None:
        return ordered_names
    return input_names if {*input_names} == {*names} else None


def _build_rally(
    rally: ScoredRally, certain_top: int | None, is_complete: bool, by_side: bool, cells: dict[str, str]
) -> Rally:
    """Convert `rally`, given its far player `certain_top` if known. Uncertain players become None."""
    top = 0 if by_side else certain_top

    def get_player(side: str | None) -> int | None:
        return None if side is None or top is None else SIDES.index(side) ^ top

    is_no_point = rally.winner_side is None and rally.winner_confidence >= SURE
    winner = get_player(rally.winner_side) if rally.winner_side_confidence >= SURE else None
    # A corrected winner applies even if the ends are uncertain.
    if winner is None and not (by_side or rally.has_certain_ends) and rally.winner_player_confidence >= SURE:
        winner = rally.winner
    uncertainty_flags = {
        "winner": winner is None and not is_no_point,
        "score": is_complete and (rally.score_confidence < SURE or top not in (None, rally.top_player)),
        "players": top is None,
    }
    return Rally(
        rally.number,
        tuple(Stroke(shot, get_player(shot.side)) for shot in rally.shots),
        rally.game,
        rally.score,
        get_player(rally.server_side) if rally.server_confidence >= SURE else None,
        winner,
        tuple(field_name for field_name, is_uncertain in uncertainty_flags.items() if is_uncertain),
        cells,
    )


def _remove_names(rally: Rally) -> Rally:
    """Restore `PLAYER_TOKEN` where the corrections contradict a caption's name or make it uncertain."""

    def remove_name(shot: Shot) -> Shot:
        if not shot.player:
            return shot
        return replace(shot, player=None, text=replace_name(shot.text, shot.player, PLAYER_TOKEN))

    return replace(rally, strokes=tuple(replace(s, shot=remove_name(s.shot)) for s in rally.strokes))


def _build_notes(
    scored_match: ScoredMatch,
    by_side: bool,
    display_names: tuple[str, str],
    names: tuple[str, str] | None,
    rules: Rules,
) -> tuple[str, ...]:
    notes = ["Winners are inferred from the serves: whoever serves a rally won the one before."]
    if not scored_match.is_whole:
        notes.append(
            f"The rallies do not add up to a whole match of {rules.points}-point games, so there is no score."
        )
    if by_side:
        notes.append("Figures are for each end of the court, whoever played there.")
        if names and display_names == _SIDE_NAMES:
            notes.append(f"{names[0]} began at the far end, but may have changed ends with {names[1]} since.")
    elif names is None:
        notes.append("Player 1 began at the far end. Name the players with --players FAR,NEAR.")
    return tuple(notes)
