"""Parsing of captions, and the round trip through templates. The players are fictional."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling_nbastream.actions import (
    SHOT_BASES,
    SHOT_MODIFIERS,
    TURNOVER_VIOLATIONS,
    is_valid_action,
    normalise_action,
    shot_attributes,
)
from modeling_nbastream.fact_check import is_faithful, replace_names
from modeling_nbastream.facts import (
    ATTRIBUTE_VALUES,
    EVENT_TYPES,
    FAMILIES,
    FREE_THROW,
    ROLES,
    UNKNOWN,
    Facts,
    Play,
)
from modeling_nbastream.text.parser import MAX_CAPTION_LENGTH, parse_commentary
from modeling_nbastream.wording import describe

NAMES = ["B. Oakley", "Tom Marsh Jr.", "Jal. Vance", "T. da Costa", "De'Ron O'Hare", "Ž. Šulc", "G. Bello II"]
NAMES += ["P.J. Lund-Ames", "Nando", "D. Reyes Soto", "C. Adams", "A. Quill Sr."]
NAMES += ["P. J. Lund", "K.-A. Ames", "L. Ash a Vale", "Jayl. Vance", "M. al-Haddad", "OG Amadi", "Ẹ. Ọba"]
NAMES += ["Tom J. Marsh", "Ana B. C. da Vale Jr.", "M. K. Oakley"]
FOULS = ["personal", "shooting", "loose ball", "offensive", "charging", "take", "technical", "flagrant-1"]
FOULS = [f"{foul} foul" for foul in [*FOULS, "away-from-play", "clear path", "defensive three-second"]]
TURNOVERS = ["bad pass", "lost ball", "lost ball out-of-bounds", "step out-of-bounds", "offensive foul"]
TURNOVERS += [*TURNOVER_VIOLATIONS, "illegal screen"]
VIOLATIONS = ["kicked ball", "defensive goaltending", "lane", "jump ball", "delay of game"]
REBOUNDS = ["offensive rebound", "defensive rebound"]
FREE_THROWS = ["free throw", "free throw 2 of 3", "technical free throw", "flagrant free throw 1 of 2"]

names = st.none() | st.sampled_from(NAMES)
shot_actions = st.builds(
    lambda modifiers, base: normalise_action("shot", " ".join([*modifiers, base])),
    st.lists(st.sampled_from(SHOT_MODIFIERS), max_size=3),
    st.sampled_from([*SHOT_BASES, ""]),
)


def build_play_strategy(play_type, actions, **fields):
    return st.builds(Play, st.just(play_type), names, st.sampled_from(actions), **fields)


def build_shot_strategy(made, **fields):
    return st.builds(
        Play, st.just("shot"), names, shot_actions, st.sampled_from([2, 3]), st.just(made), **fields
    )


baskets = build_shot_strategy(True) | build_shot_strategy(True, assisted=st.just(True), teammate=names)
misses = build_shot_strategy(False) | build_shot_strategy(False, blocked=st.just(True), opponent=names)
rebounds, fouls = (
    build_play_strategy("rebound", [*REBOUNDS, None]),
    build_play_strategy("foul", [*FOULS, None]),
)
lone_plays = st.one_of(
    baskets,
    misses,
    rebounds,
    fouls,
    build_play_strategy("steal", ["bad pass", "lost ball", None], opponent=names),
    build_play_strategy("turnover", [*TURNOVERS, None]),
    build_play_strategy("violation", [*VIOLATIONS, None]),
    build_play_strategy("jump_ball", ["jump ball"], teammate=names, opponent=names),
    build_play_strategy("free_throw", FREE_THROWS, points=st.just(1), made=st.booleans()),
)
events = st.one_of(
    st.tuples(lone_plays),
    st.tuples(misses, rebounds),
    st.tuples(baskets, fouls),
    st.tuples(misses, rebounds, baskets | misses | fouls),
    st.tuples(misses, rebounds, misses, rebounds, baskets, fouls),
).map(Facts)


@settings(max_examples=400)
@given(events)
def test_parse_commentary_template_round_trip_is_exact(facts):
    assert parse_commentary(describe(facts)) == facts
    assert is_faithful(describe(facts), facts)


@settings(max_examples=150)
@given(events, events)
def test_is_faithful_template_of_other_facts_returns_false(facts, other):
    assert is_faithful(describe(other), facts) == (other == facts)


@given(
    st.sampled_from(EVENT_TYPES),
    shot_actions | st.sampled_from([*FOULS, *TURNOVERS, *VIOLATIONS, *REBOUNDS, UNKNOWN]),
    st.tuples(*(st.sampled_from([*values, UNKNOWN]) for values in ATTRIBUTE_VALUES.values())),
    st.dictionaries(st.sampled_from(ROLES), names),
)
@settings(max_examples=300)
def test_from_labels_any_classifier_output_round_trips(event_type, action, attributes, by_role):
    facts = Facts.from_labels(event_type, action, attributes, by_role)
    assert facts.event_type == event_type
    assert facts.action in (action, UNKNOWN, "jump ball")
    assert all(by_role[role] == name for name, role in facts.players)
    assert parse_commentary(describe(facts)) == facts


@pytest.mark.parametrize(
    ("caption", "event_type", "family", "action", "attributes", "players"),
    [
        (
            "B. Oakley makes a driving finger roll two-pointer, assisted by T. Marsh Jr. R. Vance commits a "
            "shooting personal foul.",
            "shot_foul_chain",
            "layup",
            "driving finger roll layup",
            "shot 2pt made foul none",
            {"B. Oakley": "shooter", "T. Marsh Jr.": "assister", "R. Vance": "fouler"},
        ),
        (
            "C. Adams misses a step back jump shot. L. Okoro grabs the defensive rebound after Carl Adams' "
            "missed three-pointer.",
            "3pt_missed_rebound",
            "three_point_shot",
            "step back jump shot",
            "shot 3pt missed defensive_rebound none",
            {"C. Adams": "shooter", "L. Okoro": "rebounder"},
        ),
        (
            "C. Adams' hook two-pointer is blocked by T. Marsh Jr. L. Okoro grabs the offensive rebound "
            "after C. Adams's hook two-pointer is blocked. T. Marsh Jr. blocks C. Adams's hook.",
            "block_chain",
            "block",
            "hook",
            "shot 2pt missed offensive_rebound none",
            {"C. Adams": "shooter", "T. Marsh Jr.": "blocker", "L. Okoro": "rebounder"},
        ),
        (
            "R. Vance misses a dunk two-pointer. L. Okoro grabs the offensive rebound. E. Quill's tip layup "
            "two-pointer is missed.",
            "putback_chain",
            "dunk",
            "dunk",
            "shot 2pt missed putback_missed none",
            {"R. Vance": "shooter", "L. Okoro": "rebounder", "E. Quill": "putback_shooter"},
        ),
        (
            "R. Vance misses a fadeaway jumper, and L. Okoro secures the defensive rebound",
            "2pt_missed_rebound",
            "jump_shot",
            "fadeaway jump shot",
            "shot 2pt missed defensive_rebound none",
            {"R. Vance": "shooter", "L. Okoro": "rebounder"},
        ),
        (
            "Ž. Šulc steals the ball from T. da Costa on a lost ball.",
            "steal",
            "steal",
            "lost ball",
            "non_shot none none none steal",
            {"Ž. Šulc": "stealer", "T. da Costa": "ball_loser"},
        ),
        (
            "  R. Vance is called for a\ntraveling violation. ",
            "turnover",
            "turnover_violation",
            "traveling",
            "non_shot none none none turnover",
            {"R. Vance": "ball_loser"},
        ),
        (
            "Jump ball between Rob Vance and Leo Okoro, E. Quill recovers the tip.",
            "jump_ball",
            "jump_ball",
            "jump ball",
            "non_shot none none none jump_ball",
            {"Rob Vance": "jumper", "Leo Okoro": "second_jumper", "E. Quill": "tip_receiver"},
        ),
    ],
)
def test_parse_commentary_captions_yield_all_labels(caption, event_type, family, action, attributes, players):
    facts = parse_commentary(caption)
    assert (facts.event_type, facts.family, facts.action, facts.unparsed) == (event_type, family, action, ())
    assert family in FAMILIES
    assert list(facts.attributes) == attributes.split()
    assert list(facts.players) == list(players.items())
    rebuilt_facts = Facts.from_labels(event_type, action, facts.attributes, dict(facts.roles))
    assert (rebuilt_facts.action, rebuilt_facts.attributes, rebuilt_facts.players) == (
        action,
        facts.attributes,
        facts.players,
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "What a night in this arena!",
        "R. Vance takes a timeout.",
        "R. Vance makes a running start.",
        "R. Vance never makes a layup.",
        "R. Vance commits no foul.",
        "R. Vance makes no layup.",
        "He makes a layup.",
        "<0> makes a layup.",
        "R. Vance clanks one off the rim. L. Okoro grabs the defensive rebound.",
    ],
)
def test_parse_commentary_unparsable_text_is_unknown(text):
    facts = parse_commentary(text)
    assert (facts.event_type, facts.action, facts.family, facts.players) == (UNKNOWN, UNKNOWN, UNKNOWN, ())
    assert bool(facts.unparsed) == bool(text)


@pytest.mark.parametrize(
    ("text", "canonical_text"),
    [
        ("X makes a driving DUNK, with an assist by Y.", "X makes a driving dunk, assisted by Y."),
        ("X makes Jump Shot three-pointer (assisted by Y).", "X makes a jump shot three, assisted by Y."),
        ("X misses a layup, blocked by Y.", "X's layup is blocked by Y."),
        ("X misses a layup. X's layup is blocked by Y.", "X's layup is blocked by Y."),
        ("X's layup is blocked by Y. X misses a layup.", "X's layup is blocked by Y."),
        ("Y grabs the rebound after blocking X's hook.", "X's hook is blocked by Y. Y grabs the rebound."),
        ("X misses a dunk. X grabs the rebound after his own miss.", "X misses a dunk. X gets the rebound."),
        ("X commits a Flagrant foul type 2.", "X commits a flagrant-2 foul."),
        ("X is called for a defensive 3-second violation.", "X commits a defensive three-second foul."),
        ("X is called for an offensive three-second violation.", "X commits a three-second turnover."),
        ("X commits a turnover due to a lost ball.", "X loses the ball."),
        ("X turns over the ball by losing the ball out of bounds.", "X loses the ball out-of-bounds."),
        ("X travels, resulting in a turnover.", "X is called for a traveling violation."),
        ("X is called for a kicked ball.", "X is called for a kicked ball violation."),
        ("X throws a bad pass. Y steals the ball.", "Y steals the ball from X on a bad pass."),
        ("A jump ball between X and Y, tip to X.", "Jump ball between X and Y, X recovers the tip."),
    ],
)
def test_parse_commentary_paraphrases_yield_same_facts(text, canonical_text):
    facts, expected = (
        parse_commentary(words.replace("X", "R. Vance").replace("Y", "L. Okoro"))
        for words in (text, canonical_text)
    )
    assert facts == expected
    assert facts.plays
    assert not facts.unparsed


def test_parse_commentary_blocked_tip_is_second_shot():
    facts = parse_commentary("R. Vance misses a layup. R. Vance's tip layup is blocked by L. Okoro.")
    assert facts.event_type == "putback_chain"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Oak makes a dunk, assisted by Elm. Yew commits a foul.", ["Oak", "Elm", "Yew"]),
        ("Oak makes a dunk, assisted by Elm. B. Yew commits a foul.", ["Oak", "Elm", "B. Yew"]),
        ("Oak steals the ball from Jal. Yew on a bad pass.", ["Oak", "Jal. Yew"]),
        ("Jump ball between Oak and Elm, ELK recovers the tip.", ["Oak", "Elm"]),
    ],
)
def test_parse_commentary_short_surnames_and_teams_are_not_first_names(text, names):
    assert [player.name for player in parse_commentary(text).players] == names


def test_parse_commentary_partial_sentence_lists_unparsed_remainder():
    facts = parse_commentary("R. Vance commits a personal foul on L. Okoro. The crowd boos.")
    assert facts.plays == (Play("foul", "R. Vance", "personal foul"),)
    assert facts.unparsed == ("on L. Okoro.", "The crowd boos.")


@given(st.text(max_size=80) | st.text("AB. a<0>'s,Jr", max_size=30))
def test_parse_commentary_arbitrary_text_returns_valid_event_type(text):
    assert parse_commentary(text).event_type in (*EVENT_TYPES, UNKNOWN)


PIECES = [*NAMES[:4], "a player", "A.", "de", "Jr.", "'s", ",", ".", "!", "<0>", "(", "and", "by", "a", "the"]
PIECES += ["makes a", "misses a", "layup", "three-pointer", "is blocked", "blocks", "grabs the rebound after"]
PIECES += [
    "assisted by",
    "steals the ball",
    "commits a",
    "foul",
    "Jump ball between",
    "free throw",
    "his own",
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join))
def test_parse_commentary_random_phrases_yield_only_input_names(text):
    facts = parse_commentary(text)
    assert facts.event_type in (*EVENT_TYPES, FREE_THROW, UNKNOWN)
    assert all(name in text for name, _ in facts.players)
    assert facts.plays or facts.unparsed or not text
    assert not facts.plays or describe(facts).endswith(".")


@pytest.mark.parametrize("prefix", ["", "Oak makes a ", "Oak grabs the rebound after a "])
def test_parse_commentary_long_repetitive_text_terminates(prefix):
    """Parse inputs on which a pattern with catastrophic backtracking would hang."""
    for piece in ("de ", "A. ", "Oak A. ", "!", "a-", "Oak-", "by Oak. ", "a player makes a layup and "):
        text = (prefix + piece * MAX_CAPTION_LENGTH)[: MAX_CAPTION_LENGTH - 2] + "?x"
        assert parse_commentary(text).unparsed
    assert parse_commentary(f"{prefix}layup. " * 100_000).event_type == UNKNOWN


MISS = Facts((Play("shot", "R. Vance", "driving layup", 2, False), Play("rebound", "L. Okoro", REBOUNDS[1])))
MISS_TEXT = "R. Vance misses a driving layup two-pointer. L. Okoro grabs the defensive rebound"


@pytest.mark.parametrize("ending", [".", " after R. Vance's missed layup.", " off the missed shot!"])
def test_is_faithful_correct_paraphrase_returns_true(ending):
    assert is_faithful(MISS_TEXT + ending, MISS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        MISS_TEXT + ". The crowd roars.",
        MISS_TEXT + ", his tenth of the night.",
        MISS_TEXT + ". E. Quill commits a personal foul.",
        MISS_TEXT + ". L. Okoro grabs the defensive rebound.",
        MISS_TEXT + " after E. Quill's missed layup.",
        MISS_TEXT + " after Rob Vance's missed layup.",
        MISS_TEXT + " after R. Vance's missed dunk.",
        MISS_TEXT + " after R. Vance's missed three-pointer.",
        MISS_TEXT + " after R. Vance's missed driving reverse layup.",
        MISS_TEXT + " after R. Vance's blocked layup.",
        MISS_TEXT + " after missing his layup.",
        MISS_TEXT.replace("misses", "makes"),
        MISS_TEXT.replace("driving ", ""),
        MISS_TEXT.replace("driving", "game-winning driving"),
        MISS_TEXT.replace("defensive ", ""),
        MISS_TEXT.replace("L. Okoro", "A player"),
        MISS_TEXT.replace("L. Okoro", "L. Okoro Jr."),
        MISS_TEXT.partition(". L")[0],
    ],
)
def test_is_faithful_added_dropped_or_changed_fact_returns_false(text):
    assert not is_faithful(text, MISS)


@pytest.mark.parametrize("name", ["#23", "no. 7", "姚小明", "=SUM(A1)", "<b>"])
def test_is_faithful_arbitrary_name_format_is_supported(name):
    facts = Facts((Play("steal", name, "bad pass", opponent="L. Okoro"),))
    assert is_faithful(f"{name} steals the ball from L. Okoro on a bad pass.", facts)
    assert not is_faithful(f"L. Okoro steals the ball from {name} on a bad pass.", facts)


def test_replace_names_adjusts_periods_and_possessives():
    text = "C. Adams' dunk is blocked by T. Marsh Jr. T. Marsh Jr. fouls C. Adams."
    swapped_text = replace_names(text, {"C. Adams": "T. Marsh Jr.", "T. Marsh Jr.": "C. Adams"})
    assert swapped_text == "T. Marsh Jr.'s dunk is blocked by C. Adams. C. Adams fouls T. Marsh Jr."


@pytest.mark.parametrize(
    ("play_type", "action", "spellings"),
    [
        ("shot", "pullup jump shot", ["Pullup Jump shot", "pullup", "3PT Pull-Up Jumper", "15' pullup Shot"]),
        ("shot", "running alley-oop dunk", ["Running Alley Oop Dunk Shot", "alley-oop running DUNK"]),
        ("shot", "driving finger roll layup", ["driving finger roll", "Driving Finger Roll Layup Shot"]),
        ("shot", "hook", ["Jump Hook Shot", "Hook"]),
        ("foul", "shooting foul", ["S.FOUL", "Shooting", "shooting personal FOUL"]),
        ("foul", "personal foul", ["P.FOUL", "Personal"]),
        ("foul", "charging foul", ["Offensive Charge", "charge offensive FOUL", "offensive charging foul"]),
        ("turnover", "bad pass out-of-bounds", ["Out of Bounds - Bad Pass Turnover"]),
        ("turnover", "three-second", ["3-second-violation TURNOVER", "3 Second Violation"]),
        ("free_throw", "free throw", ["Free Throw 1 of 1"]),
    ],
)
def test_normalise_action_log_and_caption_spellings_are_equal(play_type, action, spellings):
    assert {normalise_action(play_type, spelling) for spelling in [*spellings, action]} == {action}
    assert is_valid_action(play_type, action)


def test_shot_attributes_splits_base_and_modifiers():
    assert shot_attributes("driving floating bank jump shot") == (
        "jump shot",
        ("driving", "floating", "bank"),
    )
    assert shot_attributes("putback") == (None, ("putback",))
    assert shot_attributes("jump ball") == shot_attributes("bad pass") == (None, ())
