"""Construction of an untrained captioner, its tokenizer and its processor."""

from collections.abc import Iterable, Mapping
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, TokenizersBackend

from courtside_core.hf.pretrained import wrap_load_errors
from courtside_core.shot_labels import PLAYER_TOKEN

from .configuration_bfmd import BfmdConfig
from .inference.captioner import Captioner
from .layers.pretrained_backbone import DEFAULT_BACKBONE, load_backbone
from .layers.video_backbone import normalize_size
from .modeling_bfmd import BfmdForShotCaptioning
from .processing_bfmd import BfmdProcessor

PAPER_TOKENIZER = "google-bert/bert-base-uncased"
# Captions use a few thousand words, and each vocabulary entry adds latency to every generated token.
CAPTION_VOCABULARY_SIZE = 4096


def load_tokenizer(name: str = PAPER_TOKENIZER) -> TokenizersBackend:
    """Load a pretrained tokenizer, and add `[PLAYER]` and any missing start, end and padding tokens."""
    with wrap_load_errors(f"the tokenizer {name}", "Check the name and the network connection."):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    tokenizer.add_special_tokens(
        {
            "bos_token": tokenizer.bos_token or tokenizer.cls_token or "[START]",
            "eos_token": tokenizer.eos_token or tokenizer.sep_token or "[END]",
            "pad_token": tokenizer.pad_token or "[PAD]",
        }
    )
    # A regular token, because decoding skips special tokens.
    tokenizer.add_tokens(AddedToken(PLAYER_TOKEN, normalized=False))
    return tokenizer


def learn_tokenizer(captions: Iterable[str]) -> TokenizersBackend:
    """Train a small, case-sensitive byte-level BPE tokenizer on `captions`. It can encode any text."""
    special_tokens = {"pad_token": "[PAD]", "bos_token": "[START]", "eos_token": "[END]"}
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=CAPTION_VOCABULARY_SIZE - 1,
        special_tokens=list(special_tokens.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator((part for text in captions for part in text.split(PLAYER_TOKEN)), trainer)
    backend.add_tokens([AddedToken(PLAYER_TOKEN, normalized=False, lstrip=True)])
    return TokenizersBackend(tokenizer_object=backend, **special_tokens)


def new_captioner(
    preset: str = "paper",
    *,
    backbone: str | None = DEFAULT_BACKBONE,
    tokenizer: TokenizersBackend | None = None,
    config: Mapping[str, Any] | None = None,
    processor: Mapping[str, Any] | None = None,
) -> Captioner:
    """Create an untrained model and its processor.

    Args:
        preset: `paper`, `fast` or `starter`.
        backbone: A VideoMAE, ViT or DINOv2 checkpoint; None for random weights.
        tokenizer: The result of `load_tokenizer` or `learn_tokenizer`. Defaults to `PAPER_TOKENIZER`.
        config: Overrides of the preset's `BfmdConfig`.
        processor: `BfmdProcessor` arguments that the model config does not determine, such as `window_s`.
    """
    overrides = dict(config or {})
    tokenizer = load_tokenizer() if tokenizer is None else tokenizer
    has_rgb = "rgb" in overrides.get("inputs", BfmdConfig.from_preset(preset).inputs)
    pretrained_backbone = load_backbone(backbone) if backbone and has_rgb else None
    overrides["vision_config"] = (
        pretrained_backbone.vision_config if pretrained_backbone else {}
    ) | overrides.get("vision_config", {})
    overrides["text_config"] = overrides.get("text_config", {}) | {
        "vocab_size": len(tokenizer),
        "pad_token_id": tokenizer.pad_token_id,
        "bos_token_id": tokenizer.bos_token_id,
        "decoder_start_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
    }
    model = BfmdForShotCaptioning(BfmdConfig.from_preset(preset, **overrides))
    if pretrained_backbone and model.encoder.backbone is not None:
        pretrained_backbone.copy_weights_to(model.encoder.backbone)
    vision_config = model.config.vision_config
    new_processor = BfmdProcessor(
        tokenizer,
        num_frames=vision_config.num_frames,
        image_size=normalize_size(vision_config.image_size),
        cue_frames=model.config.cue_frames,
        max_length=model.config.text_config.max_position_embeddings,
        **(pretrained_backbone.normalization if pretrained_backbone else {}) | dict(processor or {}),
    )
    return Captioner(model, new_processor)
