"""Tests of dataset pushes, and of behavior common to all pushes: privacy, dry runs, failures and retries."""

import json
import shutil

import pytest
from huggingface_hub import DatasetCard

from courtside.hub.run_record import get_origin_license
from courtside.rendering import render_basketball
from courtside.training.origins import build_data_origin
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.card import is_rendered
from dataset_scripts.folder import VIDEOS_ENV_VAR, open_dataset
from tests.utils.files import read_directory_files
from tests.utils.mock_hub import TOKEN, MockRepo

KEY = ("dataset", "ann/shots")


def get_repo_files(hub, key=KEY):
    return {name: content for name, content in hub.repos[key].files.items() if name != ".gitattributes"}


@pytest.fixture
def dataset(rendered_dataset, tmp_path):
    """A copy of the rendered dataset that a test may modify."""
    return shutil.copytree(rendered_dataset, tmp_path / "dataset")


def test_push_dataset_creates_one_private_commit_equal_to_dry_run(cli, hub, dataset, tmp_path):
    assert cli("push", dataset, "ann/shots", "--dry-run", "dry").code == 0
    assert hub.received == []
    result = cli("push", dataset, "ann/shots")
    assert (result.code, hub.repos[KEY].private, hub.repos[KEY].commits) == (0, True, 1)
    assert f"{hub.url}/datasets/ann/shots" in result.out
    assert get_repo_files(hub) == read_directory_files(tmp_path / "dry")
    assert cli("push", dataset, "ann/shots").code == 0
    assert hub.repos[KEY].commits == 1


def test_push_dataset_excludes_videos_unlisted_files_and_local_paths(cli, hub, dataset, rendered_dataset):
    expected = {*read_directory_files(dataset), "courtside_push.json"}
    for name in ("audit/sheet.jpg", "match.mp4", "data/shots/clip.mp4", "data/shots/mine.parquet", ".env"):
        (dataset / name).parent.mkdir(exist_ok=True)
        (dataset / name).write_text("private")
    card = (dataset / "README.md").read_text()
    skipped_section = (
        "## Skipped\n\n- videos that cannot be aligned: 2 (../Ann's films/a.mp4: no clock (at all); ...)"
    )
    (dataset / "README.md").write_text(card.replace("## Skipped\n\n- nothing", skipped_section))
    assert str(rendered_dataset.parent) in (dataset / "courtside.json").read_text()
    assert cli("push", dataset, "ann/shots").code == 0
    assert set(get_repo_files(hub)) == expected
    assert b"- videos that cannot be aligned: 2\n" in get_repo_files(hub)["README.md"]
    for secret in (str(rendered_dataset.parent), "../source", "Ann's films", TOKEN):
        assert not any(secret.encode() in content for content in get_repo_files(hub).values())


@pytest.mark.parametrize(
    ("text", "description"), [(TOKEN, "an access token"), ("{}/notes.txt", "a local path")]
)
def test_push_card_with_token_or_path_is_rejected(cli, hub, dataset, tmp_path, text, description):
    with (dataset / "README.md").open("a") as card:
        card.write(f"\nSee {text.format(tmp_path)}\n")
    result = cli("push", dataset, "ann/shots")
    assert (result.code, hub.received) == (3, [])
    assert f"README.md contains {description}" in result.err
    assert TOKEN not in result.err


def test_open_dataset_from_hub_finds_videos_by_env_var(cli, hub, rendered_dataset, monkeypatch):
    assert cli("push", rendered_dataset, "ann/shots", "--public").code == 0
    assert not hub.repos[KEY].private
    card = DatasetCard(get_repo_files(hub)["README.md"].decode())
    assert (card.data.license, card.data.pretty_name) == ("apache-2.0", "Rendered badminton")
    assert 'load_dataset("ann/shots")' in card.text
    assert VIDEOS_ENV_VAR in card.text
    assert open_dataset("ann/shots").video_root is None
    monkeypatch.setenv(VIDEOS_ENV_VAR, str(rendered_dataset.parent / "source"))
    hub_dataset = open_dataset("ann/shots")
    shots = hub_dataset.load("shots", "test")
    assert shots["caption"] == open_dataset(rendered_dataset).load("shots", "test")["caption"]
    assert hub_dataset.video_path(shots[0]["video"]).is_file()


def test_push_basketball_dataset_keeps_ball_tables_license_and_citation(cli, hub, nba_dataset):
    assert cli("push", nba_dataset, "ann/shots", "--public").code == 0
    card = DatasetCard(get_repo_files(hub)["README.md"].decode())
    assert card.data.license == "cc-by-nc-4.0"
    assert "@misc{nba_streaming," in card.text
    assert [period.ball.read_text() for period in load_periods("ann/shots", "test")] == [
        "frame,ball_x,ball_y\n0,1,2\n"
    ]
    assert "says cc-by-nc-4.0" in cli("push", nba_dataset, "ann/shots", "--license", "mit").err


def test_is_rendered_accepts_only_renderer_names(tmp_path):
    source = render_basketball(tmp_path / "source", games=1, minutes=0.3, width=128, fps=1)
    games = list(convert_nba_streaming(source, tmp_path / "dataset").match_splits)
    assert is_rendered(games)
    assert not any(map(is_rendered, ([], [*games, "0022500001"], ["9000000000"], ["Rendered-by-hand"])))


def test_build_data_origin_game_rendered_from_log_keeps_log_license(tmp_path):
    source = render_basketball(tmp_path / "source", games=1, minutes=0.3, width=128, fps=1)
    game = next(source.glob("9*")).rename(source / "0022500001")
    dataset = convert_nba_streaming(game, tmp_path / "dataset").out
    card = DatasetCard.load(dataset / "README.md")
    assert (card.data.license, "None of the footage is real" in card.text) == ("other", True)
    assert get_origin_license(build_data_origin(dataset)).title == "Rendered video of logged plays"
    (game / "Q1.plays.csv").unlink()
    assert build_data_origin(convert_nba_streaming(game, dataset).out).kind == "nba-streaming"


def test_push_bfmd_public_is_rejected(cli, hub, bfmd_dataset):
    assert cli("push", bfmd_dataset, "ann/shots", "--dry-run", "dry").code == 0
    for arguments in (
        [bfmd_dataset],
        [bfmd_dataset, "--license", "other"],
        [bfmd_dataset, "--dry-run", "dry"],
        ["dry"],
    ):
        result = cli("push", "--public", arguments[0], "ann/shots", *arguments[1:])
        assert (result.code, hub.received) == (3, [])
        assert "may not be redistributed" in result.err
    hub.repos[KEY] = MockRepo(private=False)
    result = cli("push", bfmd_dataset, "ann/shots")
    assert (result.code, get_repo_files(hub), hub.blobs) == (6, {}, {})
    assert "may not be redistributed" in result.err
    assert cli("push", bfmd_dataset, "ann/private").code == 0
    assert hub.repos["dataset", "ann/private"].private


def test_push_existing_repo_preserves_visibility(cli, hub, rendered_dataset, caplog):
    hub.repos[KEY] = MockRepo(private=False)
    result = cli("push", rendered_dataset, "ann/shots")
    assert (result.code, get_repo_files(hub), hub.blobs) == (6, {}, {})
    assert "--public" in result.err
    hub.repos[KEY].private = True
    assert cli("push", rendered_dataset, "ann/shots", "--public").code == 0
    assert hub.repos[KEY].private
    assert "stays private" in caplog.text


def test_push_unknown_license_public_requires_license_option(cli, hub, dataset):
    card = dataset / "README.md"
    card.write_text(card.read_text().replace("license: apache-2.0", "license: unknown"), newline="\r\n")
    assert "--license" in cli("push", dataset, "ann/shots", "--public").err
    assert cli("push", dataset, "ann/shots", "--public", "--license", "CC BY 4.0").code == 0
    assert DatasetCard(get_repo_files(hub)["README.md"].decode()).data.license == "cc-by-4.0"


@pytest.mark.parametrize("step", ["/create", "/preupload", "/objects/batch", "/blobs", "/commit"])
def test_push_failed_request_is_atomic_and_retryable(cli, hub, nba_dataset, step):
    hub.failing = step
    result = cli("push", nba_dataset, "ann/shots")
    assert result.code == 6
    assert "again" in result.err
    assert KEY not in hub.repos or get_repo_files(hub) == {}
    uploaded_oids, hub.received = set(hub.blobs), []
    assert cli("push", nba_dataset, "ann/shots").code == 0
    assert hub.repos[KEY].commits == 1
    assert open_dataset("ann/shots").fingerprint == open_dataset(nba_dataset).fingerprint
    assert not any(path.removeprefix("/blobs/") in uploaded_oids for path, _ in hub.received)


def test_push_without_token_suggests_login(cli, rendered_dataset, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    result = cli("push", rendered_dataset, "ann/shots")
    assert result.code == 6
    assert "hf auth login" in result.err


def test_push_new_version_replaces_only_managed_files(cli, hub, rendered_dataset, nba_dataset, tmp_path):
    for directory in (rendered_dataset, nba_dataset):
        assert cli("push", directory, "ann/shots").code == 0
        assert cli("push", directory, "ann/shots", "--dry-run", "dry").code == 0
        hub.repos[KEY].files["notes.txt"] = b"mine"
        (tmp_path / "dry" / "notes.txt").write_text("mine")
    assert set(get_repo_files(hub)) == {
        *read_directory_files(nba_dataset),
        "courtside_push.json",
        "notes.txt",
    }
    assert get_repo_files(hub) == read_directory_files(tmp_path / "dry")


def test_push_unmanaged_destination_is_not_overwritten(cli, hub, dataset):
    original_files = read_directory_files(dataset)
    hub.repos[KEY] = MockRepo(private=True, files={"README.md": b"mine", "train.csv": b"1"})
    for options in ([], ["--dry-run", dataset], ["--dry-run", dataset / "data"]):
        assert cli("push", dataset, "ann/shots", *options).code == 6
    assert (read_directory_files(dataset), hub.repos[KEY].commits) == (original_files, 0)


def test_push_invalid_input_exits_before_any_request(cli, hub, dataset, tmp_path):
    cases = {
        "OWNER/NAME": [dataset, "shots"],
        "not a valid Hub name": [dataset, "https://example.org/ann/shots"],
        "does not exist": ["ann/other", "ann/shots"],
        "has no model, adapter or dataset": [tmp_path, "ann/shots"],
        "--base does not apply": [dataset, "ann/shots", "--base", "ann/base"],
        "expected a Hub license id": [dataset, "ann/shots", "--license", "mine: all"],
    }
    for message, arguments in cases.items():
        result = cli("push", *arguments)
        assert result.code == 3
        assert message in result.err
    manifest = json.loads((dataset / "courtside.json").read_text())
    (dataset / manifest["configs"]["shots"]["test"]["files"][0]).unlink()
    assert "incomplete" in cli("push", dataset, "ann/shots").err
    assert hub.received == []


@pytest.mark.parametrize("method", ["name", "absolute name", "link", "linked table", "listed name"])
def test_push_path_outside_directory_is_rejected(cli, hub, nba_dataset, tmp_path, method):
    (secret := tmp_path / "secret.parquet").write_text("mine")
    directory = shutil.copytree(nba_dataset, tmp_path / "given")
    listing_path, shard = directory / "courtside.json", next(directory.glob("data/*/*.parquet"))
    if method == "listed name":
        directory = tmp_path / "dry"
        assert cli("push", nba_dataset, "ann/shots", "--dry-run", directory).code == 0
        (directory / "courtside.json").unlink()  # Otherwise the directory is pushed as a dataset.
        listing_path = directory / "courtside_push.json"
    if "name" in method:
        name = str(secret) if "absolute" in method else "data/../../secret.parquet"
        listing_path.write_text(
            listing_path.read_text().replace(shard.relative_to(tmp_path / "given").as_posix(), name)
        )
    else:
        link = shard if method == "link" else next(directory.rglob("*.ball.csv"))
        link.unlink()
        link.symlink_to(secret)
    result = cli("push", directory, "ann/shots")
    assert (result.code, "secret.parquet" in result.err, hub.received) == (3, True, [])


def test_push_dataset_from_hub_cache_succeeds(cli, hub, nba_dataset):
    assert cli("push", nba_dataset, "ann/shots").code == 0
    assert cli("push", open_dataset("ann/shots").path, "ann/copy").code == 0
    assert open_dataset("ann/copy").fingerprint == open_dataset(nba_dataset).fingerprint


def test_push_demo_creates_private_gradio_space(cli, hub):
    assert cli("push", "demo", "ann/demo", "--commentator", "ann/nba").code == 0
    space = hub.repos["space", "ann/demo"]
    assert (space.private, space.sdk, space.commits) == (True, "gradio", 1)
    assert b"ann/nba" in space.files["app.py"]
    assert "courtside/bundled/weights/starter/model.safetensors" in space.files
