"""Files from earlier releases still load, and files with a newer format version are rejected."""

import csv
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from safetensors.torch import load_file

from courtside_core.errors import FormatVersionError
from courtside_core.versions import FORMAT_VERSIONS
from dataset_scripts.folder import VIDEOS_ENV_VAR
from tests.stored.samples import ARCHIVE_DIRECTORY, SAMPLES, CommandError, run_courtside, unpack_samples

RECORDED = {path.stem: json.loads(path.read_text()) for path in sorted(ARCHIVE_DIRECTORY.glob("*.json"))}
STORED = [(archive, title) for archive, recorded in RECORDED.items() for title in recorded["outputs"]]
CACHES = {
    "clip-cache": "recipes/run.yaml --data shots",
    "frame-cache": "recipes/observed.yaml --data events --stage localizer",
}


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(VIDEOS_ENV_VAR, raising=False)
    return lambda archive: unpack_samples(archive, tmp_path)


def assert_output_matches(actual, expected, tolerance, location="output"):
    """Compare recursively. A release may add fields, but must not remove or change any."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_output_matches(actual[name], value, tolerance, f"{location}.{name}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_output_matches(*pair, tolerance, f"{location}[{index}]")
    else:
        assert actual == pytest.approx(expected, abs=tolerance), location


def read_directory_contents(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def set_version(path, version):
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix != ".csv":
        path.write_text(re.sub(r'((?:format|expander)_version"?: ?)\d+', rf"\g<1>{version}", text), "utf-8")
        return
    rows = csv.DictReader(text.splitlines())
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows.fieldnames)
        table.writeheader()
        table.writerows(row | {"format_version": version} for row in rows)


def test_samples_cover_every_format_version():
    sampled = {
        (SAMPLES[title].format_name, RECORDED[archive]["versions"][SAMPLES[title].format_name])
        for archive, title in STORED
    }
    sampled |= {("feature cache", recorded["versions"]["feature cache"]) for recorded in RECORDED.values()}
    needed = {
        (format_name, n) for format_name, current in FORMAT_VERSIONS.items() for n in range(1, current + 1)
    }
    assert not needed - sampled, "See 'Changing a stored format' in CONTRIBUTING.md."


@pytest.mark.parametrize(("archive", "title"), STORED)
def test_stored_sample_output_matches_recording(samples, archive, title):
    samples(archive)
    assert_output_matches(
        SAMPLES[title].load(), RECORDED[archive]["outputs"][title], SAMPLES[title].tolerance
    )


@pytest.mark.parametrize("title", SAMPLES)
def test_stored_sample_newer_version_is_rejected_unchanged(samples, title):
    samples([archive for archive, stored in STORED if stored == title][-1])
    format_name, version_path, load_sample, _ = SAMPLES[title]
    newer, path = FORMAT_VERSIONS[format_name] + 1, Path(version_path)
    set_version(path, newer)
    before = read_directory_contents(path.parent)

    with pytest.raises((CommandError, FormatVersionError)) as error_info:
        load_sample()
    assert error_info.match(f"{format_name} format version {newer}, .* Upgrade Courtside")
    assert error_info.type is FormatVersionError or error_info.value.args[0] == FormatVersionError.exit_code
    assert read_directory_contents(path.parent).items() >= before.items()


def read_cached_features(directory):
    """Return the entries, keyed without the path component that changes when a video is moved."""
    entries = defaultdict(list)
    for path in Path(directory).glob("*/*/*.safetensors"):
        entries[path.parts[-3], path.name].append(load_file(path)["features"].float())
    return entries


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("archive", RECORDED)
def test_stored_feature_cache_matches_recomputed_features(samples, archive, cache):
    samples(archive)
    run_courtside(f"train {CACHES[cache]} --set data.cache_dir=new-cache --out new-run")
    stored, new = read_cached_features(cache), read_cached_features("new-cache")
    assert stored and new
    if not (shared := stored.keys() & new.keys()):
        pytest.skip("this release names its entries differently, so it never reads the stored ones")
    for name in shared:
        for old in stored[name]:
            errors = [
                (old - features).norm() / old.norm() for features in new[name] if features.shape == old.shape
            ]
            assert min(errors, default=1) < 0.02, f"{name} has changed: raise the cache's version"


@pytest.mark.parametrize("cache", CACHES)
def test_feature_cache_newer_version_is_ignored_unchanged(samples, cache):
    samples(list(RECORDED)[-1])
    current, command = FORMAT_VERSIONS["feature cache"], f"train {CACHES[cache]} --set data.cache_dir=both"
    run_courtside(f"{command} --out first")
    (current_directory,) = Path("both").glob(f"v{current}-*")
    newer = current_directory.rename(
        current_directory.with_name(current_directory.name.replace(f"v{current}-", f"v{current + 1}-"))
    )
    for entry in newer.rglob("*.safetensors"):
        entry.write_bytes(b"a layout of the future")
    before = read_directory_contents(newer)
    run_courtside(f"{command} --out second")
    assert before and read_directory_contents(newer) == before
    assert len(read_directory_contents(current_directory)) == len(before)
