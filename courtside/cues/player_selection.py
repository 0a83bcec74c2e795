"""Linking of person detections with OC-SORT, and selection of the two players among all people."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from supervision import Detections
from trackers import OCSORTTracker

# Both thresholds are in units of the person's box height, so that they apply at both ends of the court.
_MAX_DISTANCE_TO_FEET = 0.6
_MIN_MOVEMENT_RANGE = 0.3
# 15 steps are 0.5 s, which is longer than an outlier in the input positions but shorter than an identity
# switch.
_MEDIAN_FILTER_STEPS = 15
# Maximum offset from the frame center, as a fraction of the width. The umpire and service judge exceed it.
_MAX_CENTER_OFFSET = 0.25
# Minimum box height, as a fraction of the frame height. It is about 0.14 for the far player, and 0.05 for
# spectators, whose tracks appear to move because of identity switches.
_MIN_HEIGHT = 0.08
_DEFAULT_NET_Y = 0.6
# A lost player's new track may start slightly before the old one ends.
_MAX_OVERLAP_STEPS = 5


@dataclass(frozen=True)
class PersonTrack:
    """One person's `boxes` (x1, y1, x2, y2 in pixels) at `steps`, the indices of the processed frames."""

    steps: np.ndarray
    boxes: np.ndarray

    @property
    def heights(self) -> np.ndarray:
        return np.maximum(self.boxes[:, 3] - self.boxes[:, 1], 1)

    @property
    def median_foot_position(self) -> np.ndarray:
        return np.median(get_foot_positions(self.boxes), axis=0)

    def count_overlapping_steps(self, other: "PersonTrack") -> int:
        return min(self.steps[-1], other.steps[-1]) - max(self.steps[0], other.steps[0]) + 1


def get_foot_positions(boxes: np.ndarray) -> np.ndarray:
    """Return the bottom center of each box."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], axis=-1)


def link_people(detections: Iterable[np.ndarray], times_s: np.ndarray) -> list[PersonTrack]:
    """Link each step's boxes (x1, y1, x2, y2) into tracks, tolerating misses of up to a second."""
    # A lunge changes a box so much that the default IoU threshold of 0.3 breaks the track.
    tracker = OCSORTTracker(minimum_iou_threshold=0.2)
    boxes_by_track: dict[object, dict[int, np.ndarray]] = {}
    for step, (boxes, time_s) in enumerate(zip(detections, times_s.tolist(), strict=True)):
        tracker.update(Detections(boxes), timestamp=time_s)
        # Read the tracks directly, because `update` returns no ID for a person's first frame.
        for track in tracker.tracks:
            if track.time_since_update == 0:
                boxes_by_track.setdefault(track, {})[step] = np.array(track.last_observation)
    return [
        PersonTrack(np.array(list(boxes_by_step)), np.array(list(boxes_by_step.values())))
        for boxes_by_step in boxes_by_track.values()
    ]


def select_player_boxes(people: list[PersonTrack], feet: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the top and the bottom player's box at each step, N x 2 x 4, NaN where missing.

    `feet` (N x 2 x 2, in pixels) holds their approximate positions. For a side where it is all NaN, the
    player is the person who moves most near the center of a frame of `size` (width, height).
    """
    boxes = _select_nearest_boxes(people, feet)
    for side in np.flatnonzero(np.isnan(feet).all(axis=(0, 2))):
        for person in _select_moving_players(people, size)[side]:
            boxes[person.steps, side] = person.boxes
        boxes[(boxes[:, 0] == boxes[:, 1]).all(axis=1), side] = np.nan
    return boxes


def _select_nearest_boxes(people: list[PersonTrack], feet: np.ndarray) -> np.ndarray:
    boxes = np.full((len(feet), 2, 4), np.nan)
    min_distances = np.full((len(feet), 2), _MAX_DISTANCE_TO_FEET)
    for person in people:
        distances = np.stack(
            [_compute_foot_distances(person, feet[person.steps, side]) for side in (0, 1)], axis=1
        )
        # Assign each person to one side only, even when they occlude the other player.
        sides, distance = distances.argmin(axis=1), distances.min(axis=1)
        is_nearer = distance < min_distances[person.steps, sides]
        indices = person.steps[is_nearer], sides[is_nearer]
        boxes[indices], min_distances[indices] = person.boxes[is_nearer], distance[is_nearer]
    return boxes


def _compute_foot_distances(person: PersonTrack, feet: np.ndarray) -> np.ndarray:
    """Return the median-filtered distance from `person` to `feet`, interpolated where `feet` is NaN."""
    distances = np.linalg.norm(get_foot_positions(person.boxes) - feet, axis=1) / person.heights
    is_known = ~np.isnan(distances)
    if not is_known.any():
        return np.full(len(feet), np.inf)
    smoothed_distances = median_filter(
        distances[is_known], min(_MEDIAN_FILTER_STEPS, is_known.sum()), mode="reflect"
    )
    return np.interp(person.steps, person.steps[is_known], smoothed_distances)


def _select_moving_players(
    people: list[PersonTrack], size: np.ndarray
) -> tuple[list[PersonTrack], list[PersonTrack]]:
    """Return the tracks of the top player and those of the bottom player, selected by their movement."""
    central_people = [
        person
        for person in people
        if abs(person.median_foot_position[0] / size[0] - 0.5) <= _MAX_CENTER_OFFSET
    ]
    tall_people = [person for person in central_people if np.median(person.heights) >= _MIN_HEIGHT * size[1]]
    moving_people = [
        person for person in tall_people if _compute_movement_range(person) >= _MIN_MOVEMENT_RANGE
    ]
    moving_people.sort(key=lambda person: -_compute_movement_range(person) * person.heights.sum())
    opponent = next(
        (person for person in moving_people[1:] if person.count_overlapping_steps(moving_people[0]) > 0), None
    )
    net_y = (
        _DEFAULT_NET_Y * size[1]
        if opponent is None
        else (moving_people[0].median_foot_position[1] + opponent.median_foot_position[1]) / 2
    )
    sides: tuple[list[PersonTrack], list[PersonTrack]] = ([], [])
    for person in moving_people:
        side_tracks = sides[int(person.median_foot_position[1] > net_y)]
        if all(person.count_overlapping_steps(other) <= _MAX_OVERLAP_STEPS for other in side_tracks):
            side_tracks.append(person)
    return sides


def _compute_movement_range(person: PersonTrack) -> float:
    """Return the diagonal of the area that the feet cover, in box heights, excluding outliers."""
    low, high = np.percentile(get_foot_positions(person.boxes), [5, 95], axis=0)
    return float(np.linalg.norm(high - low) / np.median(person.heights))
