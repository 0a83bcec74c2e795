"""Sentences without gendered pronouns, for teams, and for free throws worth more than one point."""

import pytest

from modeling_nbastream.fact_check import has_gendered_pronoun, is_faithful, neutralize_possessives
from modeling_nbastream.facts import Facts, Play
from modeling_nbastream.generation.prompts import format_facts
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.wording import describe, describe_team_play

MISS = Play("shot", "R. Vance", "layup", 2, False)
REBOUND = Play("rebound", "R. Vance", "offensive rebound")
OWN_REBOUND = Facts((MISS, REBOUND))
REBOUND_PREFIX = "R. Vance misses a layup two-pointer. R. Vance grabs the offensive rebound after "


def test_describe_self_rebound_has_no_pronoun():
    assert describe(OWN_REBOUND) == REBOUND_PREFIX + "missing the layup two-pointer."


def test_describe_putback_sequence_repeats_only_first_shot():
    text = describe(Facts((MISS, REBOUND, MISS, REBOUND, MISS)))
    assert (text.count("grabs"), text.count("after")) == (2, 1)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("missing his layup.", "missing the layup."),
        ("missing her own layup.", "missing the layup."),
        ("his own miss.", "their own miss."),
        ("her own missed layup.", "their own missed layup."),
    ],
)
def test_neutralize_possessives_gendered_caption_keeps_facts(ending, expected):
    neutral_text = neutralize_possessives(REBOUND_PREFIX + ending)
    assert neutral_text == REBOUND_PREFIX + expected
    assert parse_commentary(REBOUND_PREFIX + ending) == parse_commentary(neutral_text) == OWN_REBOUND
    assert has_gendered_pronoun(REBOUND_PREFIX + ending, OWN_REBOUND)
    assert not has_gendered_pronoun(neutral_text, OWN_REBOUND)


def test_has_gendered_pronoun_surname_returns_false():
    facts = Facts((Play("foul", "Y. He", "personal foul"),))
    assert not has_gendered_pronoun("Y. He commits a personal foul.", facts)
    assert has_gendered_pronoun("Y. He commits a personal foul. She protests.", facts)


@pytest.mark.parametrize(
    ("play_type", "action", "team", "expected"),
    [
        ("violation", "delay of game", "Owls", "A delay of game violation is called on Owls."),
        ("violation", None, "76ers", "A violation is called on 76ers."),
        ("violation", "lane", None, "A lane violation is called."),
        ("turnover", "eight-second", "ELK", "An eight-second violation is called on ELK."),
        ("turnover", "inbound", "Night Owls", "An inbound turnover is charged to Night Owls."),
        ("turnover", None, None, "A turnover is committed."),
        ("foul", "technical foul", "Home", "A technical foul is called on the home team."),
    ],
)
def test_describe_team_play_any_team_name_round_trips(play_type, action, team, expected):
    play = Play(play_type, None, action)
    assert describe_team_play(play, team) == expected
    assert parse_commentary(expected) == Facts((play,))


def test_parse_commentary_passive_call_on_player_keeps_name():
    assert parse_commentary("A foul is called on R. Vance.") == Facts((Play("foul", "R. Vance"),))


@pytest.mark.parametrize(
    ("points", "made", "expected"),
    [
        (1, None, "R. Vance attempts a free throw."),
        (2, False, "R. Vance misses a free throw worth two points."),
        (3, True, "R. Vance makes a free throw worth three points."),
    ],
)
def test_describe_free_throw_above_one_point_includes_value(points, made, expected):
    facts = Facts((Play("free_throw", "R. Vance", "free throw", points, made),))
    assert describe(facts) == expected
    assert parse_commentary(expected) == facts
    assert (f"points: {points}" in format_facts(facts)) == (points > 1)
    assert is_faithful(expected.partition(" worth")[0], facts) == (points == 1)


def test_is_faithful_qualified_namesakes_are_distinguished():
    facts = Facts((Play("steal", "D. Marsh (OWL)", "lost ball", opponent="D. Marsh (ELK #12)"),))
    assert is_faithful("D. Marsh (OWL) steals the ball from D. Marsh (ELK #12) on a lost ball.", facts)
    assert not is_faithful("D. Marsh (ELK #12) steals the ball from D. Marsh (OWL) on a lost ball.", facts)
    assert not is_faithful("D. Marsh steals the ball from D. Marsh on a lost ball.", facts)
