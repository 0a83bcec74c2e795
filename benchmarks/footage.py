"""Input videos for the benchmarks, and long videos made by looping them without re-encoding."""

from pathlib import Path

import av

from courtside.rendering import render_badminton, render_basketball

from .cases import SuiteInputs, Workload

_RALLIES = ("0014_005", "0025_001", "0028_003")


def get_badminton_rallies(inputs: SuiteInputs) -> tuple[list[Path], str]:
    """Return the paths of badminton rally videos, and a description of their source."""
    if real_paths := [
        path for name in _RALLIES for path in inputs.find_real_files(f"finebadminton/videos/{name}.mp4")
    ]:
        return real_paths, "real 720p"
    if not (package := inputs.directory / "rendered-rallies").exists():
        render_badminton(package, seed=5, matches=1, rallies=3, width=1280)
    return sorted(package.glob("videos/*/*.mp4")), "rendered 720p"


def get_basketball_clip(inputs: SuiteInputs) -> tuple[Path, str]:
    """Return the path of a basketball clip, and a description of its source."""
    if real_paths := inputs.find_real_files("nba_clips/bard_*.mp4"):
        return real_paths[0], "real 720p"
    if not (package := inputs.directory / "rendered").exists():
        render_basketball(package, games=1, minutes=0.1, width=1280)
    return min(package.glob("*/*.mp4")), "rendered 720p"


def write_looped_video(source_path: Path, output_path: Path, repeat_count: int) -> Path:
    """Write the video stream of `source_path` to `output_path`, repeated `repeat_count` times."""
    with av.open(source_path) as source, av.open(output_path, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        duration = source.streams.video[0].duration or 0
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for loop_index in range(repeat_count):
            for packet in packets:
                packet_copy = av.Packet(bytes(packet))
                packet_copy.pts, packet_copy.dts = (
                    (timestamp or 0) + loop_index * duration for timestamp in (packet.pts, packet.dts)
                )
                packet_copy.stream, packet_copy.time_base = stream, packet.time_base
                packet_copy.is_keyframe = packet.is_keyframe
                output.mux(packet_copy)
    return output_path


def prepare_decode_baseline(video: Path) -> Workload:
    """Return the baseline for reading a complete video: PyAV on all cores, without conversion."""

    def decode_video() -> int:
        with av.open(video) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            return sum(1 for _ in container.decode(video=0))

    return decode_video
