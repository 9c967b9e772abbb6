"""The head's scores in docs/model-reference.md, through `Model`. Prints Markdown.

python benchmarks/head_scores.py embed FOLDER FILE.npz   the first 40 and 15 images of each class in train/ and test/
python benchmarks/head_scores.py vectors FILE.npz        with x_train, y_train, x_test and y_test, of unit vectors
python benchmarks/head_scores.py table FILE [LABEL]      in its rows' order
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.serving import served

DRAWS, BATCHES = 3, 12


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Over ten bins of equal width."""
    return np.abs(np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)).sum() / len(right)


def embed(scratch: Path, folder: str, file: str) -> None:
    """By the preset `pretrained`."""
    arrays = {}
    for split, count in (("train", 40), ("test", 15)):
        for own in (Path(folder) / split).iterdir():
            (copies := scratch / split / own.name).mkdir(parents=True)
            for image in sorted(own.iterdir(), key=lambda one: int(one.stem))[:count]:
                shutil.copy(image, copies)
        retentia.Model.create(place := scratch / f"{split}-model").update(scratch / split)
        live = served(ModelFolder(place))
        arrays[f"x_{split}"] = live.index.vectors(np.arange(len(live.index)))
        arrays[f"y_{split}"] = np.array(live.version.description.classes)[live.index.labels]
    np.savez(file, **arrays)


def vectors(scratch: Path, file: str) -> None:
    x, y, x_test, y_test = (np.load(file)[name] for name in ("x_train", "y_train", "x_test", "y_test"))
    classes = np.unique(y)

    def answers(labelled: np.ndarray, unlabelled: np.ndarray) -> list[np.ndarray]:
        """The test samples' labels, confidences and whether they are unfamiliar."""
        shutil.rmtree(scratch / "model", ignore_errors=True)
        model = retentia.Model.create(scratch / "model", "vectors")
        assert model.update((x[labelled], y[labelled])).ship
        assert not len(unlabelled) or model.update(x[unlabelled]).ship
        given = model.predict(x_test)
        return [np.array([one[name] for one in given]) for name in ("label", "confidence", "unfamiliar")]

    def drawn(count: int, draw: int, among: np.ndarray = classes) -> np.ndarray:
        rng = np.random.default_rng(draw)
        return np.concatenate([rng.permutation(np.flatnonzero(y == name))[:count] for name in among])

    print(
        "| Labels a class | Alone | With the rest unlabelled | Calibration error | Unfamiliar |\n|--:|--:|--:|--:|--:|"
    )
    for count in (1, 2, 5, 10, len(y)):
        figures = []
        for draw in range(DRAWS if count < len(y) else 1):
            rest = np.setdiff1d(np.arange(len(y)), rows := drawn(count, draw))
            labels, confidence, unfamiliar = answers(rows, rest)
            alone = answers(rows, rest[:0])[0] if len(rest) else labels
            error = calibration_error(confidence, labels == y_test)
            figures.append([np.mean(alone == y_test), np.mean(labels == y_test), error, unfamiliar.mean()])
        row = "| {} | {:.1%} | {:.1%} | {:.3f} | {:.1%} |"
        print(row.format(count if count < len(y) else "All", *np.mean(figures, axis=0)), flush=True)
    print("\nWith a tenth of the classes never labelled, the share of their test samples that is unfamiliar:\n")
    print("| Labels a class | Before they come in unlabelled | After |\n|--:|--:|--:|")
    for count in (5, len(y)):
        figures = []
        for draw in range(DRAWS):
            left_out = np.random.default_rng(draw).permutation(classes)[: len(classes) // 10]
            rest = np.setdiff1d(np.arange(len(y)), rows := drawn(count, draw, np.setdiff1d(classes, left_out)))
            both = rest[~np.isin(y[rest], left_out)], rest
            figures.append([answers(rows, more)[2][np.isin(y_test, left_out)].mean() for more in both])
        print(
            "| {} | {:.1%} | {:.1%} |".format(count if count < len(y) else "All", *np.mean(figures, axis=0)), flush=True
        )


def table(scratch: Path, file: str, label: str | None = None) -> None:
    """Each batch is predicted by the live version before it is learned, and nobody promotes anything."""
    frame = pd.read_csv(file, sep=None, engine="python")
    label = label or frame.columns[-1]
    truth, positive = frame[label].astype(str), max(frame[label].astype(str))
    x, y = pd.get_dummies(frame.drop(columns=label)).astype(float), (truth == positive).to_numpy()
    model, figures = retentia.Model.create(scratch / "model", "tables", {"data.label": label}), []
    for rows in np.array_split(np.arange(len(y)), BATCHES):
        if start := rows[0]:
            ours = np.array(
                [one.probabilities[positive] for one in model.predict(frame.drop(columns=label).iloc[rows])]
            )
            trees = HistGradientBoostingClassifier(learning_rate=0.05, max_leaf_nodes=15, early_stopping=False)
            theirs = trees.fit(x[:start], y[:start]).predict_proba(x.iloc[rows])[:, 1]
            figures.append([_scores(y[rows], chances) for chances in (ours, theirs)])
        print(model.update(frame.iloc[rows]), np.round(figures[-1:], 3), file=sys.stderr, flush=True)
    print(f"{Path(file).name}: {sum(one.ship for one in model.versions)} of {BATCHES} versions went live\n")
    print("| | Accuracy | AUC | Log loss | Calibration error |\n|---|--:|--:|--:|--:|")
    for name, means in zip(("Retentia", "Trees"), np.mean(figures, axis=0), strict=True):
        print("| {} | {:.1%} | {:.1%} | {:.3f} | {:.3f} |".format(name, *means))


def _scores(truth: np.ndarray, chances: np.ndarray) -> list[float]:
    right = (chances > 0.5) == truth
    error = calibration_error(np.maximum(chances, 1 - chances), right)
    return [right.mean(), roc_auc_score(truth, chances), log_loss(truth, chances.clip(0, 1)), error]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"embed": embed, "vectors": vectors, "table": table}[sys.argv[1]](Path(folder), *sys.argv[2:])
