import gzip
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import chdir, contextmanager, suppress
from itertools import accumulate

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.errors import InputError, VideoError
from courtside_core.frame_steps import StepSampler
from courtside_core.live_video import frame_queue, hls
from courtside_core.live_video.reader import sampled_frames
from courtside_core.live_video.sources import is_live_source, parse_live_source
from courtside_core.video.pixels import PixelConverter
from tests.utils.stream_servers import (
    open_unresponsive_server,
    run_in_thread,
    serve_http,
    serve_rtsp,
    serve_udp,
    write_certificate,
    write_playlist,
)
from tests.utils.videos import (
    corrupt_frame,
    read_frame_number,
    read_packet_spans,
    write_audio_only_file,
    write_numbered_video,
)

FASTSTART_OPTIONS = {"movflags": "faststart"}
# At 6 Hz, step k is frame floor(25 k / 6); step 23 is the last before frame 99.
EXPECTED_INDICES = [25 * step // 6 for step in range(24)]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def game_path(tmp_path_factory):
    return write_numbered_video(
        tmp_path_factory.mktemp("live") / "game.ts", 100, start_s=3, audio_codec="aac"
    )


@pytest.fixture(scope="module")
def untrusted_certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("certificate generation requires openssl")
    return write_certificate(tmp_path_factory.mktemp("tls") / "untrusted.pem")


@pytest.fixture
def trusted_certificate(untrusted_certificate, monkeypatch):
    monkeypatch.setenv(
        "SSL_CERT_FILE", str(write_certificate(untrusted_certificate.with_name("trusted.pem")))
    )
    return untrusted_certificate.with_name("trusted.pem")


@pytest.fixture
def stdin_pipe(monkeypatch):
    """Return a context manager that writes `data` to standard input, and closes it unless `stay_open`."""

    @contextmanager
    def open_pipe(data, stay_open=False):
        read_fd, write_fd = os.pipe()

        def write_data(stop):
            with suppress(BrokenPipeError), os.fdopen(write_fd, "wb", buffering=0) as file:
                file.write(data)
                stop.wait(None if stay_open else 0)

        with run_in_thread(write_data), os.fdopen(read_fd) as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            yield "-"

    return open_pipe


def describe_frames(frames):
    return [(f.step, f.index, round(f.time_s, 6), f.source_size, f.pixels.tobytes()) for f in frames]


def read_sampled_numbers(frames):
    return [read_frame_number(frame.pixels) for frame in frames]


def read_until_error(source, message, **options):
    frames = []
    with pytest.raises(VideoError, match=message):
        for frame in sampled_frames(source, 6, **options):
            frames.append(frame)
    return frames


def get_reader_threads():
    return [thread for thread in threading.enumerate() if thread.name == "courtside-live-reader"]


def sample_steps(times_s, rate_hz):
    sampler = StepSampler(rate_hz)
    return [sample for number, time_s in enumerate(times_s) for sample in sampler.push(time_s, number)]


@given(st.lists(st.integers(1, 40), max_size=40), st.sampled_from([1, 2, 5, 10]), st.integers(0, 40))
def test_step_sampler_any_times_selects_displayed_frame_causally(gaps, rate_hz, prefix_length):
    ticks = [0, *accumulate(gaps)]
    steps = sample_steps([7 + tick / 50 for tick in ticks], rate_hz)
    step_ticks = range(0, ticks[-1] + 1, 50 // rate_hz)
    assert steps == [
        (k, sum(tick <= step_tick for tick in ticks) - 1) for k, step_tick in enumerate(step_ticks)
    ]
    prefix_steps = sample_steps([7 + tick / 50 for tick in ticks[:prefix_length]], rate_hz)
    assert prefix_steps == steps[: len(prefix_steps)]


def test_step_sampler_rounded_times_at_same_rate_selects_each_frame_once(tmp_path):
    assert sample_steps([round(n / 6, 2) for n in range(600)], 6) == [(n, n) for n in range(600)]
    assert read_sampled_numbers(
        sampled_frames(write_numbered_video(tmp_path / "six.mkv", 30, fps=6), 6)
    ) == list(range(30))


@pytest.mark.parametrize("times_s", [[1, 0.5], [float("nan")], [0, float("inf")], [-float("inf")]])
def test_step_sampler_decreasing_or_non_finite_times_raises(times_s):
    with pytest.raises(InputError, match="non-decreasing"):
        sample_steps(times_s, 6)


@pytest.mark.parametrize("options", [{"rate_hz": 0}, {"size": (0, 5)}, {"timeout_s": 0}])
def test_sampled_frames_invalid_options_raises(game_path, options):
    with pytest.raises(InputError, match="expected"):
        next(sampled_frames(game_path, **{"rate_hz": 6, **options}))


def test_sampled_frames_file_converts_only_sampled_frames(game_path, monkeypatch):
    conversion_calls, convert = [], PixelConverter.__call__
    monkeypatch.setattr(
        PixelConverter, "__call__", lambda *args: conversion_calls.append(1) or convert(*args)
    )
    frames = list(sampled_frames(game_path, 6, lambda size: (size[0] // 2, size[1] // 2)))
    assert read_sampled_numbers(frames) == [frame.index for frame in frames] == EXPECTED_INDICES
    assert [frame.time_s for frame in frames] == pytest.approx([number / 25 for number in EXPECTED_INDICES])
    assert {(frame.pixels.shape, frame.source_size) for frame in frames} == {((32, 48, 3), (64, 96))}
    assert len(conversion_calls) == len(frames)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {"fps": 29.97, "start_s": 2**33 / 90_000 - 1}),  # The 33-bit clock wraps after a second.
        ("a.mkv", {"times_s": [0, 0.04, 0.3, 0.31, 1.9, 2.0, 2.05]}),
        ("a.webm", {"codec": "libvpx-vp9", "fps": 4, "frame_count": 12}),
        ("a.mp4", {"rotation": 90, "container_options": FASTSTART_OPTIONS}),
        (
            "a.mp4",
            {"start_s": -0.2, "container_options": FASTSTART_OPTIONS},
        ),  # An edit list hides five frames.
        ("a.h264", {}),
    ],
)
def test_sampled_frames_stdin_matches_file(tmp_path, stdin_pipe, name, options):
    path = write_numbered_video(tmp_path / name, **options)
    with stdin_pipe(path.read_bytes()) as source:
        assert describe_frames(sampled_frames(source, 6)) == describe_frames(sampled_frames(path, 6))


def test_sampled_frames_mp4_with_trailing_index_on_stdin_is_read(tmp_path, stdin_pipe, monkeypatch):
    path = write_numbered_video(tmp_path / "a.mp4", 100, options={"crf": "0"})
    with stdin_pipe(path.read_bytes()) as source:
        assert read_sampled_numbers(sampled_frames(source, 6)) == EXPECTED_INDICES
    with path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert read_sampled_numbers(sampled_frames("-", 6)) == EXPECTED_INDICES


def test_sampled_frames_named_pipe_is_read_or_times_out(game_path, tmp_path):
    os.mkfifo(fifo := tmp_path / "feed")
    read_until_error(fifo, "No video frame", timeout_s=0.2)
    with run_in_thread(lambda _: fifo.write_bytes(game_path.read_bytes())):
        assert read_sampled_numbers(sampled_frames(fifo, 6)) == EXPECTED_INDICES


@pytest.mark.parametrize("segments", ["mpegts", "fmp4"])
def test_sampled_frames_hls_matches_file(tmp_path, segments):
    path = write_numbered_video(tmp_path / "game.mp4", 100)
    write_playlist(path, tmp_path, hls_segment_type=segments)
    with serve_http(tmp_path) as base_url:
        assert describe_frames(sampled_frames(f"{base_url}/game.m3u8", 6)) == describe_frames(
            sampled_frames(path, 6)
        )


@pytest.mark.parametrize(
    "options", [{"hls_enc": "1"}, {"hls_flags": "single_file"}], ids=["AES", "byte ranges"]
)
@pytest.mark.parametrize("auth_scheme", ["Basic", "Digest"])
def test_sampled_frames_hls_with_tls_auth_and_redirect_is_read(
    game_path, tmp_path, trusted_certificate, options, auth_scheme
):
    playlist = write_playlist(game_path, tmp_path, **options)
    playlist.write_text(playlist.read_text().replace(f"{tmp_path}/", ""))
    with serve_http(
        tmp_path, trusted_certificate, credentials="me:s3/cret", auth_scheme=auth_scheme
    ) as base_url:
        url = f"{base_url.replace('://', '://me:s3%2Fcret@')}/moved/game.m3u8"
        assert read_sampled_numbers(sampled_frames(url, 6)) == EXPECTED_INDICES


def test_sampled_frames_hls_segment_on_other_host_gets_no_credentials(game_path, tmp_path):
    playlist, requested_paths = write_playlist(game_path, tmp_path), []
    with (
        serve_http(tmp_path, credentials="me:secret") as base_url,
        serve_http(tmp_path, credentials="me:secret", requested_paths=requested_paths) as other_url,
    ):
        playlist.write_text(playlist.read_text().replace("game1.ts", f"{other_url}/game1.ts"))
        frames = list(sampled_frames(f"{base_url.replace('://', '://me:secret@')}/game.m3u8", 6))
    assert set(requested_paths) == {"/game1.ts"}
    assert len(frames) == 24 and len(set(read_sampled_numbers(frames))) < 22


def test_sampled_frames_hls_ignores_socks_proxy_and_logs_no_token(game_path, tmp_path, monkeypatch, caplog):
    write_playlist(game_path, tmp_path)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    caplog.set_level("INFO")
    with serve_http(tmp_path) as base_url:
        frames = sampled_frames(f"{base_url}/game.m3u8?token=hunter2", 6)
        assert read_sampled_numbers(frames) == EXPECTED_INDICES
    assert "hunter2" not in caplog.text


def test_sampled_frames_gzip_playlist_is_read(game_path, tmp_path):
    playlist = write_playlist(game_path, tmp_path)
    playlist.write_bytes(gzip.compress(playlist.read_bytes()))
    with serve_http(tmp_path) as base_url:
        assert read_sampled_numbers(sampled_frames(f"{base_url}/game.m3u8", 6)) == EXPECTED_INDICES


def test_sampled_frames_only_ca_directory_finds_certificates(
    game_path, trusted_certificate, tmp_path, monkeypatch
):
    shutil.copy(trusted_certificate, tmp_path / "ca-certificates.crt")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with serve_http(game_path.parent, trusted_certificate) as base_url:
        assert read_sampled_numbers(sampled_frames(f"{base_url}/game.ts", 6)) == EXPECTED_INDICES


def test_sampled_frames_untrusted_or_mismatched_certificate_raises(
    game_path, trusted_certificate, untrusted_certificate
):
    with (
        serve_http(game_path.parent, trusted_certificate) as base_url,
        serve_rtsp(game_path, trusted_certificate) as url,
    ):
        assert (
            read_sampled_numbers(sampled_frames(f"{base_url}/game.ts", 6))
            == read_sampled_numbers(sampled_frames(url, 6))
            == EXPECTED_INDICES
        )
        assert not read_until_error(f"{base_url.replace('127.0.0.1', 'localhost')}/game.ts", "certificate")
    requested_paths = []
    with (
        serve_http(game_path.parent, untrusted_certificate, requested_paths=requested_paths) as base_url,
        serve_rtsp(game_path, untrusted_certificate) as url,
    ):
        assert not read_until_error(f"{base_url}/game.ts", "certificate") + read_until_error(
            url, "certificate"
        )
    assert not requested_paths


@pytest.mark.parametrize("encrypted", ["0", "1"])
@pytest.mark.parametrize("segments", ["game0.ts", "game3.ts"])
def test_sampled_frames_hls_segment_on_untrusted_server_raises(
    game_path, tmp_path, trusted_certificate, untrusted_certificate, segments, encrypted
):
    playlist, requested_paths = write_playlist(game_path, tmp_path, hls_enc=encrypted), []
    with (
        serve_http(tmp_path, trusted_certificate) as base_url,
        serve_http(tmp_path, untrusted_certificate, requested_paths=requested_paths) as untrusted_url,
    ):
        text = playlist.read_text().replace(f"{tmp_path}/", "")
        playlist.write_text(text.replace(segments, f"{untrusted_url}/{segments}"))
        read_until_error(f"{base_url}/game.m3u8", "not trusted.*SSL_CERT_FILE")
    assert not requested_paths


def test_sampled_frames_http_and_rtsp_match_file(game_path):
    expected = describe_frames(sampled_frames(game_path, 6))
    with serve_http(game_path.parent) as base_url:
        assert describe_frames(sampled_frames(f"{base_url}/game.ts", 6)) == expected
    with serve_rtsp(game_path) as url:
        assert describe_frames(sampled_frames(url, 6)) == expected


def test_sampled_frames_udp_matches_file_then_times_out(game_path):
    with serve_udp(game_path.read_bytes()) as url:
        frames = read_until_error(url, "No video frame from udp://127.0.0.1", timeout_s=1)
    assert describe_frames(frames) == describe_frames(sampled_frames(game_path, 6))


def write_partial_playlist(game_path, directory):
    """Write a playlist that lists only two segments; return its path and its complete text."""
    playlist = write_playlist(game_path, directory)
    complete_text = playlist.read_text()
    playlist.write_text(complete_text[: complete_text.index("game1.ts")] + "game1.ts\n")
    return playlist, complete_text


def test_sampled_frames_growing_playlist_is_read_to_end(game_path, tmp_path):
    playlist, complete_text = write_partial_playlist(game_path, tmp_path)
    with serve_http(tmp_path) as base_url:
        frames = sampled_frames(f"{base_url}/game.m3u8", 6)
        first_frame = next(frames)
        playlist.write_text(complete_text)
        assert read_sampled_numbers([first_frame, *frames]) == EXPECTED_INDICES


def test_sampled_frames_stalled_or_deleted_playlist_raises(game_path, tmp_path):
    playlist, _ = write_partial_playlist(game_path, tmp_path)
    with serve_http(tmp_path) as base_url:
        assert (
            read_sampled_numbers(read_until_error(f"{base_url}/game.m3u8", "No video frame", timeout_s=0.5))[
                :10
            ]
            == EXPECTED_INDICES[:10]
        )
        frames = sampled_frames(f"{base_url}/game.m3u8", 6)
        next(frames)
        playlist.unlink()
        with pytest.raises(VideoError, match="404"):
            list(frames)


def test_sampled_frames_missing_segment_keeps_times_and_warns(game_path, tmp_path, caplog):
    write_playlist(game_path, tmp_path)
    (tmp_path / "game1.ts").unlink()
    with serve_http(tmp_path) as base_url:
        numbers = read_sampled_numbers(sampled_frames(f"{base_url}/game.m3u8", 6))
    assert len(numbers) == 24 and numbers[-5:] == EXPECTED_INDICES[-5:] and len(set(numbers)) < 22
    assert "repeating the last" in caplog.text


def test_sampled_frames_slow_consumer_drops_only_real_time_frames(
    game_path, tmp_path, stdin_pipe, monkeypatch, caplog
):
    monkeypatch.setattr(frame_queue, "MAX_LAG_S", 0.05)

    def read_steps_after_delay(source):
        frames = sampled_frames(source, 6)
        first_frame = next(frames)
        time.sleep(0.4)
        remaining_frames = list(frames)
        assert read_sampled_numbers(remaining_frames) == [
            EXPECTED_INDICES[frame.step] for frame in remaining_frames
        ]
        return [frame.step for frame in (first_frame, *remaining_frames)]

    write_playlist(game_path, tmp_path)
    with stdin_pipe(game_path.read_bytes()) as stdin, serve_http(tmp_path) as base_url:
        for source in (stdin, f"{base_url}/game.m3u8", f"{base_url}/game0.ts"):
            steps = read_steps_after_delay(source)
            assert steps == list(range(len(steps))) and len(steps) > 5
    assert not caplog.text
    with serve_rtsp(game_path) as url:
        steps = read_steps_after_delay(url)
    assert len(steps) < 24 and steps[-1] == 23 and steps == sorted(set(steps))
    assert 1 <= len(caplog.messages) <= 2 and f"{24 - len(steps)} so far" in caplog.messages[-1]


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_sampled_frames_unresponsive_server_times_out_without_credentials(scheme):
    with (
        open_unresponsive_server() as host,
        pytest.raises(VideoError, match=f"from {scheme}://{host} within 0.2 s") as error_info,
    ):
        url = f"{scheme}://me:hunter2@{host}/game?key=hunter2"
        next(sampled_frames(url, 6, timeout_s=0.2))
    assert "hunter2" not in "".join(traceback.format_exception(error_info.value))


@pytest.mark.parametrize(
    "rest",
    ["me:s3cret@h/a", "me:s3@cret@h", "me:s3/cret@h", "h/a?me=a@s3cret", "h/me/s3cret/1.ts", "me:s3cret"],
)
def test_parse_live_source_url_with_secret_omits_it_from_name(rest):
    for url in (f"rtsp://{rest}", f"HTTP:/{rest}"):
        assert (
            is_live_source(url)
            and "s3" not in parse_live_source(url).name
            and "cret" not in repr(parse_live_source(url))
        )
    with pytest.raises(VideoError, match="unsupported URL scheme") as error_info:
        parse_live_source(f"ftp://{rest}")
    assert "cret" not in str(error_info.value)


def test_sampled_frames_stalled_pipe_yields_frames_then_times_out(game_path, stdin_pipe):
    with stdin_pipe(game_path.read_bytes(), stay_open=True) as source:
        assert (
            read_sampled_numbers(
                read_until_error(source, "No video frame from standard input", timeout_s=0.3)
            )
            == EXPECTED_INDICES
        )


def test_sampled_frames_non_video_source_reports_cause(tmp_path, stdin_pipe):
    for data, message in [(b"", "cannot be opened"), (b"score\n" * 99, "cannot be opened")]:
        with stdin_pipe(data) as source:
            read_until_error(source, message)
    write_audio_only_file(tmp_path / "radio.ts")
    with serve_http(tmp_path) as base_url:
        read_until_error(f"{base_url}/radio.ts", "only audio")
        read_until_error(f"{base_url}/absent.m3u8", "404")


def test_sampled_frames_oversized_playlist_raises(game_path, tmp_path, monkeypatch):
    monkeypatch.setattr(hls, "MAX_PLAYLIST_BYTES", 50)
    write_playlist(game_path, tmp_path)
    with serve_http(tmp_path) as base_url:
        read_until_error(f"{base_url}/game.m3u8", "playlist is larger")


def test_sampled_frames_playlist_with_local_file_raises(game_path, tmp_path, stdin_pipe):
    text = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nfile://{game_path}\n#EXT-X-ENDLIST\n"
    (tmp_path / "local.m3u8").write_text(text)
    with serve_http(tmp_path) as base_url:
        assert not read_until_error(f"{base_url}/local.m3u8", "cannot be opened")
    with (
        stdin_pipe(f"ffconcat version 1.0\nfile {game_path.name}\n".encode()) as source,
        chdir(game_path.parent),
    ):
        assert not read_until_error(source, "cannot be opened")


@pytest.mark.parametrize("second_start_s", [0, 5000])
def test_sampled_frames_pts_jump_and_size_change_yields_uniform_stream(tmp_path, stdin_pipe, second_start_s):
    first_path = write_numbered_video(tmp_path / "a.ts", 50, start_s=100)
    second_path = write_numbered_video(
        tmp_path / "b.ts", 50, first_number=50, start_s=second_start_s, size=(96, 144)
    )
    with stdin_pipe(first_path.read_bytes() + second_path.read_bytes()) as source:
        frames = list(sampled_frames(source, 6))
    assert read_sampled_numbers(frames) == EXPECTED_INDICES and {frame.pixels.shape for frame in frames} == {
        (64, 96, 3)
    }


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_sampled_frames_start_between_keyframes_begins_at_next_keyframe(tmp_path, stdin_pipe, codec):
    path = write_numbered_video(tmp_path / "a.ts", codec=codec)
    with stdin_pipe(path.read_bytes()[read_packet_spans(path)[5][0] :]) as source:
        frames = list(sampled_frames(source, 25))
    assert read_sampled_numbers(frames) == list(range(12, 60)) and (frames[0].index, frames[0].time_s) == (
        0,
        0,
    )


@pytest.mark.parametrize("name", ["corrupt.mp4", "lost.ts"])
def test_sampled_frames_corrupt_frame_repeats_intact_frame_and_warns(tmp_path, stdin_pipe, caplog, name):
    path = write_numbered_video(
        tmp_path / name, container_options=FASTSTART_OPTIONS if "mp4" in name else None
    )
    expected_frames = [frame.pixels for frame in sampled_frames(path, 25)]
    if name == "corrupt.mp4":
        corrupt_frame(path, 20)
    else:
        start = read_packet_spans(path)[20][0]
        stop = min(position for position, _ in read_packet_spans(path) if position > start)
        path.write_bytes(path.read_bytes()[:start] + path.read_bytes()[stop:])
    with stdin_pipe(path.read_bytes()) as stdin:
        for source in (path, stdin):
            caplog.clear()
            frames = list(sampled_frames(source, 25))
            assert read_sampled_numbers(frames) == [
                *range(11),
                *read_sampled_numbers(frames[11:24]),
                *range(24, 60),
            ]
            assert all(np.array_equal(frame.pixels, expected_frames[frame.index]) for frame in frames)
            assert frames[23].index < 17 and "is corrupt" in caplog.text


def test_sampled_frames_discarded_generator_closes_source(game_path, tmp_path, stdin_pipe, monkeypatch):
    monkeypatch.setattr(frame_queue, "MAX_LAG_S", 0.5)  # Makes the reader block on a full queue.
    write_playlist(game_path, tmp_path)
    for reader in get_reader_threads():
        reader.join()
    with (
        stdin_pipe(game_path.read_bytes(), stay_open=True) as stdin,
        serve_http(tmp_path) as base_url,
        serve_rtsp(game_path) as url,
    ):
        for source in (stdin, f"{base_url}/game.m3u8", url):
            next(sampled_frames(source, 6, timeout_s=60))
            for reader in get_reader_threads():
                reader.join(5)
            assert not get_reader_threads()


def test_sampled_frames_sigint_while_connecting_raises_keyboard_interrupt():
    code = "import signal, sys; from courtside_core.live_video.reader import sampled_frames"
    # A background test run ignores SIGINT, and its children would inherit that.
    code += "\nsignal.signal(signal.SIGINT, signal.default_int_handler)"
    code += "\ntry: print(flush=True); next(sampled_frames(sys.argv[1], 6, timeout_s=60))"
    code += "\nexcept KeyboardInterrupt: sys.exit(42)"
    with (
        open_unresponsive_server() as host,
        subprocess.Popen([sys.executable, "-c", code, f"rtsp://{host}"], stdout=subprocess.PIPE) as process,
    ):
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 42


@pytest.mark.parametrize(
    ("platform", "source", "expected_call"),
    [
        ("linux", 2, ("/dev/video2", "v4l2")),
        ("darwin", "0", ("0", "avfoundation")),
        ("win32", "video=Desk", ("video=Desk", "dshow")),
    ],
)
def test_sampled_frames_camera_uses_platform_format(tmp_path, monkeypatch, platform, source, expected_call):
    video_path = write_numbered_video(tmp_path / "raw.nut", 30, codec="rawvideo", fps=30, start_s=86_400)
    calls, real_open = [], av.open

    def open_camera(url, mode, format, **_):
        calls.append((url, format))
        return real_open(str(video_path))

    monkeypatch.setattr(av, "open", open_camera)
    monkeypatch.setattr(sys, "platform", platform)
    assert read_sampled_numbers(sampled_frames(source, 6)) == [0, 5, 10, 15, 20, 25]
    assert calls == [expected_call]


def test_parse_live_source_number_is_camera_unless_file_exists(tmp_path, monkeypatch):
    read_until_error("987", "camera 987 cannot be opened")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "987").touch()
    assert not is_live_source("987") and not is_live_source("absent.mp4") and is_live_source(987)
