"""Loading of a causal language model as a commentary generator."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from courtside_core.files import PathLike
from courtside_core.hf.adapters import load_with_adapter
from courtside_core.hf.pretrained import validate_no_missing_weights, wrap_load_errors
from courtside_core.nn.kernels import enable_onednn_linear
from courtside_core.nn.precision import Precision, set_precision
from courtside_core.versions import validate_format_version

from .generation.sentence_generator import SentenceGenerator

DEFAULT_LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The config.json key that marks a model fine-tuned on the short prompt. Its value is the prompt version.
EXPANDER_VERSION_KEY = "courtside_expander_version"


def load_language_model(name: PathLike, dtype: torch.dtype | str = torch.float32) -> tuple[Any, Any]:
    """Load a causal language model and its tokenizer from a directory or the Hub, merging a LoRA adapter."""
    error_hint = f"Pass the directory or Hub repo ID of a chat model, such as {DEFAULT_LANGUAGE_MODEL}."

    def load_base_model(name: str) -> tuple[Any, Any]:
        model, loading_info = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, output_loading_info=True, trust_remote_code=False
        )
        validate_no_missing_weights(name, loading_info)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if tokenizer.eos_token_id is None or not tokenizer.encode("shot", add_special_tokens=False):
            raise ValueError("its tokenizer has no vocabulary or no EOS token.")
        return model, tokenizer

    with wrap_load_errors(f"the language model {name}", error_hint):
        model, tokenizer = load_with_adapter(name, load_base_model)
    if hasattr(model.config, EXPANDER_VERSION_KEY):
        validate_format_version("expander", getattr(model.config, EXPANDER_VERSION_KEY), name)
    return model, tokenizer


def load_generator(
    name: PathLike | None, device: torch.device | str = "cpu", precision: Precision = "auto"
) -> SentenceGenerator:
    """Load a generator from a chat model or an `nba-expander` run. If `name` is None, it uses templates."""
    if name is None:
        return SentenceGenerator()
    # A large model may fit in GPU memory only in its stored 16-bit dtype. Keep that dtype unless the GPU
    # lacks native bfloat16 support.
    keeps_dtype = torch.device(device).type == "cuda" and torch.cuda.is_bf16_supported(
        including_emulation=False
    )
    model, tokenizer = load_language_model(name, "auto" if keeps_dtype else torch.float32)
    enable_onednn_linear(model)
    set_precision(model.to(device).eval(), precision)
    return SentenceGenerator(model, tokenizer, tuned=hasattr(model.config, EXPANDER_VERSION_KEY))
