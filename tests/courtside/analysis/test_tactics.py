from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.analysis.match import Match, Rally, Stroke
from courtside.analysis.tactics.config import load_tactics
from courtside.analysis.tactics.patterns import compute_pattern_curves, find_patterns
from courtside_core.errors import InputError
from courtside_core.records import Shot
from courtside_core.shot_labels import SHOT_TYPES

DEFAULT_TACTICS = load_tactics()
TYPES = {"A": "smash", "C": "net_shot", "D": "lift", "?": None}


def build_rally(letters, start_s=0):
    """Return a rally with one stroke per letter. The players alternate, starting with player 0."""
    strokes = tuple(
        Stroke(Shot(0, start_s + n, 0, 0, None, TYPES[letter], None, ""), n % 2)
        for n, letter in enumerate(letters)
    )
    return Rally(1, strokes, 1, None, 0, 0)


def find_pattern_times(letters, pattern, player=0, tactics=DEFAULT_TACTICS):
    return [
        o.time_s
        for o in find_patterns(build_rally(letters), tactics)
        if (o.pattern, o.player) == (pattern, player)
    ]


def load_tactics_text(directory, text):
    (directory / "tactics.yaml").write_text(text, encoding="utf-8")
    return load_tactics(directory / "tactics.yaml")


def test_find_patterns_known_rally_returns_expected_times():
    letters = "CDADADAAD?DA"  # Player 0: C A A A D D. Player 1: D D D A ? A.
    assert {
        name: (find_pattern_times(letters, name), find_pattern_times(letters, name, 1))
        for name in DEFAULT_TACTICS.patterns
    } == {
        "Sustained attack": ([4, 6], []),
        "Set-up, then attack": ([2], []),
        "Counter-attack": ([], [7]),
        "Patient play": ([], []),
        "Sustained defence": ([10], [3, 5]),
    }


def test_get_category_default_tactics_cover_all_shot_types():
    assert {DEFAULT_TACTICS.get_category(name) for name in SHOT_TYPES} == {"attack", "control", "defence"}


@pytest.fixture(scope="module")
def windowed_tactics(tmp_path_factory):
    text = "window: 4\npatterns: {own: [control, defence, attack], both: [Net shot, opponent lift, smash]}"
    return load_tactics_text(tmp_path_factory.mktemp("tactics"), text)


@given(st.text("ACD?", min_size=1, max_size=24), st.sampled_from([0, 1]))
def test_find_patterns_arbitrary_rally_matches_brute_force_count(windowed_tactics, letters, player):
    player_letters = letters[player::2]
    for name, steps in DEFAULT_TACTICS.patterns.items():
        word = "".join(step.name[0].upper() for step in steps)
        assert len(find_pattern_times(letters, name, player)) == sum(
            player_letters.startswith(word, n) for n in range(len(player_letters))
        )

    def count_matches(sequence, word):
        triples = combinations(range(len(sequence)), 3)
        return len(
            {c for a, b, c in triples if c - a < 4 and sequence[a] + sequence[b] + sequence[c] == word}
        )

    cased_letters = [letter if n % 2 == player else letter.lower() for n, letter in enumerate(letters)]
    assert len(find_pattern_times(letters, "own", player, windowed_tactics)) == count_matches(
        player_letters, "CDA"
    )
    assert len(find_pattern_times(letters, "both", player, windowed_tactics)) == count_matches(
        cased_letters, "CdA"
    )


def test_compute_pattern_curves_change_of_tactics_is_tracked_and_pause_is_nan(tmp_path):
    rallies = [build_rally("ADADADAD", 20 * n) for n in range(20)] + [
        build_rally("DADADADA", 2000 + 20 * n) for n in range(20)
    ]
    curves = compute_pattern_curves(
        Match("", ("a", "b"), tuple(rallies), {}, None), load_tactics_text(tmp_path, "smoothing_s: 40")
    )
    early_index, pause_index, late_index = np.searchsorted(curves.times_s, [200, 1200, 2200])
    attack_rates = curves.intensity[:, list(DEFAULT_TACTICS.patterns).index("Sustained attack")]
    # In each rally, three of a player's four attacks follow another attack, which is a rate of 75%.
    assert attack_rates[:, early_index] == pytest.approx([75, 0], abs=0.5)
    assert attack_rates[:, late_index] == pytest.approx([0, 75], abs=0.5)
    assert np.isnan(attack_rates[:, pause_index]).all()


def test_load_tactics_partial_file_keeps_other_defaults(tmp_path):
    text = "\ufeffCategories:\r\n  Attack: Smash, net kill\r\n  control: [clear]\r\n  Defense: [lift]\r\n"
    tactics = load_tactics_text(tmp_path, text)
    assert list(tactics.patterns) == list(DEFAULT_TACTICS.patterns)
    assert [step.shot_types for step in tactics.patterns["Counter-attack"]] == [
        {"lift"},
        {"smash", "net_kill"},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "contains no settings"),
        ("patterns: [", "not valid YAML"),
        ("windows: 3", "unknown field `windows`"),
        ("window: 2", "Patient play has 3 steps"),
        ("smoothing_s: 0", "smoothing_s"),
        ("patterns: {x: []}", "patterns"),
        ("patterns: {x: [atack]}", "'atack' is not a category"),
        ("categories: {a: [smsh]}", "'smsh' is not a shot type"),
        ("categories: {a: [smash], b: [smash]}", "smash in two categories"),
        ("format_version: 99", "Upgrade"),
    ],
)
def test_load_tactics_invalid_file_raises_input_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_tactics_text(tmp_path, text)
