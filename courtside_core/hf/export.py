"""Export of a model's source code into its saved directory, so that it loads without Courtside.

Transformers copies only sibling modules of a saved model. The export therefore follows the imports, writes
each module under a flat name (`courtside_core.video.decoder` as `core_video_decoder.py`), and rewrites the
imports to match.
"""

import inspect
import re
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from courtside_core.errors import OutputError
from courtside_core.files import PathLike

# Identifies exported files, including those of earlier releases; do not change it.
_HEADER = "# Exported by Courtside with a model, under Apache-2.0. Saving the model again replaces it.\n"
_CORE_PACKAGE = "courtside_core"
_IMPORT_PATTERN = re.compile(r"^(?P<indent> *)from (?P<dots>\.*)(?P<module>\w[\w.]*) import", re.MULTILINE)


def get_auto_map_entry(cls: type) -> str:
    """Return the `module.Class` reference to `cls` in the exported code."""
    return f"{_get_flat_name(Path(inspect.getfile(cls)))}.{cls.__name__}"


def is_exported_code(path: Path) -> bool:
    """Return whether `export_code` wrote the file at `path`."""
    return path.suffix == ".py" and path.is_file() and path.read_bytes().startswith(_HEADER.strip().encode())


def export_code(cls: type, output_directory: PathLike) -> None:
    """Write the module of `cls`, and the Courtside modules that it imports, into `output_directory`."""
    modules = _flatten_modules(Path(inspect.getfile(cls)))
    paths = [Path(output_directory, f"{name}.py") for name in modules]
    for path in paths:
        if path.exists() and not is_exported_code(path):
            raise OutputError(
                f"Saving the model's code would overwrite {path}. Choose a new or empty directory."
            )
    for path in paths:
        path.write_text(_HEADER + modules[path.stem].removeprefix(_HEADER), encoding="utf-8")


def _flatten_modules(root_path: Path) -> dict[str, str]:
    """Return the rewritten source of `root_path` and of its transitive imports, keyed by flat name."""
    paths, modules = [root_path], {}

    def rewrite_import(match: re.Match[str]) -> str:
        if (imported_path := _resolve_import(path, len(match["dots"]), match["module"])) is None:
            return match[0]
        if imported_path not in paths:
            paths.append(imported_path)
        return f"{match['indent']}from .{_get_flat_name(imported_path)} import"

    for path in paths:  # `rewrite_import` extends the list during the loop.
        if (name := _get_flat_name(path)) in modules:
            raise RuntimeError(f"{path} and another module would both be exported as {name}.py.")
        modules[name] = _IMPORT_PATTERN.sub(rewrite_import, _read_source(path))
    return modules


def _read_source(path: Path) -> str:
    """Return the source at `path`. A modeling file gets an import of its pipeline, which is exported too.

    In the installed package, that import would be circular.
    """
    source = path.read_text(encoding="utf-8")
    pipeline_path = path.with_name(f"pipeline_{path.name.removeprefix('modeling_')}")
    if path.name.startswith("modeling_") and pipeline_path.exists() and not is_exported_code(path):
        source += "\n\nif False:  # Transformers copies only the modules that are imported.\n"
        source += f"    from .{pipeline_path.stem} import *\n"
    return source


def _resolve_import(importer_path: Path, level: int, module: str) -> Path | None:
    """Return the source file of `module`, or None if it belongs to a package that is not exported."""
    if level:
        path = importer_path.parents[level - 1].joinpath(*module.split("."))
        return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    package, _, submodule = module.partition(".")
    if submodule and package in (_CORE_PACKAGE, *_get_package_names(importer_path)[:1]):
        spec = find_spec(module)
        return Path(spec.origin) if spec and spec.origin else None
    return None


def _get_package_names(path: Path) -> list[str]:
    """Return the packages that contain `path`, outermost first. Exported code is already flat."""
    directories = takewhile(lambda directory: (directory / "__init__.py").exists(), path.parents)
    return [] if is_exported_code(path) else [directory.name for directory in directories][::-1]


def _get_flat_name(path: Path) -> str:
    packages = _get_package_names(path)
    prefix = ["core"] if packages[:1] == [_CORE_PACKAGE] else []
    return "_".join([*prefix, *packages[1:], path.stem]).removesuffix("___init__")
