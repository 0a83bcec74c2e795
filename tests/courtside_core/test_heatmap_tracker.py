import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig, draw_heatmaps, find_peaks


@given(st.floats(4, 92), st.floats(4, 52))
def test_find_peaks_recovers_drawn_point(x, y):
    heatmaps = draw_heatmaps(torch.tensor([[[[x, y], [torch.nan, torch.nan]]]]), 56, 96)
    peaks = find_peaks(heatmaps.logit(1e-6), 1)
    assert_close(peaks[0, 0, 0], torch.tensor([x, y, 1.0]), atol=0.01, rtol=0)


def test_find_peaks_equal_neighbors_form_one_peak():
    logits = torch.full((1, 1, 6, 8), -9.0)
    logits[..., 2:4, 3:5] = -1.1
    peaks = find_peaks(logits, 2)[0, 0]
    assert_close(peaks[0], torch.tensor([32.0, 24.0, 1.0]), atol=0.02, rtol=0)
    assert peaks[1, 2] < 0.01


def test_heatmap_tracker_folded_norms_and_reload_keep_logits(tmp_path):
    torch.manual_seed(0)
    model = HeatmapTracker(HeatmapTrackerConfig(targets=["a", "b"], widths=[8, 8, 12, 16], judges_view=True))
    frames = torch.randint(256, (3, 5, 72, 100), dtype=torch.uint8)
    model.train()(frames)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()
    unfolded_output = model(frames)
    model.save_pretrained(tmp_path)
    folded_output = HeatmapTracker.from_pretrained(tmp_path)(frames)
    assert folded_output.logits.shape == (3, 2, 9, 13)
    assert_close(folded_output.logits, unfolded_output.logits, atol=1e-3, rtol=0)
    assert_close(folded_output.view_logits, unfolded_output.view_logits, atol=1e-3, rtol=0)
