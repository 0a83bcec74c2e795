"""The upload of a model or adapter: weights, configuration, exported code and model card."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from courtside.bundled.repo import attach_bundled_finder
from courtside.captioning.model_loader import load_captioner
from courtside.commentary.live import load_commentator
from courtside.data.provenance import TrainingOrigin
from courtside.pretrained import FINDER_MODELS, STARTER, WEIGHTS_DIRECTORY
from courtside.training.loop.lora import BASE_DIRECTORY
from courtside.training.run_directory import RUN_FILE
from courtside_core.errors import InputError, ModelError, OutputError
from courtside_core.files import PathLike
from courtside_core.hf.adapters import ADAPTER_METADATA_FILE, ADAPTER_WEIGHTS_FILE
from courtside_core.hf.export import is_exported_code
from dataset_scripts.json_files import read_json
from modeling_bfmd.configuration_bfmd import BfmdConfig
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.generator import EXPANDER_VERSION_KEY

from . import card_examples
from .card_scores import find_scores
from .hosting import build_handler_files
from .licenses import BUNDLED_WEIGHTS_LICENSE, LicenseInfo, resolve_license
from .model_card import (
    CAPTIONER,
    COMMENTATOR,
    COMPONENT,
    EXPANDER,
    CardTemplate,
    ModelCardInputs,
    render_model_card,
)
from .privacy import VOCABULARY_FILES, is_absolute_path, remove_local_settings
from .run_record import RunRecord, get_origin_license, read_run_record
from .upload import CARD_FILE, RepoFiles, RepoUpload, encode_json, resolve_contained_file

logger = logging.getLogger(__name__)

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_WEIGHT_FILES = ("model.safetensors", "model-*-of-*.safetensors", ADAPTER_WEIGHTS_FILE)
_SETTING_FILES = (
    CONFIG,
    ADAPTER_CONFIG,
    ADAPTER_METADATA_FILE,
    "generation_config.json",
    "model.safetensors.index.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
_COPIED_FILES = (*_WEIGHT_FILES, *VOCABULARY_FILES, "tokenizer.model", "chat_template.jinja")


@dataclass(frozen=True)
class ModelPushOptions:
    """The arguments of `push` that apply to models and adapters."""

    license: str | None = None
    data: PathLike | None = None
    scores: Sequence[PathLike] = ()
    example: PathLike | None = None
    base: str | None = None
    with_trackers: bool = False


@dataclass(frozen=True)
class _RepoContents:
    template: CardTemplate
    files: RepoFiles
    example: card_examples.CardExample
    description: list[str] = field(default_factory=list)
    has_trackers: bool = False
    adapter_base: str | None = None


def build_model_upload(
    name: PathLike, repo_id: str, options: ModelPushOptions, temporary_directory: Path
) -> RepoUpload:
    """Build the upload of `name`: a model directory, an adapter directory or `starter`.

    Re-exported files are written to `temporary_directory`, which must outlive the upload.
    """
    directory = WEIGHTS_DIRECTORY / STARTER if name == STARTER else Path(name)
    is_starter, is_adapter = (
        directory.resolve() == (WEIGHTS_DIRECTORY / STARTER).resolve(),
        not (directory / CONFIG).is_file(),
    )
    run_directory = directory.resolve().parent if is_adapter or _is_adapter_base(directory) else directory
    run = (
        RunRecord([TrainingOrigin("model", STARTER)])
        if is_starter
        else read_run_record(run_directory, options.data)
    )
    weight_paths = [
        resolve_contained_file(directory, path.name)
        for pattern in _WEIGHT_FILES
        for path in directory.glob(pattern)
    ]
    if not weight_paths:
        raise ModelError(
            f"{directory} contains no weights; expected a .safetensors file. Train or save it again."
        )
    names = [str(name), str(run_directory)] if is_adapter else [str(name)]
    scores = find_scores(
        options.scores, names, max(path.stat().st_mtime for path in weight_paths), run.origins
    )

    if is_adapter:
        contents = _collect_adapter(directory, repo_id, options.base, run)
    else:
        contents = _collect_model(
            directory, repo_id, options, run, options.with_trackers or is_starter, temporary_directory
        )
    if _is_adapter_base(directory):
        contents.description.append(
            "**These are the weights before training**, which a LoRA adapter goes on."
        )
        run = RunRecord(run.origins)
    elif not is_starter and (caveat := run.caveat):
        logger.warning(caveat)
        contents.description.append(f"**{caveat}**")
    sources = list(
        dict.fromkeys(
            [*map(get_origin_license, run.origins), *[BUNDLED_WEIGHTS_LICENSE] * contents.has_trackers]
        )
    )
    license = resolve_license(sources, options.license)
    if options.license not in (None, license):
        logger.warning(f"The license is {license}, not {options.license}: a source has stricter terms.")
    bundled_models = [STARTER] * is_starter + list(FINDER_MODELS) * contents.has_trackers
    card = ModelCardInputs(
        repo_id,
        contents.template,
        contents.description,
        run,
        sources,
        license,
        scores,
        contents.example,
        contents.adapter_base,
        bundled_models,
    )
    files = contents.files | contents.example.files | {CARD_FILE: render_model_card(card).encode()}
    if run.recipe is not None:
        files[RUN_FILE] = run.encode_run_file()
    return RepoUpload(
        repo_id, "model", files, None if options.license else _describe_unknown_licenses(sources)
    )


def _is_adapter_base(directory: Path) -> bool:
    return directory.resolve().name == BASE_DIRECTORY and (directory.resolve().parent / RUN_FILE).is_file()


def _describe_unknown_licenses(sources: Sequence[LicenseInfo]) -> str | None:
    unknown_titles = [source.title for source in sources if source.license is None]
    if not unknown_titles:
        return None
    return (
        f"The license of a source is unknown ({'; '.join(unknown_titles)}). Name the dataset with --data, or "
        "state the weights' license with --license."
    )


def _collect_model(
    directory: Path,
    repo_id: str,
    options: ModelPushOptions,
    run: RunRecord,
    add_trackers: bool,
    temporary_directory: Path,
) -> _RepoContents:
    config = read_json(directory / CONFIG, dict[str, Any])
    model_type = config.get("model_type")
    if add_trackers and model_type != BfmdConfig.model_type:
        raise InputError(
            f"--with-trackers is for a badminton captioner, but {directory} is a {model_type} model."
        )
    if model_type == BfmdConfig.model_type:
        model, processor = load_captioner(directory.absolute(), "cpu")
        model = attach_bundled_finder(model) if add_trackers else model
        has_trackers = model.config.finder_config is not None
        if not has_trackers:
            logger.info("Without --with-trackers, the repo needs Courtside installed to find a video's hits.")
        description = _describe_inputs(model.config.inputs, run.rgb_fraction)
        description += (
            " It holds the trackers and the hit spotter, so it needs only the video." * has_trackers
        )
        files = _reexport_model(temporary_directory, model, processor)
        example = card_examples.build_captioner_example(repo_id, model, processor, options.example)
        return _RepoContents(CAPTIONER, files, example, [description], has_trackers)
    if model_type == NbaStreamConfig.model_type:
        commentator = load_commentator(directory, "cpu")
        files = _reexport_model(temporary_directory, *commentator)
        example = card_examples.build_commentator_example(repo_id, commentator, options.example)
        return _RepoContents(COMMENTATOR, files, example)
    if options.example:
        raise InputError(
            f"--example is for a captioner or a commentator, but {directory} is a {model_type} model."
        )
    if EXPANDER_VERSION_KEY in config:
        return _RepoContents(
            EXPANDER,
            _collect_allowed_files(directory),
            card_examples.build_expander_example(repo_id, directory),
        )
    if not (_is_adapter_base(directory) or any(map(is_exported_code, directory.glob("*.py")))):
        raise ModelError(
            f"{directory} is a {model_type} model that Courtside did not save. Pass a directory that "
            "`courtside train` wrote, or upload this one with `hf upload`."
        )
    return _RepoContents(
        COMPONENT, _collect_allowed_files(directory), card_examples.build_loading_example(repo_id)
    )


def _describe_inputs(inputs: Sequence[str], rgb_fraction: float | None) -> str:
    description = f"It reads: {', '.join(inputs)}."
    if "rgb" not in inputs or rgb_fraction == 1:
        return description
    if rgb_fraction is None:
        return f"{description} The fraction of its training shots that had video is not recorded."
    return (
        f"{description} **Only {math.floor(1000 * rgb_fraction) / 10:g}% of its training shots had video.**"
    )


def _reexport_model(temporary_directory: Path, *parts: Any) -> RepoFiles:
    """Save `parts` again, so that the upload has the current exported code and is known to load."""
    try:
        for part in parts:
            part.save_pretrained(temporary_directory / "model")
    except Exception as error:  # On a full disk, Safetensors and Tokenizers raise no OSError.
        raise OutputError(
            f"The model cannot be copied to {temporary_directory} ({error}). Free some space, or set TMPDIR."
        ) from error
    return _collect_allowed_files(temporary_directory / "model") | build_handler_files()


def _collect_adapter(directory: Path, repo_id: str, base: str | None, run: RunRecord) -> _RepoContents:
    config = read_json(directory / ADAPTER_CONFIG, dict[str, Any])
    configured_base = config.get("base_model_name_or_path")
    if base is None and (
        not configured_base or is_absolute_path(configured_base) or Path(configured_base).exists()
    ):
        raise InputError(
            f"The adapter's base model is {configured_base or 'not named'}, which other users cannot load. "
            "Push that model first, and pass its Hub name with --base."
        )
    base, is_language_model = base or str(configured_base), config.get("task_type") == "CAUSAL_LM"
    files = _collect_allowed_files(directory)
    files[ADAPTER_CONFIG] = encode_json(remove_local_settings(config) | {"base_model_name_or_path": base})
    description = [f"This repo holds only its LoRA adapter, for `{base}`."]
    if (run.recipe or {}).get("task") == "live-commentary":
        description.append(
            "It was trained inside a streaming commentator, with visual tokens before each prompt."
        )
    example = card_examples.build_adapter_example(repo_id, base, is_language_model)
    return _RepoContents(
        EXPANDER if is_language_model else CAPTIONER, files, example, description, adapter_base=base
    )


def _collect_allowed_files(directory: Path) -> RepoFiles:
    """Return the files in `directory` that loading needs, selected by name. Subdirectories are ignored."""
    files: RepoFiles = {}
    for path in filter(Path.is_file, directory.iterdir()):
        if path.name in _SETTING_FILES:
            files[path.name] = encode_json(
                remove_local_settings(read_json(resolve_contained_file(directory, path.name)))
            )
        elif any(fnmatchcase(path.name, name) for name in _COPIED_FILES) or is_exported_code(path):
            files[path.name] = resolve_contained_file(directory, path.name)
    return files
