"""Error of the detected court corners against the model-labeled ones in court_corners.csv.

python -m benchmarks.accuracy.court_finding DATA_DIRECTORY [--split test]
"""

import argparse
from pathlib import Path

import numpy as np

from courtside.analysis.court.detector import find_court
from courtside.analysis.court.geometry import CORNERS
from courtside.evaluation.metrics.statistics import Proportion
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import TableRow
from courtside_core.video.reader import Video

TOLERANCE_PX = 8


def parse_corners(row: TableRow) -> np.ndarray:
    """Return the (4, 2) court corners in the columns `top_left_x` to `bottom_left_y` of `row`."""
    return np.array([[row.number(f"{corner}_{axis}") for axis in "xy"] for corner in CORNERS])


def read_labeled_courts(data: Path, split: str) -> dict[Path, np.ndarray]:
    """Return the labeled corners of `split` by video path.

    FineBadminton's rally names contain an underscore; the other rallies are from `shuttle_rallies`.
    """
    return {
        data / ("finebadminton/videos" if "_" in name else "shuttle_rallies") / f"{name}.mp4": parse_corners(
            row
        )
        for row in read_table(Path(__file__).with_name("court_corners.csv"), ["videos", "split"])
        if row.text("split") == split
        for name in str(row.text("videos")).split()
    }


def measure_max_corner_error(path: Path, expected_corners: np.ndarray) -> float:
    """Return the largest corner error in pixels, or infinity if no court is detected."""
    with Video(path) as video:
        court = find_court(video)
    return np.inf if court is None else float(np.linalg.norm(court.corners - expected_corners, axis=1).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("test", "rest"), default="test")
    options = parser.parse_args()
    courts = read_labeled_courts(options.data, options.split)
    errors = np.array(
        [measure_max_corner_error(path, expected_corners) for path, expected_corners in courts.items()]
    )
    passed_count = int((errors <= TOLERANCE_PX).sum())
    low, high = Proportion(passed_count, len(errors)).interval
    print(f"All corners within {TOLERANCE_PX} px: {passed_count} of {len(errors)} ({low:.2f}-{high:.2f})")
    print(f"Worst corner of a rally: median {np.median(errors):.1f} px, at most {errors.max():.1f} px")


if __name__ == "__main__":
    main()
