"""Sentence generation with a language model: decoding, fact check, loss and fine-tuning."""

import copy
import json
import shutil

import pytest
import torch
from transformers import StaticCache

from courtside.evaluation.expanders import load_split_facts, score_expander
from courtside.training.expansion import build_caption_pair, build_substitute_names
from courtside_core.errors import FormatVersionError, ModelError
from courtside_core.nn.precision import set_precision
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import AnnotatedEvent, load_periods
from dataset_scripts.splits import SPLITS
from modeling_nbastream.facts import Facts, Play
from modeling_nbastream.generation.sentence_generator import GeneratedLine, SentenceGenerator
from modeling_nbastream.generator import (
    DEFAULT_LANGUAGE_MODEL,
    EXPANDER_VERSION_KEY,
    load_generator,
)
from modeling_nbastream.layers.losses import IGNORE_INDEX, compute_caption_loss
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.wording import describe
from tests.utils.synthetic_nba_release import CAPTIONS, GAMES, build_annotations, build_tiny_language_model
from tests.utils.tiny_commentator import requires_cuda

EVENTS = [parse_commentary(caption) for caption in CAPTIONS]
# Training targets: the template, a faithful variant, a wrong name and a wrong play.
TARGET_TEXTS = [
    describe(EVENTS[0]),
    describe(EVENTS[1]).replace("missed pullup", "missed"),
    "L. Okoro commits a personal foul.",
    "L. Okoro makes a driving layup two-pointer.",
]
VISUAL_TOKENS = torch.randn(4, 3, 48, generator=torch.Generator().manual_seed(0)) * 0.1


@pytest.fixture(scope="module")
def trained_generator():
    model, tokenizer = build_tiny_language_model()
    generator = SentenceGenerator(model, tokenizer)
    # Fill the prefix cache before training, so that the tests would detect a stale cache.
    generator.write(EVENTS[:1])
    batch, optimizer = (
        generator.build_training_batch(EVENTS, TARGET_TEXTS, 3),
        torch.optim.Adam(model.parameters(), 1e-2),
    )
    for _ in range(60):
        compute_caption_loss(model, **batch, visual_tokens=VISUAL_TOKENS).backward()
        optimizer.step()
        optimizer.zero_grad()
    return generator


def generate_reference_text(generator, facts, visual_tokens=None):
    prompt_builder, embed = generator.prompt_builder, generator.model.get_input_embeddings()
    parts = [
        embed(torch.tensor(prompt_builder.prefix_ids)),
        visual_tokens,
        embed(torch.tensor(prompt_builder.encode_facts(facts))),
    ]
    inputs = torch.cat([part for part in parts if part is not None])[None]
    max_new_tokens = len(prompt_builder.encode_text(describe(facts))) + 25
    tokens = generator.model.generate(
        inputs_embeds=inputs, max_new_tokens=max_new_tokens, do_sample=False, pad_token_id=0
    )
    return " ".join(generator.tokenizer.decode(tokens[0], skip_special_tokens=True).split())


def test_write_fact_check_replaces_only_unfaithful_sentences(trained_generator):
    lines = trained_generator.write(EVENTS, VISUAL_TOKENS)
    assert [line.generated for line in lines] == TARGET_TEXTS
    assert [line.replaced for line in lines] == [False, False, True, True]
    assert [line.text for line in lines] == [*TARGET_TEXTS[:2], *map(describe, EVENTS[2:])]
    unchecked_generator = SentenceGenerator(trained_generator.model, trained_generator.tokenizer, check=False)
    assert [line.text for line in unchecked_generator.write(EVENTS, VISUAL_TOKENS)] == TARGET_TEXTS


def test_write_output_equal_to_template_takes_one_pass(trained_generator):
    trained_generator.write(EVENTS[:1], VISUAL_TOKENS)
    forward_calls = []
    with trained_generator.model.register_forward_hook(lambda *_: forward_calls.append(1)):
        trained_generator.write(EVENTS[:1], VISUAL_TOKENS)
    assert len(forward_calls) == 1


def test_write_speculative_batches_match_greedy_decoding(trained_generator):
    events = [facts.rename_players({"L. Okoro": "Z. Šulc"}.get) for facts in EVENTS] + EVENTS + EVENTS[:1]
    expected = [generate_reference_text(trained_generator, facts) for facts in events]
    assert [line.generated for line in trained_generator.write(events)] == expected
    assert [trained_generator.write([facts])[0].generated for facts in events[:3]] == expected[:3]


def test_write_single_sentence_allocates_one_static_cache():
    generator, caches = SentenceGenerator(*build_tiny_language_model()), []
    generator.write(EVENTS[:1])
    record_cache = lambda _, __, options: caches.append(options["cache"])  # noqa: E731
    with generator.model.register_forward_pre_hook(record_cache, with_kwargs=True):
        generator.write(EVENTS[:1])
    assert len(caches) > 10 and len(set(map(id, caches))) == 1 and type(caches[0]) is StaticCache


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
def test_write_bfloat16_generates_same_sentences(trained_generator, device):
    model = copy.deepcopy(trained_generator.model).to(device)
    set_precision(model, "bfloat16")
    assert [
        line.generated
        for line in SentenceGenerator(model, trained_generator.tokenizer).write(EVENTS, VISUAL_TOKENS)
    ] == TARGET_TEXTS


@pytest.mark.parametrize("settings", [{}, {"kind": "mistral", "sliding_window": 8}])
def test_write_untrained_model_decodes_greedily_and_is_replaced(settings):
    generator = SentenceGenerator(*build_tiny_language_model(**settings))
    lines = generator.write(EVENTS[2:], VISUAL_TOKENS[2:])
    assert [line.generated for line in lines] == [
        generate_reference_text(generator, EVENTS[index], VISUAL_TOKENS[index]) for index in (2, 3)
    ]
    assert [line.text for line in lines] == list(map(describe, EVENTS[2:]))


def test_compute_caption_loss_equals_mean_of_per_sample_losses():
    model, tokenizer = build_tiny_language_model()
    generator = SentenceGenerator(tokenizer=tokenizer)
    reference_losses = []
    for facts, caption in zip(EVENTS, TARGET_TEXTS, strict=True):
        single_batch = generator.build_training_batch([facts], [caption])
        assert (
            tokenizer.decode(single_batch["labels"][single_batch["labels"] != IGNORE_INDEX])
            == caption + "<end>"
        )
        reference_losses.append(
            model(input_ids=single_batch["input_ids"], labels=single_batch["labels"]).loss
        )
    loss = compute_caption_loss(model, **generator.build_training_batch(EVENTS, TARGET_TEXTS))
    torch.testing.assert_close(loss, torch.stack(reference_losses).mean())


def test_encode_facts_special_token_in_name_is_escaped():
    prompt_builder = SentenceGenerator(tokenizer=build_tiny_language_model()[1]).prompt_builder
    assert prompt_builder.encode_facts(Facts((Play("foul", "<end>"),))).count(0) == 1


def test_load_generator_none_writes_templates():
    lines = load_generator(None).write([EVENTS[0], Facts()])
    assert lines == [GeneratedLine(CAPTIONS[0]), GeneratedLine("")] and not lines[0].replaced


def test_load_generator_invalid_model_raises_error(chat_model_directory, tmp_path):
    with pytest.raises(ModelError, match="Pass the directory or Hub repo ID of a chat model"):
        load_generator(tmp_path)
    newer_config_path = shutil.copytree(chat_model_directory, tmp_path / "newer") / "config.json"
    newer_config_path.write_text(
        json.dumps(json.loads(newer_config_path.read_text()) | {EXPANDER_VERSION_KEY: 99})
    )
    with pytest.raises(FormatVersionError, match="Upgrade"):
        load_generator(newer_config_path.parent)


def test_build_caption_pair_uses_fact_names_and_skips_invalid_captions():
    def build_pair(caption, flags=()):
        return build_caption_pair(
            AnnotatedEvent(
                0, 1, caption, parse_commentary(caption).rename_players(lambda _: "B. Oakley"), flags
            )
        )

    assert build_pair("Ben Oakley commits a personal foul.").caption == "B. Oakley commits a personal foul."
    assert build_pair("Boris Oakley commits a personal foul.", ("invented_name",)) is None
    assert build_pair("B. Oakley commits a personal foul. The crowd boos.") is None


@pytest.mark.parametrize(
    "rosters",
    [
        {},
        {GAMES[0]: ["Ben Oakley"]},
        dict.fromkeys(GAMES, ("Ben Oakley", "Bill Oakley")),
        {GAMES[1]: ["B. Oakley"]},
    ],
)
def test_build_caption_pair_invented_first_name_is_excluded(release_directory, tmp_path, rosters):
    captions = ["Boris Oakley commits a personal foul.", "L. Okoro commits a personal foul."]
    for game in GAMES:
        (release_directory / game / "Q1.json").write_text(json.dumps(build_annotations(captions)))
    for game, names in rosters.items():
        (release_directory / game / "roster.csv").write_text("\n".join(["name", *names, "Lia Okoro"]))
    convert_nba_streaming(release_directory, tmp_path / "data")
    periods = [period for split in SPLITS for period in load_periods(tmp_path / "data", split)]
    pairs = [pair for period in periods for event in period.events if (pair := build_caption_pair(event))]
    is_exposed = any("Ben Oakley" in names for names in rosters.values())
    assert len(pairs) == (3 if is_exposed else 6)
    assert "Boris" not in str([pairs, build_substitute_names(pairs)])


def test_expander_recipe_output_loads_as_merged_language_model(cli, release_directory, chat_model_directory):
    data_directory, run_directory = release_directory.parent / "data", release_directory.parent / "run"
    assert cli("dataset", "nba-streaming", release_directory, data_directory).code == 0
    overrides = [f"model.language_model={chat_model_directory}", "epochs=2", "warmup_steps=0", "tracker=null"]
    result = cli(
        "train",
        "nba-expander",
        "--data",
        data_directory,
        "--out",
        run_directory,
        *(f"--set={override}" for override in overrides),
    )
    assert result.code == 0, result.err
    base_generator, tuned_generator = load_generator(chat_model_directory), load_generator(run_directory)
    assert len(tuned_generator.prompt_builder.prefix_ids) * 10 < len(base_generator.prompt_builder.prefix_ids)
    base_weights, tuned_weights = base_generator.model.state_dict(), tuned_generator.model.state_dict()
    changed_names = {
        name for name in base_weights if not torch.equal(base_weights[name], tuned_weights[name])
    }
    assert changed_names == {name for name in base_weights if name.endswith("_proj.weight")}
    faithful_proportion = score_expander(run_directory, load_split_facts(data_directory, "test"))["faithful"]
    assert (faithful_proportion.success_count, faithful_proportion.case_count) == (0, 4)
    assert "needs captions" in cli("train", "nba-expander", "--out", release_directory.parent / "other").err


@pytest.mark.slow
def test_write_pretrained_chat_model_follows_examples():
    events = [Facts((Play("foul", "I. Varga", "personal foul"),)), EVENTS[3]]
    generator = load_generator(DEFAULT_LANGUAGE_MODEL)
    lines = generator.write(events)
    assert lines[0].generated == "I. Varga commits a personal foul."
    assert lines[1].generated == generate_reference_text(generator, events[1])


REBOUND_PREFIX = "L. Okoro misses a layup. L. Okoro grabs the offensive rebound after missing "
FOUL = "R. Vance commits a personal foul."


def test_write_model_with_gendered_pronouns_rewords_or_replaces():
    model, tokenizer = build_tiny_language_model()
    events = [parse_commentary(REBOUND_PREFIX + "his layup."), parse_commentary(FOUL)]
    captions = [REBOUND_PREFIX + "his layup.", "He commits a personal foul."]
    batch = SentenceGenerator(model, tokenizer).build_training_batch(events, captions)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(80):
        compute_caption_loss(model, **batch).backward()
        optimizer.step()
        optimizer.zero_grad()
    for check in (True, False):
        lines = SentenceGenerator(model, tokenizer, check=check).write(events)
        assert [line.text for line in lines] == [REBOUND_PREFIX + "the layup.", FOUL]
        assert lines[1].generated == captions[1]
