"""Tests of reading badminton predictions in the formats that other systems write."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.data.scored_shots import LabeledShot, ScoredShots
from courtside.evaluation.badminton.prediction_files import ShotPrediction, match_predictions, read_entries
from courtside_core.errors import InputError

MATCH = "Lee-3-vs.-Wang -F"
SMASH = LabeledShot("m/10", MATCH, "singles", f"videos/Open/{MATCH}.mp4", 10, 1, 0, "smash", "A smash.")
LIFT = replace(SMASH, shot_id="m/40", frame=40, shot_type="lift", caption="A lift.")
UNCAPTIONED = replace(SMASH, shot_id="m/70", frame=70, caption="")
SCORED = ScoredShots("test", None, [SMASH, LIFT], [UNCAPTIONED])
TEXTS = {10: 'Jokić smashes,\nthen "drops"; fast', 40: "Nothing named"}
EXPECTED = [ShotPrediction(TEXTS[10], "smash"), ShotPrediction(TEXTS[40], None)]


def build_rows(key, text="text"):
    return [{**key(frame), text: TEXTS[frame]} for frame in (40, 10)]


def build_id_key(frame):
    return {"shot_id": f"m/{frame}"}


def format_jsonl(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def format_table(items, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(items[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(items)
    return text.getvalue()


def write_and_read_predictions(directory, name, content, scored=SCORED):
    path = directory / name
    path.write_bytes(content.encode())
    return match_predictions(path, read_entries(path), scored)


FILE_CONTENTS = {
    "plain.jsonl": format_jsonl(build_rows(build_id_key)),
    "windows.JSONL": "\ufeff" + format_jsonl(build_rows(build_id_key)).replace("\n", "\r\n\r\n"),
    "lines.json": format_jsonl(build_rows(build_id_key, "prediction")),
    "coco.json": json.dumps(
        build_rows(lambda frame: {"image_id": f"m/{frame}", "id": frame}, "caption"), indent=1
    ),
    "wrapped.json": json.dumps({"version": 1, "results": build_rows(build_id_key)}),
    "mapping.json": json.dumps({f"m/{frame}": text for frame, text in TEXTS.items()}),
    "lists.json": json.dumps({f"m/{frame}": [text] for frame, text in TEXTS.items()}),
    "objects.json": json.dumps({f"m/{frame}": [{"caption": text}] for frame, text in TEXTS.items()}),
    "pandas.jsonl": format_jsonl(
        build_rows(lambda f: {"match": MATCH, "frame": float(f), "shot_type": float("nan"), "id": 0})
    ),
    "stem.jsonl": format_jsonl(build_rows(lambda frame: {"Video": MATCH, "Frame": str(frame)})),
    "path.csv": format_table(build_rows(lambda frame: {"video": rf"D:\clips\{MATCH}.mp4", "frame": frame})),
    "excel.csv": "\ufeffMy system;\r\n"
    + format_table(build_rows(lambda f: {"Shot ID": f"m/{f}"}, "Caption"), ";")
    + ";\r\n",
    "tabs.tsv": format_table(build_rows(build_id_key), "\t"),
    "uncaptioned_too.jsonl": format_jsonl(
        [*build_rows(build_id_key), {"shot_id": "m/70", "text": "A clear."}]
    ),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_read_entries_any_format_returns_same_predictions(tmp_path, name):
    assert write_and_read_predictions(tmp_path, name, FILE_CONTENTS[name]) == EXPECTED


def test_match_predictions_explicit_type_overrides_text(tmp_path):
    content = "shot_id;text;shot type;confidence\nm/10;A smash;Net Kill;0,5\nm/40;;;\n"
    assert write_and_read_predictions(tmp_path, "p.csv", content) == [
        ShotPrediction("A smash", "net_kill", 0.5),
        ShotPrediction(""),
    ]


def test_match_predictions_stripped_zeros_matches_unless_ambiguous(tmp_path):
    first_shot = replace(SMASH, match="0011", video="0011_001.mp4")
    second_shot = replace(first_shot, shot_id="other/10", video="0011_002.mp4")
    content = "match,frame,text\n11,10,x\n"
    assert write_and_read_predictions(tmp_path, "p.csv", content, replace(SCORED, shots=[first_shot])) == [
        ShotPrediction("x")
    ]
    with pytest.raises(InputError, match=r"row 2: .* matches several shots: m/10; other/10"):
        write_and_read_predictions(
            tmp_path, "p.csv", content, replace(SCORED, shots=[first_shot, second_shot])
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", format_jsonl(build_rows(build_id_key)[:1]), r"Missing \(1\): m/10"),
        (
            "p.jsonl",
            format_jsonl(build_rows(build_id_key) + build_rows(build_id_key)[:1]),
            r"Repeated \(1\): m/40 \(.*line 3\)",
        ),
        ("p.csv", "id,text\nm/10,a\nm/40,b\nm/41,c\n", r"Not in the test split \(1\): 'm/41' \(.*row 4\)"),
        ("p.json", '{"m/10": "a", "m/40": "b", "m/10": "c"}', "'m/10' more than once"),
        ("p.json", '{"m/10": ["a", "b"], "m/40": "b"}', "key 'm/10' does not have the expected layout"),
        ("p.json", '["a", "b"]', "entry 1 is 'a'; expected an object"),
        (
            "p.csv",
            "shot_id,caption,prediction\nm/10,a,b\n",
            "has caption and prediction; expected exactly one",
        ),
        ("p.csv", "shot_id,output\nm/10,a\n", "no column text or caption or prediction"),
        ("p.csv", "frame,text\n10,a\n", "row 2 does not identify a shot"),
        ("p.csv", "id,text,shot_type\nm/10,a,volley\nm/40,b,\n", "row 2: shot_type is 'volley'"),
        ("p.jsonl", '{"shot_id": "m/10", "output": "a"}', "line 1 has no text"),
        ("p.jsonl", format_jsonl(build_rows(build_id_key))[:-9], "not valid JSON or JSONL: .*line 2"),
        ("p.jsonl", '{"format_version": 2, "shot_id": "m/10", "words": []}', "version 2, .* Upgrade"),
        ("p.json", "[" * 100_000, "not valid JSON"),
        ("p.jsonl", "\n", "contains no predictions"),
        ("p.txt", "", "expected one of .jsonl, .json, .csv, .tsv, .xlsx"),
    ],
    ids=lambda value: value[:24],
)
def test_match_predictions_invalid_file_reports_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read_predictions(tmp_path, name, content)


def test_read_entries_format_version_1_loads():
    path = Path(__file__).with_name("version_1.predictions.jsonl")
    assert match_predictions(path, read_entries(path), SCORED) == [
        ShotPrediction("[PLAYER] plays a drop.", "drop", 0.75),
        ShotPrediction(""),
    ]


NAMES = st.sampled_from(
    ["shot_id", "text", "frame", "video", "match", "shot_type", "results", "system", "m/10"]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.just("m/10")
    | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=4),
)


@given(value=VALUES)
def test_read_entries_arbitrary_json_parses_or_raises_input_error(tmp_path_factory, value):
    try:
        predictions = write_and_read_predictions(
            tmp_path_factory.getbasetemp(), "any.json", json.dumps(value), replace(SCORED, shots=[SMASH])
        )
    except InputError as error:
        assert "any.json" in str(error)
    else:
        assert [type(prediction.text.encode()) for prediction in predictions] == [bytes]
