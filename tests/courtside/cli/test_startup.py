"""A command imports only what it needs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from courtside import __version__

ROOT = Path(__file__).parents[3]
PROGRAM = """
import atexit, sys
from courtside.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""


def list_imported_modules(*arguments):
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, cwd=ROOT)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines()[-1].split())


def test_version_option_prints_version(cli):
    assert cli("--version").out == f"{__version__}\n"


def test_help_imports_no_large_dependency():
    assert not list_imported_modules("--help") & {"torch", "numpy", "av", "datasets", "tqdm"}


def test_dataset_nba_streaming_does_not_import_transformers(tmp_path):
    for game in ("1", "2", "3"):
        (period := tmp_path / "games" / f"002240000{game}" / "Q1.json").parent.mkdir(parents=True)
        period.write_text(
            json.dumps([{"caption": "Ann Alder makes a layup.", "start_time": 1, "end_time": 9}])
        )
    modules = list_imported_modules("dataset", "nba-streaming", tmp_path / "games", tmp_path / "data")
    assert ("modeling_nbastream.text.parser" in modules, "transformers" in modules) == (True, False)


@pytest.mark.slow
def test_caption_does_not_import_basketball_model(match):
    modules = list_imported_modules(
        "caption", match.video, "--tracks", match.shuttle, "--tracks", match.player_bbox
    )
    assert (
        "modeling_bfmd.inference.captioner" in modules,
        "modeling_nbastream.modeling_nbastream" in modules,
    ) == (True, False)


DEFERRED_IMPORTS = """
import sys
from courtside.cli.startup import defer_package_init
defer_package_init("modeling_bfmd")
defer_package_init("modeling_nbastream")

from modeling_nbastream.text.parser import parse_commentary
assert parse_commentary("Ann Alder makes a layup.").players[0].name == "Ann Alder"
assert "torch" not in sys.modules and "transformers" not in sys.modules

import modeling_bfmd, modeling_nbastream
for package in (modeling_bfmd, modeling_nbastream):
    for name in package.__all__:
        assert getattr(package, name).__name__ == name
    assert not hasattr(package, "missing_name")
"""
REGISTRATION_CHECK = """
from transformers import MODEL_MAPPING, PROCESSOR_MAPPING, AutoConfig
from transformers.pipelines import PIPELINE_REGISTRY

for model_type, task in (("bfmd", "shot-captioning"), ("nbastream", "live-commentary")):
    config_class = type(AutoConfig.for_model(model_type))
    print(MODEL_MAPPING[config_class].__name__, PROCESSOR_MAPPING[config_class].__name__)
    print(PIPELINE_REGISTRY.supported_tasks[task]["impl"].__name__)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", [DEFERRED_IMPORTS, "import modeling_bfmd, modeling_nbastream"], ids=["deferred", "default"]
)
def test_model_packages_deferred_or_not_export_names_and_register(imports):
    command = [sys.executable, "-c", imports + REGISTRATION_CHECK]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == [
        *("BfmdForShotCaptioning", "BfmdProcessor", "ShotCaptioningPipeline"),
        *("NbaStreamForCommentary", "NbaStreamProcessor", "LiveCommentaryPipeline"),
    ]
