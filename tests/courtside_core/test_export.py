"""The code that is saved with a model is flat, self-contained and free of unrelated dependencies."""

import ast
import sys

import pytest

from courtside_core.errors import OutputError
from courtside_core.hf.export import export_code
from modeling_bfmd import BfmdForShotCaptioning, BfmdProcessor
from modeling_nbastream import NbaStreamForCommentary, NbaStreamProcessor

# PyTorch, Transformers and PyAV, and the packages that they install.
INSTALLED_PACKAGES = {
    "av",
    "filelock",
    "httpx2",
    "huggingface_hub",
    "numpy",
    "safetensors",
    "torch",
    "tqdm",
    "transformers",
}
FORBIDDEN_MODULES = {"ctypes", "http", "pickle", "sqlite3", "subprocess"}


def read_imports(directory):
    """Return the relative imports and the absolute top-level imports of the modules in `directory`."""
    relative_imports, absolute_imports = set(), set()
    for path in directory.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative_imports.add(node.module)
            elif isinstance(node, ast.ImportFrom):
                absolute_imports.add(node.module.partition(".")[0])
            elif isinstance(node, ast.Import):
                absolute_imports |= {alias.name.partition(".")[0] for alias in node.names}
    return relative_imports, absolute_imports


@pytest.mark.parametrize(
    ("name", "model_class", "processor_class"),
    [
        ("bfmd", BfmdForShotCaptioning, BfmdProcessor),
        ("nbastream", NbaStreamForCommentary, NbaStreamProcessor),
    ],
)
def test_export_code_writes_only_imported_modules(tmp_path, name, model_class, processor_class):
    export_code(model_class, tmp_path)
    export_code(processor_class, tmp_path)
    relative_imports, absolute_imports = read_imports(tmp_path)
    modules = {path.stem for path in tmp_path.iterdir()}
    assert relative_imports | {f"modeling_{name}", f"processing_{name}"} == modules
    assert {"core_video_decoder", f"pipeline_{name}"} <= modules
    assert absolute_imports - sys.stdlib_module_names <= INSTALLED_PACKAGES
    assert not absolute_imports & FORBIDDEN_MODULES
    assert not [module for module in modules if module.startswith(("core_writers", "core_tables"))]


def test_export_code_user_file_with_same_name_raises(tmp_path):
    (tmp_path / "core_errors.py").write_text("mine")
    with pytest.raises(OutputError, match="would overwrite"):
        export_code(BfmdProcessor, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"core_errors.py": "mine"}
