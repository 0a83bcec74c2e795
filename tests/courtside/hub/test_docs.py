import re
import shlex
import shutil
from pathlib import Path

import datasets

from courtside.pretrained import MODEL_LICENSES
from dataset_scripts.folder import VIDEOS_ENV_VAR
from tests.utils.mock_hub import read_card

DOCS = Path(__file__).parents[3] / "docs"


def test_publishing_page_examples_run(
    cli, hub, captioner_run, rendered_dataset, tmp_path, monkeypatch, offline_scoring
):
    page = (DOCS / "publishing.md").read_text(encoding="utf-8")
    commands, python = (
        re.search(f"```{language}\n(.*?)```", page, re.S)[1] for language in ("bash", "python")
    )
    shutil.copytree(rendered_dataset, "data/mine")
    shutil.copytree(captioner_run, "runs/mine")
    for command in commands.splitlines():
        result = cli(*shlex.split(command)[1:])
        assert result.code == 0, result.err
    metadata = read_card(hub, "you/captioner").data
    assert (metadata.datasets, metadata.eval_results[0].dataset_type) == (["you/shots"], "you/shots")

    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_DATASETS_CACHE": tmp_path / "hf" / "datasets",
        "HF_HUB_OFFLINE": False,
        "HF_UPDATE_DOWNLOAD_COUNTS": False,
        "USE_PARQUET_EXPORT": False,
    }
    for name, value in settings.items():
        monkeypatch.setattr(datasets.config, name, value)
    monkeypatch.setenv(VIDEOS_ENV_VAR, str(rendered_dataset.parent / "source"))
    exec(python, namespace := {})
    assert namespace["video"].is_file()


def test_licenses_page_matches_model_licenses():
    rows = (
        (DOCS / "publishing.md")
        .read_text(encoding="utf-8")
        .lower()
        .replace(" by-nc ", "-by-nc-")
        .splitlines()
    )
    for name, license in MODEL_LICENSES.items():
        assert any(row.startswith(f"| `{name.lower()}`") and f"| {license} |" in row for row in rows), name
