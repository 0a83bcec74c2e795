"""Tests of the metrics against pycocoevalcap and against analytically derived values."""

import os
import random
import shutil

import evaluate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from scipy.optimize import linear_sum_assignment

from courtside.data.event_matching import match_events
from courtside.evaluation import METRICS_MODULE
from courtside.evaluation.badminton.type_metrics import compute_confusion_matrix, compute_type_statistics
from courtside.evaluation.metrics.statistics import (
    ClusterBootstrap,
    Proportion,
    build_mean_statistics,
    compute_corpus_scores,
)
from courtside.evaluation.metrics.text_metrics import (
    compute_text_statistics,
    tokenize_captions,
    tokenize_references,
)
from courtside.evaluation.shared.systems import select_constant_caption
from courtside_core.errors import InputError
from courtside_core.shot_labels import SHOT_TYPES

PAIRS = [
    ("[PLAYER] plays a steep smash down the line.", "[PLAYER] plays a steep smash down the line."),
    ("[PLAYER] hits a quick drive\nacross the court.", "[PLAYER] is hitting a fast drive across the court."),
    ("", "A tight net shot forces a lift."),
    ("smash smash smash smash", "[PLAYER] jumps to smash at the opponent's body."),
    (
        "[PLAYER] lifts ||| a lot of shuttles to the back",
        "[PLAYER] lifted many shuttles high to the backcourt.",
    ),
    ("A short serve, in order to open the rally.", "[PLAYER] opens the rally with a short backhand serve."),
]
PREDICTIONS, REFERENCES = map(list, zip(*PAIRS, strict=True))


def run_coco_scorer(scorer, texts, references, **options):
    indexed_texts = ({index: [text] for index, text in enumerate(column)} for column in (references, texts))
    return 100 * np.array(scorer.compute_score(*indexed_texts, **options)[0])


def compute_coco_scores(texts, references):
    bleu = {
        f"bleu_{index}": score
        for index, score in enumerate(run_coco_scorer(Bleu(4), texts, references, verbose=0), start=1)
    }
    return {
        **bleu,
        "rouge_l": run_coco_scorer(Rouge(), texts, references),
        "cider": run_coco_scorer(Cider(), texts, references),
    }


def test_tokenize_captions_special_characters_match_transformers_4_46():
    assert tokenize_captions(
        [
            "[PLAYER] hits a cross-court smash, at the opponent's body. Don't!",
            'Jokić\n(fast) "x" 1.5 m; do not ||| 羽毛 🏸 [SEP] players\' end',
            "lift " * 200,
        ]
    ) == [
        "[ player ] hits a cross - court smash, at the opponent ' s body. don ' t!",
        'jokic ( fast ) " x " 1. 5 m ; do not | | | players \' end',
        " ".join(["lift"] * 118),
    ]


def test_tokenize_captions_whitespace_and_accents_are_normalized():
    assert tokenize_captions([" Jokic\u0301\xa0lifts\t\r\n", "Joki\u0107 lifts"]) == ["jokic lifts"] * 2


def test_tokenize_references_no_known_word_raises():
    with pytest.raises(InputError, match="expect English"):
        tokenize_references(["🏸", "羽毛"])


@pytest.mark.parametrize("captions", [PREDICTIONS, [text * 3 for text in PREDICTIONS], [""] * len(PAIRS)])
def test_compute_text_statistics_examples_match_pycocoevalcap(captions):
    texts, references = tokenize_captions(captions), tokenize_captions(REFERENCES)
    (statistics,), _ = compute_text_statistics([texts], references, meteor=False)
    assert compute_corpus_scores(statistics) == pytest.approx(
        compute_coco_scores(texts, references), rel=1e-9
    )


CAPTIONS = st.lists(st.sampled_from("abcd"), max_size=70).map(" ".join)


@given(pairs=st.lists(st.tuples(CAPTIONS, CAPTIONS.filter(bool)), min_size=2, max_size=6))
def test_compute_text_statistics_arbitrary_captions_match_pycocoevalcap(pairs):
    texts, references = zip(*pairs, strict=True)
    (statistics,), _ = compute_text_statistics([texts], references, meteor=False)
    assert compute_corpus_scores(statistics) == pytest.approx(
        compute_coco_scores(texts, references), rel=1e-9, abs=1e-9
    )


TIMES = st.lists(st.integers(0, 40), min_size=1, max_size=12).map(sorted)


@given(predicted=TIMES, expected=TIMES, tolerance=st.integers(0, 6))
def test_match_events_any_times_returns_maximum_matching(predicted, expected, tolerance):
    pairs = match_events(predicted, expected, tolerance)
    is_near = np.abs(np.subtract.outer(predicted, expected)) <= tolerance
    assert all(is_near[pair] for pair in pairs)
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
    assert len(pairs) == is_near[linear_sum_assignment(is_near, maximize=True)].sum()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_compute_text_statistics_meteor_resamples_match_pycocoevalcap(monkeypatch):
    started_scorers, original_init = [], Meteor.__init__
    monkeypatch.setattr(
        Meteor, "__init__", lambda self: (original_init(self), started_scorers.append(self))[0]
    )
    systems, references = (
        [tokenize_captions(PREDICTIONS), tokenize_captions(PREDICTIONS[::-1])],
        tokenize_captions(REFERENCES),
    )
    statistics, not_computed = compute_text_statistics(systems, references, meteor=True)
    assert not not_computed
    assert [meteor.meteor_p.poll() is not None for meteor in started_scorers] == [True]

    java = Meteor()
    for texts, (*_, meteor_statistics) in zip(systems, statistics, strict=True):
        for indices in ([0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 4, 4], [0], [2], [5]):
            expected = run_coco_scorer(
                java, [texts[index] for index in indices], [references[index] for index in indices]
            )
            assert 100 * meteor_statistics.score(meteor_statistics.counts[indices].sum(axis=0))[
                "meteor"
            ] == pytest.approx(expected)


@pytest.mark.skipif(os.name == "nt", reason="the broken Java is a shell script")
@pytest.mark.parametrize(("java", "reason"), [(None, "needs Java"), ("#!/bin/sh\nexit 1\n", "Java stopped")])
def test_compute_text_statistics_unusable_java_omits_meteor(monkeypatch, tmp_path, java, reason):
    texts, references = tokenize_captions(PREDICTIONS), tokenize_captions(REFERENCES)
    if java:
        (tmp_path / "java").write_text(java)
        (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (statistics,), not_computed = compute_text_statistics([texts], references, meteor=True)
    assert reason in not_computed["meteor"]
    assert compute_corpus_scores(statistics).keys() == compute_coco_scores(texts, references).keys()


def test_metrics_module_loaded_by_path_matches_pycocoevalcap(tmp_path):
    metric = evaluate.load(METRICS_MODULE, cache_dir=str(tmp_path))
    scores = metric.compute(predictions=PREDICTIONS, references=REFERENCES, meteor=False)
    assert scores.pop("meteor") is None and list(scores.pop("not_computed")) == ["meteor"]
    assert scores == pytest.approx(
        compute_coco_scores(tokenize_captions(PREDICTIONS), tokenize_captions(REFERENCES))
    )

    single_scores = metric.compute(predictions=PREDICTIONS[:1], references=REFERENCES[:1], meteor=False)
    assert single_scores["cider"] is None and "one caption" in single_scores["not_computed"]["cider"]
    assert single_scores["bleu_4"] == pytest.approx(100)


def test_compute_type_statistics_example_returns_expected_scores():
    labels = ["smash", "smash", "smash", "lift", "lift", None]
    predicted = ["smash", "smash", "lift", None, "drop", "smash"]
    # F1 is 0.8 for smash (precision 1, recall 2/3) and 0 for lift. Drop is excluded, as it is not a label.
    assert compute_corpus_scores([compute_type_statistics(predicted, labels)]) == pytest.approx(
        {"type_accuracy": 40, "type_macro_f1": 40}
    )
    matrix, names = compute_confusion_matrix(predicted, labels), [*SHOT_TYPES, None]
    assert {(names[row], names[column]): matrix[row, column] for row, column in np.argwhere(matrix)} == {
        ("smash", "smash"): 2,
        ("smash", "lift"): 1,
        ("lift", None): 1,
        ("lift", "drop"): 1,
    }


def test_compute_interval_correlated_shots_width_follows_rally_count():
    is_correct = np.repeat([0.0, 1.0] * 50, 9)
    bootstrap = ClusterBootstrap(np.repeat(range(100), 9).tolist())
    interval = bootstrap.compute_interval(
        bootstrap.resample_scores([build_mean_statistics("accuracy", is_correct)])["accuracy"]
    )
    assert interval == pytest.approx((50 - 1.96 * 5, 50 + 1.96 * 5), abs=1.5)


def test_resample_scores_bleu_equals_corpus_bleu_of_resample():
    texts, references = tokenize_captions(PREDICTIONS), tokenize_captions(REFERENCES)
    (statistics,), _ = compute_text_statistics([texts], references, meteor=False)
    resampled_scores = ClusterBootstrap("aabbbb").resample_scores(statistics)["bleu_2"]
    # Two rallies allow three distinct resamples: the first twice, the second twice, or both.
    possible_scores = [
        compute_coco_scores(texts[part], references[part])["bleu_2"] for part in np.s_[:2, 2:, :]
    ]
    assert np.unique(resampled_scores.round(5)) == pytest.approx(sorted(possible_scores), abs=1e-4)


@pytest.mark.parametrize(
    ("success_count", "case_count", "expected"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (0, 0, (0, 1))],
)
def test_proportion_interval_known_counts_returns_wilson_bounds(success_count, case_count, expected):
    assert Proportion(success_count, case_count).interval == pytest.approx(expected, abs=1e-4)


def test_compute_estimates_with_baseline_returns_paired_difference():
    values = np.random.default_rng(0).random(50)
    bootstrap = ClusterBootstrap(range(50))
    difference = bootstrap.compute_estimates(
        ["score"], [build_mean_statistics("score", values + 0.01)], [build_mean_statistics("score", values)]
    )
    assert difference["score"].interval == pytest.approx((1, 1))


def test_select_constant_caption_random_corpus_matches_exhaustive_search():
    rng = random.Random(0)
    phrases = ["a high lift", "to the back", "at the net", "with a smash", "and moves", "under pressure"]
    captions = [
        " ".join(["He plays", *rng.choices(phrases, range(6, 0, -1), k=rng.randint(1, 5))]) for _ in range(50)
    ]
    texts = tokenize_captions(captions)
    bleu = [run_coco_scorer(Bleu(4), [text] * len(texts), texts, verbose=0)[3] for text in texts]
    assert select_constant_caption(captions) == captions[np.argmax(bleu)]
