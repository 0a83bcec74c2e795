import numpy as np

from modeling_bfmd.detection.hit_decoding import decode_hits


def decode_peaks(*peaks):
    """Return the (step, side) hits decoded from (step, side, probability) `peaks`, at 30 steps per second."""
    probabilities = np.zeros((600, 2))
    for step, side, probability in peaks:
        probabilities[step, side] = probability
    return [(round(hit.time_s * 30), hit.side) for hit in decode_hits(np.arange(600) / 30, probabilities)]


def test_decode_hits_weak_peak_is_kept_only_to_restore_alternation():
    assert decode_peaks((10, 0, 0.9), (40, 1, 0.1), (70, 0, 0.9)) == [(10, 0), (40, 1), (70, 0)]
    assert decode_peaks((10, 0, 0.9), (40, 1, 0.9), (70, 0, 0.1)) == [(10, 0), (40, 1)]


def test_decode_hits_repeated_side_is_kept_only_if_confident():
    assert decode_peaks((10, 0, 0.9), (25, 0, 0.5), (40, 1, 0.9)) == [(10, 0), (40, 1)]
    assert decode_peaks((10, 0, 0.95), (70, 0, 0.95)) == [(10, 0), (70, 0)]


def test_decode_hits_enforces_min_interval_and_resets_after_rally_gap():
    assert decode_peaks((10, 0, 0.9), (12, 1, 0.8)) == [(10, 0)]
    assert decode_peaks((10, 0, 0.6), (400, 0, 0.6)) == [(10, 0), (400, 0)]
    assert decode_peaks() == []
