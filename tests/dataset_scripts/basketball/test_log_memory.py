"""Large logs produce a result or a clear error under a memory limit."""

import json
import resource
import subprocess
import sys

import pytest

from courtside_core.errors import OutOfMemoryError
from dataset_scripts.basketball.play_by_play import json_tables, read_game_log, read_game_logs
from dataset_scripts.basketball.rosters import read_roster
from tests.utils import provider_logs
from tests.utils.synthetic_logs import build_live_actions, build_v2_rows, write_csv_records, write_json_log

MEMORY_LIMIT_BYTES = 2 * 1024**3
LOG_BYTES = 90_000_000


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_json_log(path, [action | {"x": None} for action in build_live_actions()]),
        lambda path: write_json_log(path, build_v2_rows()),
        provider_logs.write_data_json,
        provider_logs.write_espn_summary,
    ],
    ids=["live", "v2", "data", "espn"],
)
def test_read_game_log_json_in_small_batches_returns_same_log(tmp_path, monkeypatch, write):
    write(path := tmp_path / "log.json")
    expected = read_game_log(path)
    monkeypatch.setattr(json_tables, "_BATCH_SIZE", 4)
    assert read_game_log(path) == expected


@pytest.mark.parametrize("read", [read_game_log, read_game_logs, read_roster])
def test_readers_memory_error_reports_file_name(tmp_path, monkeypatch, read):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(json_tables, "read_json", raise_memory_error)
    with pytest.raises(OutOfMemoryError, match=r"Out of memory while processing .*log\.json"):
        read(write_json_log(tmp_path / "log.json", build_live_actions()))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
@pytest.mark.parametrize(
    ("name", "write"), [("large.json", write_json_log), ("large.csv", write_csv_records)]
)
def test_commentate_90_mb_log_under_2_gb_limit_writes_its_lines(cli, game, tmp_path, name, write):
    sample_bytes = write(tmp_path / name, build_live_actions() * 10).stat().st_size
    path = write(tmp_path / name, build_live_actions() * (10 * LOG_BYTES // sample_bytes))
    arguments = ["commentate", str(game.video), "--clock", str(game.clock), "--pbp"]
    result = subprocess.run(
        [sys.executable, "-m", "courtside", *arguments, path, "--out", tmp_path / "lines.jsonl"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    texts = [json.loads(line)["text"] for line in (tmp_path / "lines.jsonl").read_text().splitlines()]
    expected_lines = cli(*arguments, game.log).out.splitlines()
    assert all(text in line for text, line in zip(texts, expected_lines, strict=True))
