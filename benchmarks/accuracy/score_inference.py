"""Accuracy of the inferred player names and rally winners on ShuttleSet's labels.

python -m benchmarks.accuracy.score_inference SHUTTLESET_DIRECTORY [--part test] [--condition ...]

Inference receives each shot's time, side, type and position. The `development` matches supplied its
parameters, so only the `test` matches are held out. The two parts are never pooled.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from courtside.analysis.score import DEFAULT_RULES, SURE, infer_score
from courtside.analysis.sources.labels import build_match_labels
from courtside.evaluation.metrics.statistics import ClusterBootstrap, Estimate, build_mean_statistics
from courtside_core.shot_labels import SIDES
from dataset_scripts.badminton.shuttleset import TEST_MATCHES, find_match_directories, read_shuttleset_match
from dataset_scripts.report import ConversionReport

from .simulated_edits import CONDITIONS, GroundTruthRally, apply_condition

PARTS = {"development": "supplied the parameters; not held out", "test": "held out"}
# Maps each metric to the name of the count that is its denominator.
_METRICS = {
    **dict.fromkeys(("name_correct", "name_wrong", "name_omitted"), "shots"),
    **dict.fromkeys(("winner_correct", "winner_wrong", "winner_omitted"), "rallies"),
    "whole": "videos",
}


@dataclass(frozen=True)
class ConditionResult:
    """`estimates` are fractions by metric, with 95% bootstrap intervals over matches."""

    counts: Counter[str]
    estimates: dict[str, Estimate]


def read_complete_match(directory: Path) -> list[GroundTruthRally] | None:
    """Return the rallies with shots, or None unless each rally adds one point and the match is finished."""
    labels = build_match_labels(
        directory.name, read_shuttleset_match(directory, ConversionReport(directory)), None
    )
    assert labels.names
    rallies, score, games_won = [], np.zeros(2, int), Counter[int]()
    for rally_index, row in enumerate(labels.rallies):
        gain = [row["player1_score"] or 0, row["player2_score"] or 0] - score
        if sorted(gain) != [0, 1]:
            return None
        score += gain
        shots = [replace(shot, rally=0, game=None) for shot in labels.shots if shot.rally == rally_index]
        if shots:
            shots.sort(key=lambda shot: shot.frame)
            rallies.append(GroundTruthRally(shots, labels.names[gain.argmax()]))
        if DEFAULT_RULES.is_game_won(score.max(), score.min()):
            games_won[int(score.argmax())] += 1
            score[:] = 0
    return rallies if max(games_won.values(), default=0) == 2 and not score.any() else None


def count_outcomes(rallies: Sequence[GroundTruthRally]) -> Counter[str]:
    """Count the names and winners that the commands would write correctly, wrongly or not at all.

    A labeled rally is compared with the inferred rally that contains its middle shot. Winners are compared
    by side, so that they do not depend on the names.
    """
    labeled_shots = [shot for rally in rallies for shot in rally.shots]
    first_shot = next(shot for shot in labeled_shots if shot.player and shot.side)
    opponent = next(
        (shot.player for shot in labeled_shots if shot.player not in (None, first_shot.player)), None
    )
    names = [first_shot.player, opponent][:: 1 if first_shot.side == SIDES[0] else -1]
    match = infer_score([replace(shot, frame=index, player=None) for index, shot in enumerate(labeled_shots)])
    inferred_rally_by_shot = {
        labeled_shots[shot.frame]: rally for rally in match.rallies for shot in rally.shots
    }
    counts = Counter(videos=1, whole=int(match.is_whole))
    for shot, rally in inferred_rally_by_shot.items():
        if shot.player and shot.side:
            player = rally.identify_player(shot.side)
            outcome = "omitted" if player is None else "correct" if names[player] == shot.player else "wrong"
            counts.update(["shots", f"name_{outcome}"])
    for labeled_rally in rallies:
        if expected_side := labeled_rally.winner_side:
            rally = inferred_rally_by_shot[labeled_rally.shots[len(labeled_rally.shots) // 2]]
            side = rally.winner_side if rally.winner_side_confidence >= SURE else None
            outcome = "omitted" if side is None else "correct" if side == expected_side else "wrong"
            counts.update(["rallies", f"winner_{outcome}"])
    return counts


def read_matches(directory: Path, part: str) -> list[list[GroundTruthRally]]:
    """Return the complete matches of `part`, which is a key of `PARTS`."""
    return [
        rallies
        for name, match_directory in sorted(find_match_directories(directory).items())
        if name.startswith(TEST_MATCHES) == (part == "test")
        and (rallies := read_complete_match(match_directory))
    ]


def evaluate_condition(
    matches: Sequence[list[GroundTruthRally]], condition: str, draw_count: int = 1, *, positions: bool = True
) -> ConditionResult:
    """Score `draw_count` seeded simulations of each match. `positions=False` hides each shot's x and y."""
    seeds = range(1 if condition == "whole" else draw_count)
    match_counts = []
    for match_index, rallies in enumerate(matches):
        generators = [np.random.default_rng([seed, match_index]) for seed in seeds]
        videos = [apply_condition(condition, rallies, rng, positions=positions) for rng in generators]
        match_counts.append(sum(map(count_outcomes, videos), Counter[str]()))

    def get_column(name: str) -> np.ndarray:
        return np.array([counts[name] for counts in match_counts])

    statistics = [
        build_mean_statistics(metric, get_column(metric), get_column(total), scale=1)
        for metric, total in _METRICS.items()
    ]
    estimates = ClusterBootstrap(range(len(matches))).compute_estimates(_METRICS, statistics)
    return ConditionResult(sum(match_counts, Counter[str]()), estimates)


def format_result(result: ConditionResult) -> str:
    lines = []
    for metric, estimate in result.estimates.items():
        interval = " ({:.3f}-{:.3f})".format(*estimate.interval) if estimate.interval else ""
        total = _METRICS[metric]
        fraction = f"{result.counts[metric]} of {result.counts[total]} {total}"
        lines.append(f"  {metric:15} {estimate.value:.3f}{interval}  {fraction}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--part", choices=PARTS, nargs="+", default=["development"])
    parser.add_argument("--condition", choices=CONDITIONS, nargs="+", default=CONDITIONS)
    parser.add_argument("--draws", type=int, default=2, help="Seeds for each random condition.")
    parser.add_argument("--no-positions", action="store_true", help="Hide each shot's x and y.")
    options = parser.parse_args()
    for part in options.part:
        if not (matches := read_matches(options.directory, part)):
            parser.error(f"{options.directory} has no complete {part} match; expected ShuttleSet22.")
        print(f"{part} ({PARTS[part]}): {len(matches)} complete matches, {sum(map(len, matches))} rallies")
        for condition in options.condition:
            result = evaluate_condition(matches, condition, options.draws, positions=not options.no_positions)
            print(condition, format_result(result), sep="\n", flush=True)


if __name__ == "__main__":
    main()
