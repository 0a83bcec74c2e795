from itertools import product

import pytest
from huggingface_hub import ModelCard

from courtside.bundled.rebuild.sources import SourceDirectory, get_split
from courtside.bundled.rebuild.starter_captions import CLAUSES, format_caption, parse_caption_facts
from courtside.bundled.rebuild.tracked_matches import estimate_label_lag, iter_tracked_matches
from courtside.pretrained import WEIGHTS_DIRECTORY
from courtside_core.shot_labels import SHOT_TYPES
from modeling_bfmd.shot_vocabulary import find_shot_types


def test_bundled_weights_are_small_safetensors_with_noncommercial_license():
    directories = list(WEIGHTS_DIRECTORY.iterdir())
    assert len(directories) == 4
    assert sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.rglob("*") if path.is_file()) < 25e6
    for directory in directories:
        assert {path.suffix for path in directory.iterdir()} == {".json", ".md", ".safetensors"}
        assert ModelCard.load(directory / "README.md").data.license == "cc-by-nc-4.0"


def test_parse_caption_facts_inverts_format_caption():
    choices = [[None, *wordings] for wordings in CLAUSES.values()]
    for shot_type, *values in product(SHOT_TYPES, *choices):
        facts = dict(zip(CLAUSES, values, strict=True))
        caption = format_caption(shot_type, facts)
        assert find_shot_types(caption) == [shot_type]
        assert parse_caption_facts(caption) == {fact_name: fact for fact_name, fact in facts.items() if fact}
    assert (
        format_caption("net_shot", {"direction": "cross-court"}) == "[PLAYER] plays a net shot cross-court."
    )


def test_get_split_distinguishes_similar_names():
    assert [get_split(name) for name in ("0014_002", "00014", "00011", "0011_001")] == [
        "test",
        "train",
        "validation",
        "train",
    ]


@pytest.mark.slow
def test_iter_tracked_matches_joins_shuttleset_labels(real_data, tmp_path):
    matches = dict(iter_tracked_matches(SourceDirectory(real_data), tmp_path))
    shots = {
        name: [shot for _, shot_list in rallies for shot in shot_list] for name, rallies in matches.items()
    }
    assert (len(matches), sum(map(len, shots.values()))) == (34, 18_434)
    assert (
        sum(bool(shot["shot_type"]) for name in shots if get_split(name) == "test" for shot in shots[name])
        == 2890
    )
    assert sum("hand" not in shot for shot_list in shots.values() for shot in shot_list) == 4
    assert {
        estimate_label_lag(rallies) for name, rallies in matches.items() if get_split(name) != "test"
    } == {0, 2}
