"""The converters for BFMD packages, Label Studio exports and ShuttleSet."""

from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from dataset_scripts.card import DatasetSource
from dataset_scripts.folder import MANIFEST_FILENAME, join_safe_path, resolve_video_directory
from dataset_scripts.json_files import read_json
from dataset_scripts.report import ConversionReport
from dataset_scripts.splits import DefaultSplit, SplitOptions

from .bfmd.files import FRAME_OFFSETS, PUBLISHED_VIDEO, BfmdPackage, parse_tournament
from .bfmd_match import find_match_videos, get_default_video_path, read_bfmd_match
from .conversion import convert_matches
from .frame_clock import FrameClock
from .label_studio.rows import (
    add_rallies_and_shots,
    add_segments_and_events,
    build_timeline_rallies,
    build_timeline_shots,
)
from .label_studio.tasks import LabelStudioTask, parse_tasks, resolve_label_fps
from .label_studio.timeline import create_frame_converter, read_timeline
from .match_rows import MISSING_VIDEO_NOTE, MatchRows
from .shuttleset import TEST_MATCHES, find_match_directories, read_shuttleset_match

_BFMD_SOURCE = DatasetSource(
    kind="bfmd",
    title="Badminton matches in BFMD's layout",
    sport="badminton",
    license="other",
    credit='The layout is that of "BFMD: A Full-Match Badminton Dense Dataset for Dense Shot Captioning" '
    "(https://github.com/Ning-D/BFMD). The labels of the published package are by its authors; its "
    "captions were drafted by GPT-4.1 and reviewed by their annotators, and its tracks are model output.",
    terms="The published package is for non-commercial research and may not be redistributed; the same "
    "holds for a conversion of it. Its footage belongs to the BWF.",
)
_LABEL_STUDIO_SOURCE = DatasetSource(
    kind="label-studio",
    title="Badminton labels from Label Studio",
    sport="badminton",
    license="unknown",
    credit="The labels are by the people who made the Label Studio project.",
    terms="Those of the project's labels and footage. State them here before sharing this folder.",
)
_SHUTTLESET_SOURCE = DatasetSource(
    kind="shuttleset",
    title="ShuttleSet",
    sport="badminton",
    license="mit",
    credit="The labels are by the authors of ShuttleSet and ShuttleSet22 "
    "(https://github.com/wywyWang/CoachAI-Projects). The mapping to BFMD's shot types and each hitter's "
    "side are Courtside's; `source_shot_type` keeps the original type.",
    terms="The labels are under the MIT licence.",
)


def convert_bfmd(
    source: PathLike, out: PathLike, *, videos: PathLike | None = None, splits: SplitOptions | None = None
) -> ConversionReport:
    """Convert a BFMD package. `videos` contains `videos/` and `videos_doubles/` if the package does not."""
    package = BfmdPackage.find_package(source)
    root = resolve_video_directory(videos, package.root)
    disciplines = package.find_disciplines()
    video_paths = find_match_videos(root)

    def read_match(name: str, report: ConversionReport) -> MatchRows:
        video = video_paths.get(name) or get_default_video_path(name, disciplines[name])
        rows = read_bfmd_match(package, name, disciplines[name], root / video, report)
        rows.match |= {"video": video, "tournament": parse_tournament(name)}
        return rows

    skipped_inputs = {"files that are not annotations": package.list_unrecognized_files()}
    return convert_matches(
        out, _BFMD_SOURCE, disciplines, read_match, video_root=root, splits=splits, skipped=skipped_inputs
    )


def convert_label_studio(
    source: PathLike,
    out: PathLike,
    *,
    videos: PathLike | None = None,
    splits: SplitOptions | None = None,
    label_fps: float | None = None,
) -> ConversionReport:
    """Convert a JSON export, or a directory of exports. Each labeled task is a match named after its video.

    `videos` defaults to the directory of the export. `label_fps` is the project's frame rate.
    """
    source = Path(source)
    root = resolve_video_directory(videos, source if source.is_dir() else source.parent)
    tasks: dict[str, tuple[LabelStudioTask, Path]] = {}
    unlabeled_names = []
    exports = [path for path in sorted(source.glob("[!.]*.json")) if path.name != MANIFEST_FILENAME]
    for path in exports if source.is_dir() else [source]:
        for task in parse_tasks(read_json(path), path):
            name = Path(task.video_names[0]).stem if task.video_names else path.stem
            if not task.results:
                unlabeled_names.append(name)
            elif tasks.setdefault(name, (task, path))[0] is not task:
                raise InputError(f"{path} has a second labeled task for the video {name}. Keep one.")

    def read_match(name: str, report: ConversionReport) -> MatchRows:
        return _read_label_studio_match(
            name, *tasks[name], root, resolve_label_fps(*tasks[name], label_fps), report
        )

    disciplines = {
        name: "doubles" if path.absolute().parent.name == "hits_doubles" else "singles"
        for name, (_, path) in tasks.items()
    }
    skipped_inputs = {"tasks with no labels": unlabeled_names}
    return convert_matches(
        out,
        _LABEL_STUDIO_SOURCE,
        disciplines,
        read_match,
        video_root=root,
        splits=splits,
        skipped=skipped_inputs,
        names_are_ids=False,
    )


def _read_label_studio_match(
    match: str,
    task: LabelStudioTask,
    path: Path,
    root: Path,
    label_fps: float | None,
    report: ConversionReport,
) -> MatchRows:
    names = task.video_names or [f"{match}.mp4"]
    video = next((name for name in names if join_safe_path(root, name).is_file()), names[0])
    clock = FrameClock.from_path(root / video, FrameClock(label_fps or PUBLISHED_VIDEO.fps))
    timeline = read_timeline(
        task, create_frame_converter(clock, label_fps, FRAME_OFFSETS["shot_type"]), f"{path}, task {match}"
    )
    if len(task.annotations) > 1:
        report.skipped["annotations other than a task's ground truth or latest"].append(match)

    rows = MatchRows({"video": video, "duration_s": clock.duration_s, **clock.build_size_columns()})
    add_rallies_and_shots(
        rows,
        match,
        build_timeline_rallies(timeline, clock),
        build_timeline_shots(timeline, match, report),
        clock,
        report,
    )
    add_segments_and_events(rows, match, timeline, clock, report)
    if clock.video:
        rows.match["fps"] = clock.fps
    elif label_fps is None:
        report.notes[MISSING_VIDEO_NOTE].append(match)
    else:
        report.notes["videos absent, so rows have times but no frames"].append(match)
        # Project frame numbers cannot be converted to video frames without the video's frame rate.
        for row in (*rows.shots, *rows.rallies, *rows.segments, *rows.events):
            row |= dict.fromkeys(("frame", "start_frame", "end_frame"))
    return rows


def convert_shuttleset(
    source: PathLike, out: PathLike, *, splits: SplitOptions | None = None
) -> ConversionReport:
    """Convert a directory of `<match>/set<N>.csv` files, or one match. `match.csv` names the players."""
    if not (matches := find_match_directories(Path(source))):
        raise InputError(
            f"{source} is not ShuttleSet. Expected a directory with <match>/set1.csv, set2.csv, ..."
        )
    return convert_matches(
        out,
        _SHUTTLESET_SOURCE,
        dict.fromkeys(matches, "singles"),
        lambda name, report: read_shuttleset_match(matches[name], report),
        video_root=None,
        splits=splits,
        default_split=DefaultSplit(
            [name for name in matches if name.startswith(TEST_MATCHES)], fill_to_fraction=True
        ),
    )
