"""Deployment files for the Hub: the demo Space, and the handler for Inference Endpoints."""

from importlib import metadata
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement

from courtside_core.errors import MissingExtraError

_PACKAGES = ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream")
# lazy_loader reads the .pyi stubs at run time.
_SOURCE_SUFFIXES = {".py", ".pyi", ".yaml", ".js", ".css", ".html"}
_WEIGHTS_SUFFIXES = {".json", ".safetensors", ".md"}
# The imports of a model's exported code, and Accelerate for device placement.
_MODEL_REQUIREMENTS = {"accelerate", "av", "numpy", "pillow", "torch", "transformers"}

_SPACE_APP = '''"""The Courtside demo. Courtside's code and bundled weights are in this directory."""

import os

from courtside.demo.server import serve

host = "0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1"
serve(model={model!r}, host=host, max_upload_mb=200, max_minutes=15)
'''
_SPACE_CARD = """---
title: Courtside
emoji: 🏸
colorFrom: green
colorTo: blue
sdk: gradio
sdk_version: {gradio}
python_version: "3.11"
app_file: app.py
license: cc-by-nc-4.0
short_description: Badminton captions and basketball commentary from video
---

# Courtside

Upload a badminton singles video to get a caption for each shot, subtitles and a match report. Upload a
basketball video with its play-by-play to get commentary.

The limits on uploads, and the basketball model, are set in `app.py`. A private model needs the secret
`HF_TOKEN`. Uploads and results are deleted after an hour.

The code is Apache-2.0. The weights in `courtside/bundled/weights` are for non-commercial use (CC BY-NC 4.0);
the card beside each names its training data.
"""


def get_gradio_version() -> str:
    """Return the installed Gradio version without importing it. Raise `MissingExtraError` if it is absent."""
    try:
        return metadata.version("gradio")
    except metadata.PackageNotFoundError:
        raise MissingExtraError(
            "The demo needs Gradio. Install Courtside's `demo` extra: "
            "run `pip install '.[demo]'` in its source directory."
        ) from None


def build_space_files(model: str | None = None) -> dict[str, bytes]:
    """Return the Space's files by repo path. `model` is the Hub name of an optional basketball model."""
    texts = {
        "README.md": _SPACE_CARD.format(gradio=get_gradio_version()),
        "app.py": _SPACE_APP.format(model=model),
        "requirements.txt": _format_requirements(_list_requirements("ocr")),
        "LICENSE": next(f for f in metadata.files("courtside") or [] if f.name == "LICENSE").read_text(),
    }
    repo_files = {name: text.encode() for name, text in texts.items()}
    for package in _PACKAGES:
        directory = Path(str(files(package)))
        for path in sorted(directory.rglob("*")):
            name = path.relative_to(directory.parent)
            suffixes = _WEIGHTS_SUFFIXES if "weights" in name.parts else _SOURCE_SUFFIXES
            if path.suffix in suffixes and not any(part.startswith(".") for part in name.parts):
                repo_files[name.as_posix()] = path.read_bytes()
    return repo_files


def build_handler_files() -> dict[str, bytes]:
    """Return the files that Inference Endpoints needs in the repo of a captioner or commentator."""
    requirements = [
        requirement for requirement in _list_requirements() if requirement.name in _MODEL_REQUIREMENTS
    ]
    return {
        "handler.py": Path(__file__).with_name("handler.py").read_bytes(),
        "requirements.txt": _format_requirements(requirements).encode(),
    }


def _list_requirements(extra: str = "") -> list[Requirement]:
    """Return Courtside's dependencies, including those of `extra`.

    Courtside itself is not on PyPI, so requiring it by name could install an unrelated package.
    """
    declared_requirements = map(Requirement, metadata.requires("courtside") or [])
    return [
        requirement
        for requirement in declared_requirements
        if not requirement.marker or requirement.marker.evaluate({"extra": extra})
    ]


def _format_requirements(requirements: list[Requirement]) -> str:
    return "".join(f"{requirement.name}{requirement.specifier}\n" for requirement in requirements)
