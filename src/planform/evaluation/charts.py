"""Plots of a run and of an evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from planform.evaluation.metrics import Evaluation, precision_and_recall
from planform.files import atomic
from planform.marks import DRAWN_ON


@contextmanager
def _chart(path: Path, panels: int = 1) -> Iterator[Any]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(5.5 * panels, 4.5), layout="constrained")
        yield figure.subplots(1, panels, squeeze=False)[0]
        with atomic(path) as scratch:
            figure.savefig(scratch, dpi=110, metadata={"Comment": DRAWN_ON})


def plot_losses(history: list[dict[str, Any]], path: Path) -> None:
    """A panel for each network, with a curve for each part of its loss."""
    networks = list({row["stage"].rstrip(" 0123456789"): None for row in history})
    with _chart(path, len(networks)) as panels:
        for axes, network in zip(panels, networks, strict=True):
            rows = [row for row in history if row["stage"].startswith(network)]
            for name in sorted(rows[0].keys() - {"stage", "step", "seconds"}):
                if any(row[name] > 0 for row in rows):
                    axes.plot([row["step"] for row in rows], [row[name] for row in rows], label=name)
                    axes.legend()
            axes.set(title=network, xlabel="step", ylabel="loss", ylim=(0, None))


def plot_precision_recall(evaluation: Evaluation, path: Path) -> None:
    """Precision against recall for each class, and both against the score."""
    with _chart(path, 2) as (curves, by_score):
        for name in evaluation.classes:
            curves.plot(*precision_and_recall(*evaluation.ranked(name))[::-1], label=name)
            curves.legend(loc="lower left")
        curves.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.01))
        precision, recall = precision_and_recall(*evaluation.ranked(None))
        scores = evaluation.matches.scores[evaluation.matches.outcome(0.5)[1]]
        f1 = 2 * precision * recall / (precision + recall).clip(min=1e-9)
        for name, values in {"precision": precision, "recall": recall, "F1": f1}.items():
            by_score.plot(scores, values, label=name)
        by_score.set(xlabel="least score", xlim=(0, 1), ylim=(0, 1.01))
        by_score.legend(loc="lower left")


def plot_confusion(evaluation: Evaluation, path: Path) -> None:
    """The table of true against found classes."""
    table = evaluation.metrics["confusion"]
    counts, places = np.array([list(row.values()) for row in table.values()]), range(len(table))
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    with _chart(path) as (axes,):
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        axes.set_xticks(places, table, rotation=45, ha="right")
        axes.set_yticks(places, table)
        axes.set(xlabel="detected as", ylabel="labelled as")
