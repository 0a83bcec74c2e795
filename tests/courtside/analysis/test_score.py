"""Score inference, against independently scored synthetic matches."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy.score_inference import count_outcomes, read_complete_match
from courtside.analysis.score.corrections import Correction, read_corrections
from courtside.analysis.score.decoder import ContinuousPlayDecoder, TransitionModel
from courtside.analysis.score.inference import infer_score
from courtside.analysis.score.likelihoods import RallyLikelihoods
from courtside.analysis.score.result import SURE
from courtside.analysis.score.rules import Rules
from courtside.analysis.score.states import get_state_space
from courtside_core.errors import InputError
from courtside_core.records import Shot
from tests.utils.scored_rallies import (
    ENDS,
    RULES_TO_15,
    ReferenceRally,
    build_shots,
    flatten_shots,
    sample_winners,
    simulate_scored_rallies,
)

NAMES = ("Åse Berg", "Mia Top")


def summarize_rallies(rallies):
    return [
        (r.game, r.score, r.winner, r.top if isinstance(r, ReferenceRally) else r.top_player) for r in rallies
    ]


@pytest.fixture(scope="module")
def three_games():
    return next(
        match for seed in range(20) if (match := simulate_scored_rallies(sample_winners(seed)))[-1].game == 3
    )


@pytest.mark.parametrize("pauses_s", [(20, 75, 140), (2.5, 2.5, 2.5)], ids=["live", "edited"])
@pytest.mark.parametrize(("points", "cap", "games"), [(21, 30, 3), (15, 21, 3), (11, 15, 5)])
def test_infer_score_complete_match_returns_scores_games_and_ends(points, cap, games, pauses_s):
    reference = simulate_scored_rallies(sample_winners(1), points, cap, games, pauses_s)
    match = infer_score(flatten_shots(reference)[::-1], NAMES, Rules(points))
    assert (match.is_whole, match.players) == (True, NAMES)
    assert summarize_rallies(match.rallies) == summarize_rallies(reference)
    assert [list(rally.shots) for rally in match.rallies] == [rally.shots for rally in reference]
    assert match.game_scores == tuple({rally.game: rally.score for rally in reference}.values())
    assert [rally.server for rally in match.rallies[1:]] == [rally.winner for rally in reference[:-1]]


def test_infer_score_deuce_continues_to_cap():
    reference = simulate_scored_rallies([0, 1] * 20 + [0] + [0, 1] * 15 + [0, 0])
    assert infer_score(flatten_shots(reference), rules=RULES_TO_15).game_scores == ((21, 20), (17, 15))


@pytest.mark.parametrize("missed_rally", ["first", "fifth", "game point", "last"])
def test_infer_score_missed_rally_keeps_player_order(three_games, missed_rally):
    game_point_index = sum(rally.game == 1 for rally in three_games) - 1
    index = {"first": 0, "fifth": 4, "game point": game_point_index, "last": len(three_games) - 1}[
        missed_rally
    ]
    remaining_rallies = three_games[:index] + three_games[index + 1 :]
    match = infer_score(flatten_shots(remaining_rallies), rules=RULES_TO_15)
    assert [(r.game, r.top_player) for r in match.rallies] == [(r.game, r.top) for r in remaining_rallies]
    assert all(RULES_TO_15.is_game_won(*score) for score in match.game_scores)
    assert (
        sum(r.winner != expected.winner for r, expected in zip(match.rallies, remaining_rallies, strict=True))
        <= 1
    )


def test_infer_score_missed_rallies_and_untyped_shots_returns_complete_match(three_games):
    remaining_rallies = [rally for number, rally in enumerate(three_games) if number % 9 != 4]
    match = infer_score(
        [replace(shot, shot_type=None) for shot in flatten_shots(remaining_rallies)], rules=RULES_TO_15
    )
    assert match.is_whole
    assert [(r.game, r.top_player) for r in match.rallies] == [(r.game, r.top) for r in remaining_rallies]


def test_infer_score_warm_up_passes_and_missed_hits_leave_score_unchanged(three_games):
    warm_up = [shot for n in range(6) for shot in build_shots(-300 + 25 * n, n, ["clear"] * 9)]
    passes = [build_shots(three_games[n].shots[-1].start_s + 9, n, ["serve"])[0] for n in (3, 20, 51)]
    missed_shots = next(rally for rally in three_games if len(rally.shots) > 7).shots[2:6]
    shots = [shot for shot in flatten_shots(three_games) if shot not in missed_shots]
    match = infer_score(warm_up + shots + passes, rules=RULES_TO_15)
    assert summarize_rallies(
        rally for rally in match.rallies if rally.winner is not None
    ) == summarize_rallies(three_games)
    assert len(match.rallies) == len(three_games) + 9


def test_infer_score_missing_serves_scores_all_rallies(three_games):
    shots = [shot for n, rally in enumerate(three_games) for shot in rally.shots[n % 5 == 4 :]]
    assert summarize_rallies(infer_score(shots, rules=RULES_TO_15).rallies) == summarize_rallies(three_games)


def test_infer_score_clip_returns_winner_sides_with_last_uncertain(three_games):
    clip = three_games[3:9]
    match = infer_score(flatten_shots(clip), NAMES, RULES_TO_15)
    assert (match.is_whole, match.game_scores) == (False, ())
    assert {(rally.game, rally.score) for rally in match.rallies} == {(None, None)}
    assert [rally.winner_side for rally in match.rallies[:-1]] == [ENDS[rally.winner] for rally in clip[:-1]]
    assert [rally.winner_confidence > SURE for rally in match.rallies] == [True] * 5 + [False]


def test_infer_score_edited_clip_identifies_first_rally_only():
    untyped_shots = [
        replace(shot, shot_type=None)
        for shot in flatten_shots(simulate_scored_rallies(sample_winners(2)[:20], pauses_s=[5] * 3))
    ]
    assert [rally.identify_player("top") for rally in infer_score(untyped_shots).rallies] == [0] + [None] * 19


def test_infer_score_wrong_rules_has_no_confident_wrong_ends(three_games):
    match = infer_score(flatten_shots(three_games))
    assert not match.is_whole
    pairs = zip(match.rallies, three_games, strict=True)
    assert all(rally.top_player == expected.top for rally, expected in pairs if rally.ends_confidence > SURE)


def test_infer_score_second_match_has_uncertain_ends(three_games):
    second_match_shots = [
        replace(shot, start_s=shot.start_s + 4000)
        for shot in flatten_shots(simulate_scored_rallies(sample_winners(3)))
    ]
    match = infer_score(flatten_shots(three_games) + second_match_shots, rules=RULES_TO_15)
    assert not match.is_whole
    assert max(rally.ends_confidence for rally in match.rallies[len(three_games) :]) < SURE


def test_infer_score_game_labels_determine_change_of_ends():
    reference = simulate_scored_rallies(sample_winners(1), pauses_s=[4] * 3)
    second_game_index = sum(rally.game == 1 for rally in reference)
    clip = reference[second_game_index - 3 : second_game_index + 3]
    match = infer_score(
        [replace(shot, game=rally.game) for rally in clip for shot in rally.shots], rules=RULES_TO_15
    )
    assert [(r.top_player, r.ends_confidence > SURE) for r in match.rallies] == [(r.top, True) for r in clip]


def test_iter_posteriors_forced_points_sum_to_one(three_games):
    """Forced points have probability 1 only if the forward and backward passes sum over the same paths."""
    likelihoods = RallyLikelihoods([rally.shots for rally in three_games[10:50:2]])
    decoder = ContinuousPlayDecoder(
        TransitionModel(get_state_space(RULES_TO_15)), likelihoods, lambda _: 1, {0, 7, 19}, is_complete=False
    )
    totals = np.array([posterior.sum() for posterior in decoder.iter_posteriors()])
    assert totals[[0, 7, 19]] == pytest.approx(1)
    assert (totals < 1 + 1e-9).all()


def test_infer_score_uninformative_shots_returns_no_winner():
    assert infer_score([]).rallies == ()
    unlabeled_shots = [
        replace(shot, side=None, shot_type=None) for shot in flatten_shots(simulate_scored_rallies([0] * 4))
    ]
    assert {(r.winner_side, r.server_side) for r in infer_score(unlabeled_shots).rallies} == {(None, None)}
    (ignored_rally,) = infer_score(
        build_shots(0, 1, ["serve"]), corrections=[Correction(1, ignore=True)]
    ).rallies
    assert ignored_rally.winner is None


SHOTS = st.lists(
    st.builds(
        lambda time_s, rally, side, shot_type, game: Shot(
            0, time_s, time_s, rally, side, shot_type, None, "", game
        ),
        st.integers(0, 200).map(float) | st.floats(0, 604_800),
        st.integers(0, 2),
        st.sampled_from([*ENDS, None]),
        st.sampled_from(["serve", "smash", "block", None]),
        st.sampled_from([None, None, None, -1, 1, 2, 9]),
    ),
    max_size=25,
)
CORRECTIONS = st.builds(
    Correction,
    rally=st.integers(1, 4),
    winner=st.sampled_from([None, "far", "Mia"]),
    score=st.none() | st.tuples(st.integers(0, 3), st.integers(0, 3)),
    ignore=st.booleans(),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(shots=SHOTS, corrections=st.lists(CORRECTIONS, max_size=2))
def test_infer_score_arbitrary_shots_returns_valid_match_or_input_error(shots, corrections):
    rules = Rules(3, cap=5)
    try:
        match = infer_score(shots, NAMES, rules, corrections)
    except InputError:
        assert corrections
        return
    assert flatten_shots(match.rallies) == sorted(shots, key=lambda shot: shot.start_s)
    assert all(0 <= r.winner_confidence <= 1 and 0 <= r.ends_confidence <= 1 for r in match.rallies)
    assert all(rules.is_game_won(*score) for score in match.game_scores)
    assert all(
        match.rallies[correction.rally - 1].winner is None for correction in corrections if correction.ignore
    )


@settings(max_examples=20)
@given(winners=st.lists(st.integers(0, 1), min_size=20, max_size=20))
def test_infer_score_arbitrary_winners_recovers_match(winners):
    reference = simulate_scored_rallies(winners * 4, points=7, cap=9)
    assert summarize_rallies(
        infer_score(flatten_shots(reference), rules=Rules(7, cap=9)).rallies
    ) == summarize_rallies(reference)


def infer_with_corrections(tmp_path, reference, *rows):
    header = "Rally;Start (s);Winner;Correct winner;correct_score;correct_game;correct_top;ignore"
    (tmp_path / "corrections.csv").write_text("\n".join(["My match", header, *rows]), encoding="utf-8-sig")
    return infer_score(
        flatten_shots(reference), NAMES, RULES_TO_15, read_corrections(tmp_path / "corrections.csv")
    )


def test_infer_score_corrections_override_shots(tmp_path):
    reference = simulate_scored_rallies([0, 0, 1, 1, 0, 0, 1, 0], pauses_s=[4] * 3)
    sixth_s = reference[5].shots[0].start_s
    rows = [
        "1;;Åse Berg;;;;;",
        "2;;;mia top;;;;",
        "4;;;;;;;x",
        f"99;0:{sixth_s:04.1f};;;;;MIA;",
        "8;;;far;;;;",
    ]
    rallies = infer_with_corrections(tmp_path, reference, *rows).rallies
    assert (rallies[1].winner, rallies[1].winner_confidence, rallies[3].winner) == (1, 1, None)
    assert (rallies[5].top_player, rallies[5].ends_confidence, rallies[7].winner_side) == (1, 1, "top")


def test_infer_score_corrected_score_recovers_removed_rally(tmp_path):
    reference = simulate_scored_rallies(sample_winners(1), pauses_s=[4] * 3)
    shift_s = reference[6].shots[0].start_s - reference[5].shots[0].start_s
    shifted_rallies = [
        replace(r, shots=[replace(s, start_s=s.start_s - shift_s) for s in r.shots]) for r in reference[6:]
    ]
    rows = [
        f"{n};;;;{expected.score[0]} to {expected.score[1]};1;;"
        for n, expected in ((5, reference[4]), (6, reference[6]))
    ]
    assert summarize_rallies(
        infer_with_corrections(tmp_path, reference[:5] + shifted_rallies, *rows).rallies
    ) == summarize_rallies(reference[:5] + shifted_rallies)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["9;;;Åse;;;;"], "row 3: rally is 9; expected a number from 1 to 3"),
        ([";900;;Åse;;;;"], "row 3: no rally was found within 5 s of 900 s"),
        (["1;;;Lin;;;;"], "row 3 has unknown player 'Lin'; expected Åse Berg or Mia Top"),
        (["1;;;;11-Sep;;;"], "write 11 to 9"),
        (["1;;;;25-3;;;"], "row 3 is impossible in a match of up to 3 games to 15 points"),
        (["1;;;;;;;maybe"], "expected yes, no or a blank"),
        (["1;;;;9-9;1;;", "2;;;;3-3;1;;"], "contradicts the other corrections"),
        (["1;;;Åse;;;;", "1;;;Mia;;;;"], "contradicts the other corrections"),
    ],
)
def test_infer_score_invalid_correction_raises_input_error(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        infer_with_corrections(tmp_path, simulate_scored_rallies([0, 1, 0]), *rows)


@pytest.mark.parametrize("options", [{"points": 0}, {"points": 999}, {"games": 2}, {"cap": 20}])
def test_rules_invalid_options_raise_input_error(options):
    with pytest.raises(InputError, match="expected"):
        Rules(**options)


def test_infer_score_too_many_rallies_or_one_name_raises_input_error():
    with pytest.raises(InputError, match="1,001 rallies"):
        infer_score([build_shots(30 * n, 0, ["serve"])[0] for n in range(1001)])
    with pytest.raises(InputError, match="expected two names"):
        infer_score([], ["Alone"])


def test_infer_score_real_match_identifies_players_and_winners(real_data):
    (directory,) = real_data.glob("shuttleset22/Akane_YAMAGUCHI_CHEN_Yu_Fei_BWF_World*")
    counts = count_outcomes(read_complete_match(directory))
    assert counts["name_correct"] == counts["shots"]
    assert counts["winner_correct"] >= 0.9 * counts["rallies"]
    assert counts["winner_wrong"] <= 0.01 * counts["rallies"]
