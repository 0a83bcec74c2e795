"""`CommentaryStream`: causality, chunk invariance, bounded memory, threading and name decoding."""

import threading
import tracemalloc
from concurrent.futures import Future
from itertools import count
from threading import current_thread, main_thread

import numpy as np
import pytest
import torch

from courtside_core.errors import InputError, ModelError
from modeling_nbastream.fact_check import is_faithful
from modeling_nbastream.facts import EVENT_TYPES, ROLES
from modeling_nbastream.generation.sentence_generator import SentenceGenerator
from modeling_nbastream.layers.localizer import EndingTrigger
from modeling_nbastream.layers.semantics import SemanticsOutput, stack_windows
from modeling_nbastream.modeling_nbastream import NbaStreamForCommentary
from modeling_nbastream.streaming.event_decoder import EventDecoder
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.roster import Roster, RosterEntry
from tests.utils.tiny_commentator import (
    build_tiny_commentator,
    build_tiny_nbastream_config,
    generate_block_frames,
    get_comparable_fields,
    stream_frames,
)

FRAMES = generate_block_frames(240)


@pytest.fixture(scope="module")
def lines(commentator):
    actual_lines = stream_frames(commentator, FRAMES)
    assert len(actual_lines) >= 8
    return actual_lines


@pytest.mark.parametrize("chunk_size", [1, 7, 240])
def test_push_any_chunk_size_yields_same_events(commentator, lines, chunk_size):
    rechunked_lines = stream_frames(commentator, FRAMES, chunk_size)
    assert get_comparable_fields(rechunked_lines) == get_comparable_fields(lines)
    assert [line.confidence for line in rechunked_lines] == pytest.approx(
        [line.confidence for line in lines], abs=2e-3
    )


@torch.no_grad()
def test_forward_complete_video_matches_streamed_events(commentator, lines):
    model, processor = commentator
    output = model(**processor(FRAMES))
    exceeds_threshold = (output.ending_logits[0].sigmoid() > model.config.threshold).tolist()
    end_steps = []
    for step, is_above in enumerate(exceeds_threshold):
        if (
            is_above
            and not (step and exceeds_threshold[step - 1])
            and (not end_steps or step - end_steps[-1] >= 6)
        ):
            end_steps.append(step)
    lengths_s = model.localizer.predict_event_lengths_s(output.states[0], torch.tensor(end_steps)).tolist()
    assert [line.end_s for line in lines] == pytest.approx(np.divide(end_steps, 6), abs=1e-3)
    starts_s = np.maximum(np.divide(end_steps, 6) - lengths_s, 0)
    assert [line.start_s for line in lines] == pytest.approx(starts_s, abs=1e-3)

    observations = model.observer(**processor(FRAMES))
    windows = [
        observations[round(start * 6) : end + 1] for start, end in zip(starts_s, end_steps, strict=True)
    ]
    probabilities = model.semantics(*stack_windows(windows)).event_logits.softmax(-1).amax(-1)
    assert [line.confidence for line in lines] == pytest.approx(probabilities.tolist(), abs=2e-3)


@pytest.mark.parametrize("line_index", [1, 4, 6])
def test_push_future_frames_do_not_change_earlier_lines(commentator, lines, line_index):
    frame_count = round(lines[line_index].emitted_s * 6) + 1
    assert get_comparable_fields(stream_frames(commentator, FRAMES[:frame_count])) == get_comparable_fields(
        lines[: line_index + 1]
    )
    changed_lines = stream_frames(
        commentator, np.concatenate([FRAMES[:frame_count], generate_block_frames(100, seed=1)])
    )
    assert get_comparable_fields(changed_lines[: line_index + 1]) == get_comparable_fields(
        lines[: line_index + 1]
    )
    assert get_comparable_fields(changed_lines) != get_comparable_fields(lines[: len(changed_lines)])


def test_push_any_frame_rate_encodes_each_frame_once(commentator, lines):
    model, processor = commentator
    batch_sizes = []
    hook = model.observer.register_forward_hook(lambda _, __, output: batch_sizes.append(len(output)))
    with model.stream(processor) as stream:
        # Simulate a 30 fps camera that reuses one frame buffer.
        buffer, actual_lines = np.empty_like(FRAMES[0]), []
        for index in range(5 * len(FRAMES)):
            buffer[:] = FRAMES[index // 5] if index % 5 == 0 else 0
            actual_lines += stream.push(buffer, 100 + index / 30)
        assert get_comparable_fields(actual_lines + stream.flush()) == get_comparable_fields(lines)
        assert sum(batch_sizes) == len(FRAMES)
        stream.reset()
        stream.push(FRAMES[:20], np.arange(20) / 2)
        assert (stream.events.step_count, stream.statistics.frames) == (58, 20)
    hook.remove()


def test_reset_clears_previous_video(commentator, lines):
    model, processor = commentator
    with model.stream(processor) as stream:
        stream.push(generate_block_frames(50, seed=2))
        stream.reset()
        assert get_comparable_fields(stream.push(FRAMES) + stream.flush()) == get_comparable_fields(lines)


def test_push_long_stream_keeps_memory_bounded(commentator):
    model, processor = commentator

    def get_buffer_bytes():
        return sum(
            value.untyped_storage().nbytes()
            for value in vars(stream.events).values()
            if torch.is_tensor(value)
        )

    with model.stream(processor) as stream:
        stream.push(FRAMES)
        initial_bytes = get_buffer_bytes()
        tracemalloc.start()
        for _ in range(3):
            stream.push(FRAMES)
        allocated_bytes, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert 0 < get_buffer_bytes() == initial_bytes
        assert allocated_bytes < 200_000


def test_detect_ending_fires_once_per_rising_edge():
    trigger = EndingTrigger(0.5, min_gap_steps=3)
    probabilities = [0.1, 0.6, 0.9, 0.9, 0.9, 0.2, 0.7, 0.2, 0.8, 0.8, 0.5, 0.51]
    assert [
        step for step, probability in enumerate(probabilities) if trigger.detect_ending(step, probability)
    ] == [1, 6, 11]


def test_push_pending_generation_does_not_block(monkeypatch):
    model, processor = build_tiny_commentator(generator=True)
    resume_event, original_write = threading.Event(), SentenceGenerator.write
    monkeypatch.setattr(
        SentenceGenerator, "write", lambda *arguments: resume_event.wait(20) and original_write(*arguments)
    )
    with model.stream(processor) as stream:
        pushed_count = 0
        while len(stream._pending) < 3:
            assert stream.push(FRAMES[pushed_count]) == []
            pushed_count += 1
        resume_event.set()
        actual_lines = stream.flush()
    assert len(actual_lines) == 3
    assert (
        actual_lines[0].end_s
        < actual_lines[1].end_s
        < actual_lines[2].end_s
        == pytest.approx((pushed_count - 1) / 6, abs=1e-3)
    )


def test_stream_unfaithful_generator_falls_back_to_template():
    commentator = build_tiny_commentator(generator=True)
    template_lines = stream_frames(commentator, FRAMES[:80], generate=False)
    model, processor = commentator
    with model.stream(processor) as stream:
        assert get_comparable_fields(stream.push(FRAMES[:80]) + stream.flush()) == get_comparable_fields(
            template_lines
        )
        assert stream.statistics.generated == stream.statistics.replaced == len(template_lines) > 0
    model.config.use_fact_check = False
    unchecked_lines = stream_frames(commentator, FRAMES[:80])
    assert not any(
        is_faithful(line.text, parse_commentary(template_line.text))
        for line, template_line in zip(unchecked_lines, template_lines, strict=True)
    )


def test_stream_text_matches_record_fields(lines):
    for line in lines:
        facts = parse_commentary(line.text)
        assert facts.event_type == line.event_type
        assert len({player.name for player in facts.players}) == len(line.players) > 0


def test_stream_roster_restricts_names_and_omits_low_confidence(commentator, lines):
    roster = Roster((RosterEntry("B. Birch"), RosterEntry("Di Dogwood"), RosterEntry("Ed Elm")))
    assert {name for line in lines for name in line.players} - {"Bo Birch"}
    assert {name for line in stream_frames(commentator, FRAMES, roster=roster) for name in line.players} == {
        "B. Birch"
    }
    # Two of the three roster players are not in the model's vocabulary, so no name is confident.
    low_confidence_lines = stream_frames(
        build_tiny_commentator(identity_threshold=0.5), FRAMES, roster=roster
    )
    assert all(line.players == () and "a player" in line.text.lower() for line in low_confidence_lines)


def test_event_decoder_wrong_roster_omits_names_and_warns(commentator, caplog):
    model, _ = commentator
    decoder = EventDecoder(model.config, Roster((RosterEntry("Ann Alder"), RosterEntry("Bo Birch"))))
    decoder.config = build_tiny_nbastream_config(identity_threshold=0.5)

    def decode_name(probabilities):
        foul_logits = torch.eye(len(EVENT_TYPES))[None, EVENT_TYPES.index("foul")]
        identity_logits = torch.tensor(probabilities).log().expand(1, len(ROLES), -1)
        output = SemanticsOutput(
            event_logits=foul_logits, role_logits=torch.zeros(1, len(ROLES)), identity_logits=identity_logits
        )
        return decoder(output, 0)[0].main_player

    # The roster resolves an ambiguous prediction, but does not override a confident one.
    assert decode_name([0.3, 0.01, 0.68, 0.01]) == "Ann Alder"
    assert [decode_name([0.02, 0.0001, 0.97, 0.01]) for _ in range(7)] == [None] * 7
    assert not caplog.text
    for _ in range(3):
        decode_name([0.02, 0.0001, 0.97, 0.01])
    assert caplog.text.count("Check that the roster matches the game.") == 1


def test_event_decoder_diffuse_identities_do_not_warn(caplog):
    league_names = [f"Ann Alder{chr(97 + index // 26)}{chr(97 + index % 26)}" for index in range(400)]
    config = build_tiny_nbastream_config(players=league_names, identity_threshold=0.5)
    decoder = EventDecoder(config, Roster(tuple(map(RosterEntry, league_names[:26]))))
    output = SemanticsOutput(
        event_logits=torch.eye(len(EVENT_TYPES))[None, EVENT_TYPES.index("foul")],
        role_logits=torch.zeros(1, len(ROLES)),
        identity_logits=torch.zeros(1, len(ROLES), len(league_names)),
    )
    assert [decoder(output, 0)[0].main_player for _ in range(20)] == [None] * 20
    assert not caplog.text


def test_stream_untrained_model_raises_model_error(commentator):
    with pytest.raises(ModelError, match="localizer has never been trained"):
        NbaStreamForCommentary(build_tiny_nbastream_config()).stream(commentator[1])


def test_push_keyboard_interrupt_loses_no_line(commentator, monkeypatch):
    model, processor = commentator
    get_result, call_counter = Future.result, count()

    def interrupt_second_result(future):
        if current_thread() is main_thread() and next(call_counter) == 1:
            raise KeyboardInterrupt
        return get_result(future)

    monkeypatch.setattr(Future, "result", interrupt_second_result)
    with model.stream(processor) as stream:
        with pytest.raises(KeyboardInterrupt):
            stream.push(FRAMES[:80])
        assert get_comparable_fields(stream.flush()) == get_comparable_fields(
            stream_frames(commentator, FRAMES[:80])
        )


def test_get_display_name_ambiguous_initial_keeps_first_name(commentator):
    model, processor = commentator
    with model.stream(processor) as stream:
        assert [stream.events.decoder.get_display_name(name) for name in ("Bo Birch", "Cy Cedar")] == [
            "B. Birch",
            "Cy Cedar",
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAMES[:2] / 255,), "float64 of shape"),
        ((FRAMES[:2].transpose(0, 3, 1, 2),), "H x W x 3"),
        ((FRAMES[:2], [0.0]), "have the lengths 2, 1 and 2"),
        ((FRAMES[:2], [1.0, 0.5]), "non-decreasing"),
        ((FRAMES[:2], [0, 33_000_000]), "Pass times_s in seconds"),
        ((FRAMES[:2], None, np.zeros((2, 2))), "points has shape"),
        ((FRAMES[:2], None, np.full((2, 2, 2), 40)), "points has the coordinate 40; expected fractions"),
    ],
)
def test_push_invalid_input_raises_input_error(commentator, arguments, message):
    model, processor = commentator
    with model.stream(processor) as stream, pytest.raises(InputError, match=message):
        stream.push(*arguments)
