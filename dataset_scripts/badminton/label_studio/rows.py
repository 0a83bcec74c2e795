"""Conversion of a timeline to dataset rows, and the assignment of shots to rallies."""

from bisect import bisect_right
from collections import defaultdict

from courtside_core.errors import InputError
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.match_rows import MatchRows
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow

from .timeline import LabelTimeline


def build_timeline_shots(timeline: LabelTimeline, match: str, report: ConversionReport) -> list[DatasetRow]:
    """Build a row with the frame and the labels of each hit."""
    if caption_count := timeline.detached_caption_count:
        if not any(hit.caption for hit in timeline.hits.values()):
            raise InputError(
                f"The timeline of {match} has {caption_count} captions, but none belongs to a mark; "
                'expected text areas with `ranges` or with the id of a mark. Set perRegion="true" on the '
                "<TextArea> tag."
            )
        report.skipped["captions that belong to no mark"] += [match] * caption_count
    for frame, hit in timeline.hits.items():
        if len(hit.shot_types) > 1 or len(hit.sides) > 1:
            report.notes["hits whose marks disagree, left without that label"].append(f"{match}/{frame}")
    return [
        {"frame": frame, "side": hit.side, "shot_type": hit.shot_type, "caption": hit.caption}
        for frame, hit in timeline.hits.items()
    ]


def build_timeline_rallies(timeline: LabelTimeline, clock: FrameClock) -> list[DatasetRow]:
    return [
        {"rally": rally_index, **clock.build_span_columns(*span)}
        for rally_index, span in enumerate(sorted(timeline.rallies))
    ]


def find_rally(rallies: list[DatasetRow], frame: int) -> DatasetRow | None:
    """Return the rally that contains `frame`, or None. `rallies` must be sorted by `start_frame`."""
    index = bisect_right(rallies, frame, key=lambda rally: rally["start_frame"]) - 1
    return rallies[index] if index >= 0 and frame <= rallies[index]["end_frame"] else None


def get_rally_key(rallies: list[DatasetRow], shot: DatasetRow) -> tuple[int | None, int | None]:
    """Return (game, rally) of the rally that contains `shot`, else the values that `shot` has.

    The frame takes precedence, because BFMD's files list different rallies and so number them differently.
    """
    row = find_rally(rallies, shot["frame"]) or shot
    return row.get("game"), row.get("rally")


def add_rallies_and_shots(
    rows: MatchRows,
    match: str,
    rallies: list[DatasetRow],
    shots: list[DatasetRow],
    clock: FrameClock,
    report: ConversionReport,
) -> None:
    """Add `rallies` and `shots` to `rows`. A shot outside every rally is kept."""
    shots_by_rally = defaultdict(list)
    for shot in shots:
        shot |= (
            {"shot_id": f"{match}/{shot['frame']}"}
            | clock.build_time_columns(shot["frame"])
            | clock.build_size_columns()
        )
        shots_by_rally[get_rally_key(rallies, shot)].append(shot)
    for rally in rallies:
        rally_shots = shots_by_rally.pop((rally.get("game"), rally["rally"]), [])
        rows.add_rally(rally, rally_shots)
        if not rally_shots:
            report.notes["rallies with no hits"].append(f"{match}/{rally['start_frame']}")
    for unassigned_shots in shots_by_rally.values():
        rows.shots += unassigned_shots
        if rallies:
            report.notes["hits outside every rally"] += [shot["shot_id"] for shot in unassigned_shots]
    rows.shots.sort(key=lambda shot: shot["frame"])


def add_segments_and_events(
    rows: MatchRows, match: str, timeline: LabelTimeline, clock: FrameClock, report: ConversionReport
) -> None:
    """Add the segments and the hit, landing and net hit events. Call `add_rallies_and_shots` first."""
    rows.segments = [
        {"kind": kind, **clock.build_span_columns(start, end)}
        for start, end, kind in sorted(timeline.segments)
    ]
    shots = {shot["frame"]: shot for shot in rows.shots}
    for frame, kind in sorted(timeline.events | {(frame, "hit") for frame in (*shots, *timeline.hits)}):
        parent_row = (shots.get(frame) if kind == "hit" else None) or find_rally(rows.rallies, frame) or {}
        labels = {name: parent_row.get(name) for name in ("game", "rally", "shot_type")}
        rows.events.append({"kind": kind, **clock.build_time_columns(frame), **labels})
    for label in timeline.unused_labels:
        report.skipped[f"marks labelled {label!r}, which is no hit, event or segment"].append(match)
