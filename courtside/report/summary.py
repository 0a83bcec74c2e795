"""The report's text. Each sentence states counts that the page also displays."""

from collections import Counter
from collections.abc import Sequence

from courtside.analysis.match import PLAYERS, Match, Rally, format_shot_type
from courtside.analysis.tactics.config import Tactics
from courtside.analysis.tactics.patterns import count_patterns
from courtside.analysis.tactics.player_statistics import PlayerStatistics, WinRecord

# Minimum sample sizes for a finding.
_MIN_RALLIES, _MIN_SHOTS, _MIN_STREAK_LENGTH = 8, 40, 4
_NOTABLE_WIN_RATE, _NOTABLE_RATE_CHANGE = 0.6, 5
_UNCERTAINTY_DESCRIPTIONS = {
    "winner": "the winner",
    "score": "the running score",
    "players": "who played at which end",
}


def format_score(score: tuple[int, int] | None, first: int = 0) -> str:
    return "" if score is None else f"{score[first]}\N{EN DASH}{score[1 - first]}"


def format_game_score(match: Match, game: int, first: int = 0) -> str:
    last_rallies = [rally for rally in match.points if rally.game == game][-1:]
    return format_score(match.game_scores[game], first) + " (?)" * any(
        "score" in r.doubts for r in last_rallies
    )


def format_clock_time(time_s: float) -> str:
    minutes, seconds = divmod(max(0, int(time_s)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _format_count(count: int, noun: str) -> str:
    plural = "rallies" if noun == "rally" else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_record(record: WinRecord) -> str:
    return f"{record.won} of {record.played}" if record.played else "\N{EN DASH}"


def format_rally_title(match: Match, rally: Rally) -> str:
    """Return a title such as `Rally 12, game 1, 7-5: won by Momota`."""
    parts = [f"Rally {rally.number}", rally.game and f"game {rally.game}"]
    parts.append(rally.score and format_score(rally.score) + "?" * ("score" in rally.doubts))
    outcome = "winner unknown" if rally.is_point else "no point"
    if rally.winner is not None:
        outcome = f"won by {match.names[rally.winner]}"
    return f"{', '.join(part for part in parts if part)}: {outcome}"


def format_headline(match: Match, statistics: Sequence[PlayerStatistics]) -> str:
    first = match.winner or 0
    scores = ", ".join(format_game_score(match, game, first) for game in match.game_scores)
    if match.winner is not None:
        return f"{match.names[first]} beat {match.names[1 - first]} {scores}."
    win_counts = [_format_count(statistics[0].points.won, "rally"), statistics[1].points.won]
    unknown_count = sum(rally.winner is None for rally in match.points)
    unknown_clause = f", with the winner of {unknown_count} unknown" if unknown_count else ""
    score_sentence = f" The score reached {scores}." if scores else ""
    return (
        f"{match.names[0]} won {win_counts[0]} and {match.names[1]} won {win_counts[1]}"
        f"{unknown_clause}.{score_sentence}"
    )


def format_overview(match: Match) -> str:
    points, shot_count = match.points_with_strokes, len(match.strokes)
    longest_rally = max(points, key=lambda rally: len(rally.strokes))
    return (
        f"{_format_count(len(points), 'rally')} and {_format_count(shot_count, 'shot')}: "
        f"{shot_count / len(points):.1f} shots a rally. "
        f"The longest was rally {longest_rally.number}, with {len(longest_rally.strokes)}."
    )


def list_notes(match: Match) -> list[str]:
    sentences = list(match.notes)
    uncertain_counts = Counter(field_name for rally in match.rallies for field_name in rally.doubts)
    if uncertain_parts := [
        f"{description} in {_format_count(uncertain_counts[field_name], 'rally')}"
        for field_name, description in _UNCERTAINTY_DESCRIPTIONS.items()
        if uncertain_counts[field_name]
    ]:
        sentences.append(f"Unsure: {'; '.join(uncertain_parts)}. These are marked with ?.")
    if any(stroke.shot.confidence is not None for stroke in match.strokes):
        sentences.append("Shots and their types were read from the video by a model, and some will be wrong.")
    if unattributed_count := sum(stroke.player is None for stroke in match.strokes):
        sentences.append(
            f"The hitter of {_format_count(unattributed_count, 'shot')} is not known, "
            "so no player is credited."
        )
    return sentences


def list_findings(match: Match, player: int, statistics: PlayerStatistics, tactics: Tactics) -> list[str]:
    """Return sentences on the notable statistics of `player`."""
    sentences = []
    if ending_count := statistics.winners.total():
        sentences.append(
            f"Hit {_format_count(ending_count, 'winning shot')}{_format_most_frequent(statistics.winners)}."
        )
    if ending_count := statistics.errors.total():
        sentences.append(
            f"Lost {_format_count(ending_count, 'rally')} with their own shot"
            f"{_format_most_frequent(statistics.errors)}."
        )
    records = {f"rallies of {name}": record for name, record in statistics.by_length.items()}
    records |= {
        f"rallies with \u201c{name}\u201d": record for name, (_, record) in statistics.patterns.items()
    }
    win_rates = {name: r.won / r.played for name, r in records.items() if r.played >= _MIN_RALLIES}
    if win_rates and win_rates[best_name := max(win_rates, key=win_rates.__getitem__)] >= _NOTABLE_WIN_RATE:
        sentences.append(f"Did best in {best_name}: won {format_record(records[best_name])}.")
    if (
        win_rates
        and win_rates[worst_name := min(win_rates, key=win_rates.__getitem__)] <= 1 - _NOTABLE_WIN_RATE
    ):
        sentences.append(f"Did worst in {worst_name}: won {format_record(records[worst_name])}.")
    if len(streak := statistics.longest_streak) >= _MIN_STREAK_LENGTH:
        sentences.append(
            f"Won {len(streak)} rallies in a row, from rally {streak[0].number}"
            + (f" in game {streak[0].game}." if streak[0].game else ".")
        )
    sentences += _describe_largest_change(match, player, tactics)
    return sentences or [f"Played {_format_count(statistics.shots.total(), 'shot')}: too few to say more."]


def _format_most_frequent(endings: Counter[str | None]) -> str:
    ranked_counts = [(name, count) for name, count in endings.most_common() if name]
    # Omit types tied with the third-ranked type, since they are not the most frequent.
    third_count = ranked_counts[2][1] if len(ranked_counts) > 2 else 0
    type_labels = [
        f"{format_shot_type(name)} ({count})" for name, count in ranked_counts[:2] if count > third_count
    ]
    prefix = ", most often" if len(endings) > len(type_labels) else ":"
    return f"{prefix} {' and '.join(type_labels)}" if type_labels else ""


def _describe_largest_change(match: Match, player: int, tactics: Tactics) -> list[str]:
    """Describe the pattern whose rate changed most between the first and the last game, if notable."""
    rates = {}
    for game in match.game_scores:
        rallies = [rally for rally in match.points if rally.game == game]
        shot_count = sum(stroke.player == player for rally in rallies for stroke in rally.strokes)
        pattern_counts = count_patterns(rallies, player, tactics)
        if shot_count >= _MIN_SHOTS:
            rates[game] = {name: round(100 * pattern_counts[name] / shot_count) for name in tactics.patterns}
    if len(rates) < 2:
        return []
    (first_game, first_rates), *_, (last_game, last_rates) = rates.items()
    name = max(first_rates, key=lambda name: abs(last_rates[name] - first_rates[name]))
    if abs(last_rates[name] - first_rates[name]) < _NOTABLE_RATE_CHANGE:
        return []
    comparative, direction = ("more", "up") if last_rates[name] > first_rates[name] else ("less", "down")
    return [
        f"Used \u201c{name}\u201d {comparative} in game {last_game}: {last_rates[name]} times in 100 shots, "
        f"{direction} from {first_rates[name]} in game {first_game}."
    ]


def build_head_to_head_rows(statistics: Sequence[PlayerStatistics], tactics: Tactics) -> list[list[str]]:
    """Return table rows of [heading, first player's value, second player's value]."""

    def build_column(stats: PlayerStatistics) -> dict[str, str]:
        total = stats.shots.total() or 1
        return {
            "Rallies won": format_record(stats.points),
            "Rallies on own serve": format_record(stats.on_serve),
            **{f"Rallies of {name}": format_record(record) for name, record in stats.by_length.items()},
            "Most rallies won in a row": str(len(stats.longest_streak)),
            **{
                f"Share of shots: {name}": f"{sum(stats.shots[shot_type] for shot_type in types) / total:.0%}"
                for name, types in tactics.categories.items()
            },
        }

    columns = [build_column(statistics[player]) for player in PLAYERS]
    return [[heading, *(column[heading] for column in columns)] for heading in columns[0]]


def format_duration(seconds: float) -> str:
    return (
        _format_count(round(seconds), "second")
        if seconds < 90
        else _format_count(round(seconds / 60), "minute")
    )
