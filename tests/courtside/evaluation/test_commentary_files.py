"""Property tests of commentary prediction files, and of matching their events to true events."""

import csv
import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.evaluation.basketball.predicted_events import CommentaryPredictions, PredictedEvent
from courtside.evaluation.basketball.prediction_files import EventEntry, read_predictions, write_predictions
from courtside.evaluation.basketball.recordings import Recording
from courtside.evaluation.basketball.timing import match_recordings
from courtside_core.errors import InputError
from dataset_scripts.basketball.periods import AnnotatedEvent
from modeling_nbastream.facts import EVENT_TYPES, Facts
from modeling_nbastream.text.roster import Roster


def build_recording(game, windows=((10, 18),)):
    events = [AnnotatedEvent(*window, "", Facts()) for window in windows]
    return Recording(f"{game}/Q1", game, (1,), f"{game}/Q1.mp4", None, None, Roster(), events)


SPLIT = [build_recording("0011"), build_recording("0022")]

seconds = st.integers(0, 4000).map(lambda hundredths: hundredths / 100)
windows = st.tuples(seconds, seconds).map(sorted)
texts = st.text("aé ,;\"'=<\n", max_size=12).map(lambda middle: f"So {middle} good")
predicted_events = st.builds(
    lambda window, *fields: PredictedEvent(*window, *fields),
    windows,
    texts,
    st.sampled_from(EVENT_TYPES),
    st.none(),
    st.lists(st.sampled_from(["Ada O'Neal", "B. Šulc Jr.", "Cy Elm-Ash"]), max_size=2).map(tuple),
    st.none() | seconds,
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["given", "0011", "Q1", "q0", "OT99", "1:23.5", "9" * 5000, "C:\\0011\\Q00.mp4", "."]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=1),
    max_leaves=3,
)
changes = st.dictionaries(
    st.sampled_from([*EventEntry.__struct_fields__, "format_version", "caption", "start"]), values, max_size=2
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("predictions")


def write_table(path, rows, delimiter=","):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


@given(
    st.lists(st.lists(predicted_events, min_size=1, max_size=3), min_size=2, max_size=2),
    predicted_events,
    st.sampled_from(",;\t"),
)
def test_read_predictions_jsonl_or_table_round_trips(directory, streamed, prediction, delimiter):
    predictions = CommentaryPredictions(streamed, [replace(prediction, start_s=10, end_s=18)] * 2)
    write_predictions(SPLIT, directory / "ours.jsonl", "mine", predictions)
    assert read_predictions(directory / "ours.jsonl", SPLIT, SPLIT) == (predictions, "mine")
    rows = [json.loads(line) for line in (directory / "ours.jsonl").read_text(encoding="utf-8").splitlines()]
    rows = [row | {"game": int(row["game"]), "players": ";".join(row["players"])} for row in rows]
    table_path = write_table(directory / "sheet.csv", [{"reference": ""} | row for row in rows], delimiter)
    assert read_predictions(table_path, SPLIT, SPLIT) == (predictions, "mine")


@given(changes)
def test_read_predictions_arbitrary_entry_parses_or_names_file(directory, change):
    entry = {"game": "0011", "start_s": 1, "end_s": 2, "text": "A. Elm makes a dunk."} | change
    (directory / "any.json").write_text(json.dumps(entry))
    for path in (directory / "any.json", write_table(directory / "any.csv", [entry])):
        try:
            streamed = read_predictions(path, SPLIT, SPLIT)[0].streamed
        except InputError as error:
            assert path.name in str(error)
        else:
            assert match_recordings(streamed, SPLIT).response_counts.sum() == 1


@given(
    st.binary(max_size=40),
    st.sampled_from([b"", b"start,end,text\n1,2,", b'{"start": 1, "end": 2, "text": ']),
)
def test_read_predictions_arbitrary_bytes_parse_or_raise_input_error(directory, tail, head):
    for name in ("0011_Q1.csv", "0011_Q1.jsonl"):
        (directory / name).write_bytes(head + tail)
        with suppress(InputError):
            assert len(read_predictions(directory / name, SPLIT, SPLIT)[0].streamed) == 2


@given(st.lists(predicted_events, max_size=6), st.lists(windows, min_size=1, max_size=4), st.randoms())
def test_match_recordings_any_order_counts_each_prediction_once(predictions, true_windows, rng):
    matches = match_recordings([predictions], [build_recording("0011", true_windows)])
    assert matches.response_counts.sum() == len(predictions)
    for prediction, (start_s, end_s), is_close in zip(
        matches.predictions, true_windows, matches.is_close, strict=True
    ):
        assert prediction is None or max(prediction.start_s, start_s) < min(prediction.end_s, end_s)
        errors_s = (
            [round(abs(prediction.start_s - start_s), 2), round(abs(prediction.end_s - end_s), 2)]
            if prediction
            else [9]
        )
        assert is_close == (max(errors_s) <= 2)
    shuffled_matches = match_recordings(
        [rng.sample(predictions, len(predictions))], [build_recording("0011", true_windows)]
    )
    assert shuffled_matches.predictions == matches.predictions
    np.testing.assert_array_equal(shuffled_matches.response_counts, matches.response_counts)
