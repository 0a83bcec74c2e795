"""Commentator inference over the videos of a dataset, on one or several processes."""

from collections.abc import Sequence

from accelerate.utils import gather_object

from courtside.commentary.labeled_period import commentate_period
from courtside.commentary.live import load_commentator
from courtside.progress import create_progress_bar
from courtside.runtime import get_process_state
from courtside_core.nn.precision import Precision
from courtside_core.records import Commentary

from .predicted_events import CommentaryPredictions, PredictedEvent, build_predicted_event
from .recordings import Recording

SHUFFLE_SEED = 0
_COUNTS = ("frames", "lines", "generated", "replaced", "line_seconds")


def predict_recordings(
    model: str, recordings: Sequence[Recording], *, generate: bool, shuffle: bool, precision: Precision
) -> tuple[CommentaryPredictions, CommentaryPredictions]:
    """Return the predictions on true clips and, if `shuffle`, on shuffled clips, on every process."""
    state = get_process_state()
    commentator = load_commentator(model, precision=precision)
    local_recordings = list(enumerate(recordings))[state.process_index :: state.num_processes]
    local_results = []
    with create_progress_bar("Commentating", len(local_recordings), "video") as progress:
        for index, recording in local_recordings:
            assert recording.video
            result = commentate_period(
                commentator,
                recording.video,
                roster=recording.roster,
                ball=recording.ball,
                true_windows=[(event.start_s, event.end_s) for event in recording.events],
                shuffle_seed=SHUFFLE_SEED if shuffle else None,
                generate=generate,
            )
            local_results.append((index, result))
            progress.update()
    results = [result for _, result in sorted(gather_object(local_results), key=lambda pair: pair[0])]

    def build_events(lines: Sequence[Commentary]) -> list[PredictedEvent]:
        return [build_predicted_event(line, model) for line in lines]

    predictions = CommentaryPredictions(
        [build_events(result.streamed) for result in results],
        build_events([line for result in results for line in result.on_true_windows]),
        {name: sum(getattr(result.statistics, name) for result in results) for name in _COUNTS}
        | {"seconds": sum(result.seconds for result in results)},
    )
    shuffled_events = build_events([line for result in results for line in result.on_shuffled_windows])
    return predictions, CommentaryPredictions(on_true_windows=shuffled_events)
