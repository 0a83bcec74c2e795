"""Name matching against rosters. The players are fictional."""

import pytest

from modeling_nbastream.text.player_names import abbreviate_name
from modeling_nbastream.text.roster import Roster, RosterEntry

TEAMS = {
    "EAS": ["Ben Oakley", "Živko Šulc", "Jalen Vance", "Tom Marsh Jr.", "Dan Reyes Soto", "Gus Bello II"],
    "WES": ["Jaylin Vance", "Tiago da Costa", "Tim Marsh", "Nicolas Lund-Ames", "Đuro Dëmar", "E. Quill"],
}
ROSTER = Roster(tuple(RosterEntry(name, team) for team, names in TEAMS.items() for name in names))


@pytest.mark.parametrize(
    ("player", "spellings"),
    [
        ("Ben Oakley", ["B. Oakley", "B.Oakley", "b oakley", "OAKLEY", "Oakley, Ben", "Benjamin Oakley"]),
        ("Živko Šulc", ["Z. Sulc", "Sulc", "Z\u030c. S\u030culc"]),
        ("Đuro Dëmar", ["Duro Demar"]),
        ("Tom Marsh Jr.", ["T. Marsh Jr.", "T. Marsh Jr", "Tom Marsh", "Marsh Jr.", "Tom Marsh, Jr."]),
        ("Tim Marsh", ["T. Marsh"]),
        ("Jalen Vance", ["Jal. Vance"]),
        ("Dan Reyes Soto", ["D. Reyes Soto", "Reyes Soto"]),
        ("Tiago da Costa", ["da Costa", "T. Da Costa"]),
        ("Gus Bello II", ["G. Bello"]),
        ("Nicolas Lund-Ames", ["Nic Lund Ames"]),
        ("E. Quill", ["Eli Quill"]),
    ],
)
def test_match_name_any_spelling_resolves_to_one_player(player, spellings):
    assert {(match.status, match.entry.name) for match in map(ROSTER.match_name, spellings)} == {
        ("known", player)
    }


def test_match_name_identical_initials_require_team():
    assert ROSTER.match_name("J. Vance") == ("ambiguous", None)
    assert (
        ROSTER.resolve_name("J. Vance", "wes").name
        == ROSTER.resolve_name("Vance", "WES").name
        == "Jaylin Vance"
    )


def test_match_name_distinguishes_invented_from_absent():
    assert ROSTER.match_name("Boris Oakley") == ("invented", RosterEntry("Ben Oakley", "EAS"))
    assert {ROSTER.match_name(name).status for name in ("K. Oakley", "G. Bello III", "Ken Haddad", "")} == {
        "absent"
    }


def test_from_names_lists_each_player_once_by_initial():
    names = [
        "Boris Oakley",
        "B. Oakley",
        "Ben Oakley",
        "Oakley",
        "Z. Sulc",
        "Z. Sulc",
        "Z. Šulc",
        "Ken Haddad",
    ]
    names += [
        "T. Marsh Jr.",
        "T. Marsh",
        "Gus Bello",
        "G. Bello II",
        "Jal. Vance",
        "Jay. Vance",
        "Jalen Vance",
    ]
    expected = [
        "B. Oakley",
        "G. Bello II",
        "Jal. Vance",
        "Jay. Vance",
        "K. Haddad",
        "T. Marsh",
        "T. Marsh Jr.",
    ]
    assert sorted(entry.name for entry in Roster.from_names(names).entries) == [*expected, "Z. Šulc"]


def test_abbreviate_name_shortens_only_full_first_names():
    input_names = ["Tom Marsh Jr.", "Jal. Vance", "da Costa", "Marsh Jr.", "Nando", "P.J. Lund"]
    assert list(map(abbreviate_name, input_names)) == ["T. Marsh Jr.", *input_names[1:5], "P. Lund"]


def test_match_name_middle_initial_is_optional_and_disambiguates():
    roster = Roster(tuple(map(RosterEntry, ["Tom J. Marsh", "Max D. Vance", "Max E. Vance", "Leo Okoro"])))
    for name in ("T. Marsh", "Tom Marsh", "Tom J Marsh", "Marsh, Tom J.", "T. J. Marsh", "Marsh"):
        assert roster.match_name(name) == ("known", roster.entries[0])
    assert [roster.resolve_name(name) for name in ("Max E. Vance", "Leo B. Okoro")] == list(
        roster.entries[2:]
    )
    assert roster.match_name("M. Vance").status == "ambiguous"
    assert abbreviate_name("Tom J. Marsh Jr.") == "T. Marsh Jr."


def test_match_name_omitted_middle_name_matches_but_partial_surname_does_not():
    roster = Roster((RosterEntry("Yan Kono Lindé"), RosterEntry("Tay Marsh-Davies")))
    assert roster.match_name("Y. Linde") == ("known", roster.entries[0])
    assert roster.match_name("T. Davies").status == roster.match_name("K. Linde").status == "absent"
