"""Export of a captioner with the bundled trackers and hit spotter as one repo that captions raw video."""

import copy
from pathlib import Path

from huggingface_hub import ModelCard

from courtside.captioning import load_captioner
from courtside.pretrained import FINDER_MODELS, STARTER, WEIGHTS_DIRECTORY, load_bundled_finder
from courtside_core.errors import OutputError
from courtside_core.files import PathLike, write_directory_atomically
from modeling_bfmd.modeling_bfmd import BfmdForShotCaptioning


def attach_bundled_finder(model: BfmdForShotCaptioning) -> BfmdForShotCaptioning:
    """Attach the bundled trackers and hit spotter to `model`, so that it saves them, and return it."""
    model.finder = copy.deepcopy(load_bundled_finder(model.device))
    model.config.finder_config = model.finder.settings
    return model


def write_bundled_repo(folder: PathLike, model: PathLike = STARTER) -> Path:
    """Write `model` (default: the bundled captioner) to `folder`, which must be new or empty."""
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} already exists. Choose a new or empty directory.")
    captioner, processor = load_captioner(model, "cpu")
    model_names = (STARTER, *FINDER_MODELS) if model == STARTER else FINDER_MODELS
    cards = [ModelCard.load(WEIGHTS_DIRECTORY / name / "README.md") for name in model_names]
    with write_directory_atomically(folder, "config.json") as staging_directory:
        attach_bundled_finder(captioner).save_pretrained(staging_directory)
        processor.save_pretrained(staging_directory)
        # The card includes each bundled model's license terms.
        ModelCard(cards[0].content + "".join(card.text for card in cards[1:])).save(
            staging_directory / "README.md"
        )
    return folder
