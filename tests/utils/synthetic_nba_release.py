"""Captions in NBA_Streaming's style with fictional players, and a tiny random chat model."""

GAMES = ("0029900001", "0029900002", "0029900003")
CAPTIONS = (
    "B. Oakley makes a driving layup two-pointer, assisted by T. Marsh Jr.",
    "Z. Sulc misses a pullup three-pointer. L. Okoro grabs the defensive rebound after Z. Šulc's missed "
    "three-pointer.",
    "Ben Oakley commits a personal foul.",
    "L. Okoro steals the ball from T. Marsh Jr. on a bad pass.",
)
_CHAT_TEMPLATE = (
    "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<end>{% endfor %}<turn>assistant\n"
)


def build_annotations(captions):
    """Return an annotation for each of `captions`: 7 s long, at intervals of 10 s."""
    return [
        {"caption": text, "start_time": 10 * index + 0.5, "end_time": 10 * index + 7.5}
        for index, text in enumerate(captions)
    ]


def build_tiny_language_model(model_type="llama", **settings):
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    bpe = ByteLevelBPETokenizer()
    texts = [
        *CAPTIONS,
        "player: shot: points: result: made; missed; assist: from: Commentate. user assistant",
    ]
    bpe.train_from_iterator(texts, min_frequency=1, special_tokens=["<end>", "<turn>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, eos_token="<end>")
    tokenizer.chat_template = _CHAT_TEMPLATE
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 0}
    config = AutoConfig.for_model(
        model_type, num_key_value_heads=1, initializer_range=0.1, **sizes, **tokens, **settings
    )
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(config).eval(), tokenizer
