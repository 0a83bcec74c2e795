"""Shot type metrics: accuracy, macro-F1 and the confusion matrix."""

from collections.abc import Sequence

import numpy as np

from courtside.evaluation.metrics.statistics import MetricStatistics, MetricValues, divide_or_zero
from courtside_core.files import PathLike, write_file_atomically
from courtside_core.shot_labels import SHOT_TYPES

TYPE_VARIANTS = {
    "type_accuracy": "over the shots labelled with a type; naming no type is wrong",
    "type_macro_f1": "mean F1 of the types that occur in the labels",
}


def _encode_one_hot(types: Sequence[str | None]) -> np.ndarray:
    return np.array([[name == shot_type for name in SHOT_TYPES] for shot_type in types], dtype=int)


def compute_type_statistics(
    predicted: Sequence[str | None], expected: Sequence[str | None]
) -> MetricStatistics:
    """Return per-shot one-hot labels, predictions and true positives. Unlabeled shots contribute zeros."""
    labels = _encode_one_hot(expected)
    predictions = _encode_one_hot(predicted) * labels.any(axis=1, keepdims=True)
    return MetricStatistics(np.hstack([labels, predictions, labels * predictions]), _compute_type_scores)


def _compute_type_scores(sums: np.ndarray) -> MetricValues:
    labels, predictions, true_positives = np.split(sums, 3, axis=-1)
    f1 = divide_or_zero(2 * true_positives, labels + predictions)
    # A resample without labeled shots scores NaN, which the interval ignores.
    with np.errstate(invalid="ignore"):
        return {
            "type_accuracy": true_positives.sum(axis=-1) / labels.sum(axis=-1),
            "type_macro_f1": f1.sum(axis=-1) / (labels > 0).sum(axis=-1),
        }


def compute_confusion_matrix(predicted: Sequence[str | None], expected: Sequence[str | None]) -> np.ndarray:
    """Count shots by label (rows) and prediction (columns) in `SHOT_TYPES` order, plus a no-type column."""
    predictions = _encode_one_hot(predicted)
    return _encode_one_hot(expected).T @ np.column_stack([predictions, ~predictions.any(axis=1)])


def plot_confusion(matrix: np.ndarray, title: str, path: PathLike) -> None:
    """Save the confusion `matrix` as a PNG of counts, shaded by row-normalized value."""
    from matplotlib.figure import Figure

    names = [name.replace("_", " ") for name in SHOT_TYPES]
    fractions = divide_or_zero(matrix, matrix.sum(axis=1, keepdims=True))
    figure = Figure(figsize=(7.6, 6.4), dpi=110)
    figure.subplots_adjust(left=0.2, right=0.98, bottom=0.17, top=0.93)
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1), label="Share of the row", shrink=0.8
    )
    axes.set_xticks(
        range(len(names) + 1), [*names, "no type"], rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(
        range(len(names)), [f"{name} ({count})" for name, count in zip(names, matrix.sum(1), strict=True)]
    )
    axes.set(xlabel="Predicted", ylabel="Labelled (shots)")
    axes.set_title(title, parse_math=False)
    for row, column in np.argwhere(matrix):
        color = "white" if fractions[row, column] > 0.55 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=color, size=9)
    with write_file_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
