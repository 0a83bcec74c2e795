"""A fake commentator that reads its lines from a file next to the video. As a script, it runs the CLI."""

import json
from types import SimpleNamespace

from courtside.cli import main
from courtside.evaluation.basketball import predict
from courtside_core.records import Commentary
from modeling_nbastream.streaming.commentary_stream import StreamStatistics


def load_commentator(name, precision):
    return name


def commentate_period(commentator, video, *, roster, ball, true_windows, shuffle_seed, generate):
    """Return the reference texts. `streamed` omits the first event, and delays the others by 0.5 s."""
    texts = {(start, end): text for start, end, text in json.loads(video.with_suffix(".lines").read_text())}
    references = [texts[window] for window in true_windows]

    def build_lines(texts, offset_s=0):
        return [
            Commentary(start + offset_s, end + offset_s, end + 1, "unknown", None, (), 0.5, text)
            for (start, end), text in zip(true_windows, texts, strict=True)
        ]

    return SimpleNamespace(
        streamed=build_lines(references, 0.5)[1:],
        on_true_windows=build_lines(references),
        on_shuffled_windows=[] if shuffle_seed is None else build_lines(references[1:] + references[:1]),
        statistics=StreamStatistics(
            600, len(references) - 1, 4 * generate, int(generate), 0.25 * (len(references) - 1)
        ),
        seconds=10.0,
    )


def install_scripted_commentator(set_attribute):
    for fake in (load_commentator, commentate_period):
        set_attribute(predict, fake.__name__, fake)


if __name__ == "__main__":
    install_scripted_commentator(setattr)
    main()
