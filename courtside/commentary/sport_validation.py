"""Detection of badminton input, for which a basketball model would report spurious events."""

import numpy as np
import torch

from courtside.pretrained import load_bundled_finder
from courtside_core.errors import NoPlayError
from courtside_core.heatmap_tracker import find_peaks
from courtside_core.video.reader import Video

_SAMPLE_INTERVAL_S, _MIN_SAMPLES, _MAX_SAMPLES = 20, 3, 24
# A broadcast shows the court about a third of the time.
_MIN_COURT_FRACTION = 1 / 6


@torch.inference_mode()
def reject_badminton_video(video: Video) -> None:
    """Raise `NoPlayError` if several sampled clips show a badminton court with a player on each side."""
    tracker = load_bundled_finder(torch.device("cpu")).players
    config = tracker.config
    sample_count = int(np.clip(video.duration_s / _SAMPLE_INTERVAL_S, _MIN_SAMPLES, _MAX_SAMPLES))
    context_offsets_s = np.arange(-config.context_frames, config.context_frames + 1) / config.rate_hz
    times_s = (np.arange(sample_count)[:, None] + 0.5) * video.duration_s / sample_count + context_offsets_s
    clip_indices = np.searchsorted(video.times_s, times_s).clip(max=video.frame_count - 1)
    height, width = config.image_size
    frames = {
        frame.index: frame.pixels
        for frame in video.stream((height, width), grey=True, indices=np.unique(clip_indices))
    }
    clips = [
        [frames[index] for index in indices] for indices in clip_indices if set(indices) <= frames.keys()
    ]
    if not clips:
        return
    output = tracker(torch.from_numpy(np.array(clips)))
    has_players = (find_peaks(output.logits, 1)[:, :, 0, 2] > 0.5).all(1)
    if (has_players & (output.view_logits > 0)).sum() >= max(2, _MIN_COURT_FRACTION * sample_count):
        raise NoPlayError(
            f"{video.path} shows badminton; expected basketball. Use `courtside caption` for it."
        )
