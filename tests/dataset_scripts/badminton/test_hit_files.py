import json
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from tests.utils.bfmd_package import BO, DOUBLES, SINGLES, build_mark, build_task, write_clip


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A `Video` with frame_count=420 and fps=30."""
    with Video(write_clip(tmp_path_factory.mktemp("hits") / "my clip.mp4")) as opened_video:
        yield opened_video


@pytest.fixture
def open_copy(video, tmp_path):
    """A function that opens a copy of `video` named `<match>.mp4`."""
    with ExitStack() as stack:
        yield lambda match: stack.enter_context(Video(shutil.copy(video.path, tmp_path / f"{match}.mp4")))


@pytest.fixture(scope="module")
def read_hit_file(video):
    def write_and_read_hits(content, **options):
        is_table = isinstance(content, str)
        path = video.path.with_name("hits.csv" if is_table else "hits.json")
        path.write_text(content if is_table else json.dumps(content), encoding="utf-8-sig")
        return read_hits(path, video, **options)

    return write_and_read_hits


def test_read_hits_table_is_sorted_and_deduplicated(read_hit_file):
    table = "Frame,Side,Player,Game,Rally\n419,NEAR,,,\n0,Far,Zoë\xa0Ng,1,0\n419,,Bo,2,\n"
    assert read_hit_file(table) == [Hit(0, "top", "Zoë Ng", 1, 0), Hit(419, "bottom", "Bo", 2)]


def test_read_hits_times_map_to_nearest_frame(read_hit_file):
    hits = read_hit_file("Time (s);side\n1,01;top\n0:02.49;\n13,99;\n")
    assert [hit.frame for hit in hits] == [30, 75, 419]


def test_read_hits_alias_applies_unless_exact_header_exists(read_hit_file):
    assert read_hit_file("Frame Number\n7\n") == read_hit_file("Time,14:30\nframe,note\n7,\n") == [Hit(7)]
    assert read_hit_file("Time;Side\n0:02;\n") == [Hit(60)]


def test_read_hits_several_videos_selects_matching_rows(read_hit_file):
    assert read_hit_file("video,hit_frame\nother.mp4,9999\nMy_Clip,5\nother.mp4,6\n") == [Hit(5)]


def test_read_hits_unicode_variants_merge_to_one_player(read_hit_file):
    assert read_hit_file("frame,player\n5,Zo\u00eb\n5,Zoe\u0308\n") == [Hit(5, player="Zoë")]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("frame\n5\n420\n", "row 3: frame 420 is outside the video; expected 0 to 419"),
        ("frame\n-1\n", "row 2: frame -1 is outside"),
        ("time_s\n14.1\n", "row 2: 14.1 s is outside"),
        ("time_s\n-0.5\n", "row 2: -0.5 s is outside"),
        ("frame,side\n5,left\n", "row 2: the side is 'left'"),
        ("frame,side\n,top\n", "row 2: this hit has no frame"),
        ("frame,side\n5,top\n5,near\n", "row 3: the hit on frame 5 has side 'bottom', but 'top' in .*row 2"),
        ("frame\n", "holds no hits"),
        ("frame\n1000000000000\n", "row 2: frame 1000000000000 is outside"),
        ("time_s\n1e300\n", "row 2: 1e\\+300 s is outside"),
        ("time\n0:05:00\n0:07:00\n", "row 2: the time is '0:05:00'.* takes a typed 1:23 for hours"),
        ("video,frame\na,5\nb,6\n", "has the hits of 'a', 'b'; expected those of 'my clip.mp4'"),
        ("video,frame\nmy clip,5\n,6\nb,7\n", "row 3 has a blank video cell"),
        ("when\n5\n", "no column frame or time_s"),
    ],
)
def test_read_hits_invalid_table_error_names_row(read_hit_file, table, message):
    with pytest.raises(InputError, match=message):
        read_hit_file(table)


@pytest.mark.parametrize("annotation_type", ["caption", "hit_inferred", "shot_type"])
def test_read_hits_bfmd_files_use_zero_based_frames(bfmd_source, open_copy, annotation_type):
    hits = read_hits(
        bfmd_source / "annotations" / annotation_type / f"{SINGLES[0]}.json", open_copy(SINGLES[0])
    )
    assert [hit.frame for hit in hits] == [10, 50, 110, 135, 170, 340, 410]
    assert hits[0] == (Hit(10, rally=0) if annotation_type == "shot_type" else Hit(10, "top", BO, 1, 0))


def test_read_hits_doubles_timeline_returns_frames_and_rallies(bfmd_source, open_copy):
    hits = read_hits(
        bfmd_source / "annotations" / "hits_doubles" / f"{DOUBLES[0]}.json", open_copy(DOUBLES[0])
    )
    assert [(hit.frame, hit.rally) for hit in hits] == [(20, 0), (45, 0), (210, 1)]


def test_read_hits_timeline_outside_package_requires_label_fps(bfmd_source, open_copy, tmp_path):
    video = open_copy("clip")
    path = shutil.copy(bfmd_source / "annotations" / "shot_type" / f"{SINGLES[0]}.json", tmp_path)
    with pytest.raises(InputError, match=r"--label-fps.*one of BFMD's timelines"):
        read_hits(path, video)
    assert read_hits(path, video, label_fps=30)[0].frame == 9


def test_read_hits_label_studio_export_uses_label_fps(read_hit_file):
    export = [
        build_task(
            [build_mark("hit", 1), build_mark("smash", 49), build_mark("Rally", 1, 9000)], "my clip.mp4"
        )
    ]
    assert [hit.frame for hit in read_hit_file(export, label_fps=24)] == [0, 60]
    assert [hit.frame for hit in read_hit_file(export, label_fps=60)] == [0, 24]
    with pytest.raises(InputError, match=r"result 2 \(frame 49, counted from 1 at 2 fps\): 24 s is outside"):
        read_hit_file(export, label_fps=2)


def test_read_hits_unknown_labels_are_logged_or_rejected(read_hit_file, caplog):
    assert read_hit_file(
        [build_task([build_mark("hit", 25), build_mark("towel", 49)], "my clip.mp4")], label_fps=24
    ) == [Hit(30)]
    assert "marks labeled 'towel' are skipped" in caplog.text
    with pytest.raises(InputError, match="misspelling of smash"):
        read_hit_file(
            [build_task([build_mark("hit", 25), build_mark("smsh", 49)], "my clip.mp4")], label_fps=24
        )


def test_read_hits_several_tasks_selects_matching_video(read_hit_file):
    other_task, matching_task = (
        build_task([build_mark("hit", 1)], "other.mp4"),
        build_task([build_mark("hit", 25)], "/up/0a1b2c3d-my_clip.mp4"),
    )
    assert read_hit_file([other_task, matching_task], label_fps=24) == [Hit(30)]
    for tasks, message in (
        ([other_task, other_task], "has the hits of 'other.mp4'"),
        ([matching_task, matching_task], "ambiguous"),
    ):
        with pytest.raises(InputError, match=message):
            read_hit_file(tasks)


@pytest.mark.parametrize(
    ("content", "label_fps"), [("frame\n5\n", 24), ([build_task([build_mark("hit", 2)], "my clip.mp4")], 0)]
)
def test_read_hits_invalid_label_fps_raises(read_hit_file, content, label_fps):
    with pytest.raises(InputError, match="--label-fps"):
        read_hit_file(content, label_fps=label_fps)


_FRAMES = (
    st.integers(-5, 500) | st.integers() | st.just(10**400) | st.none() | st.floats() | st.text(max_size=3)
)
_LABELS = st.sampled_from(["hit", "smash", "Rally", "top", "near", "replay", "bounce", ""])
_DOCUMENTS = (
    st.lists(st.builds(build_mark, _LABELS, _FRAMES, _FRAMES), max_size=4).map(
        lambda results: [build_task(results, "my clip.mp4")]
    )
    | st.builds(build_task, st.just([build_mark("hit", 2)]), st.text()).map(lambda entry: [entry, entry])
    | st.fixed_dictionaries({"hits": st.lists(st.fixed_dictionaries({"frame": _FRAMES, "side": _LABELS}))})
    | st.recursive(_FRAMES, lambda inner: st.lists(inner) | st.dictionaries(_LABELS, inner), max_leaves=5)
    | st.text("0123456789,;.:-\n topnear", max_size=30).map("frame,time_s,side\n{}".format)
)


@given(content=_DOCUMENTS)
def test_read_hits_random_content_returns_sorted_hits_or_input_error(read_hit_file, content):
    options = {"label_fps": 24} if isinstance(content, list) else {}
    try:
        frames = [hit.frame for hit in read_hit_file(content, **options)]
    except InputError as error:
        assert "hits." in str(error)
    else:
        assert frames == sorted(set(frames) & set(range(420))) != []
