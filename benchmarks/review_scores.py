"""How well a model finds wrong labels, new classes and drift, through `Model`. Prints Markdown.

python benchmarks/review_scores.py FILE.npz [suspects] [groups] [drift]

FILE has x_train and y_train, of unit vectors, as `head_scores.py embed` writes them. `suspects` needs cleanlab.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.watch.counting import Ledger

DRAWS, LABELS, UNLABELLED, DAYS, REQUESTS = 3, 3000, 30, 30, 1000


def learned(scratch: Path, x: np.ndarray, y: np.ndarray, unlabelled: np.ndarray | None = None) -> retentia.Model:
    shutil.rmtree(scratch / "model", ignore_errors=True)
    model = retentia.Model.create(scratch / "model", "vectors")
    if unlabelled is not None:
        x, y = np.concatenate([unlabelled, x]), [None] * len(unlabelled) + y.tolist()
    assert model.update((x, y), "all").ship
    return model


def place_of(name: str) -> int:
    return int(name.removeprefix("all/"))


def average_precision(ranked: np.ndarray, wrong: np.ndarray) -> float:
    """A wrong label that the ranking leaves out counts as never found."""
    hits = np.isin(ranked, wrong)
    return (np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum() / len(wrong)


def suspects(scratch: Path, x: np.ndarray, y: np.ndarray) -> None:
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    (classes, codes), figures = np.unique(y, return_inverse=True), []
    for rng in map(np.random.default_rng, range(DRAWS)):
        rows, wrong = rng.permutation(len(y))[:LABELS], rng.permutation(LABELS)[: LABELS // 10]
        given = codes[rows]
        given[wrong] = (given[wrong] + rng.integers(1, len(classes), len(wrong))) % len(classes)
        rankings = [np.array([place_of(one.id) for one in learned(scratch, x[rows], classes[given]).suspects()])]
        for strength in (1, 10, 100):  # The best of them counts.
            chances = cross_val_predict(LogisticRegression(C=strength), x[rows], given, method="predict_proba")
            rankings.append(np.argsort(get_label_quality_scores(given, chances)))
        figures.append([average_precision(ranked, wrong) for ranked in rankings])
    ours, *theirs = np.mean(figures, axis=0)
    print(f"| Average precision | {ours:.3f} | cleanlab: {max(theirs):.3f} |", flush=True)


def groups(scratch: Path, x: np.ndarray, y: np.ndarray) -> None:
    classes = np.unique(y)
    print(f"| Of each known class | Found, of {len(classes) // 10} | Purity | False offers |\n|---|--:|--:|--:|")
    for labels, others in ((10, UNLABELLED), (20, 20), (30, 0)):
        figures = []
        for rng in map(np.random.default_rng, range(DRAWS)):
            new, labelled, rest = rng.permutation(classes)[: len(classes) // 10], [], []
            for name in classes:
                own, count = rng.permutation(np.flatnonzero(y == name)), labels * (name not in new)
                labelled += own[:count].tolist()
                rest += own[count : count + (others if count else UNLABELLED)].tolist()
            offers = learned(scratch, x[labelled], y[labelled], x[rest]).groups()
            kinds = [np.unique(y[[rest[place_of(n)] for n in one.ids]], return_counts=True) for one in offers]
            offered = [(names[counts.argmax()], counts.max() / counts.sum()) for names, counts in kinds]
            true = [(name, purity) for name, purity in offered if name in new]
            found = {name for name, purity in true if purity >= 0.9}
            figures.append([len(found), np.mean([purity for _, purity in true]), len(offered) - len(true)])
        found, purity, false = np.array(figures).T
        cells = f"{found.mean():.1f} {found.astype(int)} | {purity.mean():.0%} | {false.astype(int)}"
        print(f"| {labels} labelled, {others} not | {cells} |", flush=True)


def drift(scratch: Path, x: np.ndarray, y: np.ndarray) -> None:
    """Each day's requests are drawn anew from the held-out half. On the last, a tenth are of a class that it lacks."""

    def ask(rows: np.ndarray, days_ago: int) -> None:
        at, ledger = time.time() - 86_400 * days_ago, Ledger()
        ledger.predict(ModelFolder(scratch / "model"), None, lambda own: own.reader().read(x[rows]), at=at)
        ledger.flush()

    classes, false, raised = np.unique(y), 0, []
    for rng in map(np.random.default_rng, range(DRAWS)):
        new = rng.permutation(classes)[: len(classes) // 10]
        taught, held_out = np.array_split(rng.permutation(np.flatnonzero(~np.isin(y, new))), 2)
        model = learned(scratch, x[taught], y[taught])
        for days_ago in range(DAYS, 0, -1):
            ask(rng.choice(held_out, REQUESTS, replace=False), days_ago)
        false += (before := len(model.watch(days=DAYS + 1).alarms))
        for name in new:
            usual = rng.choice(held_out, REQUESTS - REQUESTS // 10, replace=False)
            ask(np.append(usual, rng.choice(np.flatnonzero(y == name), REQUESTS // 10)), 0)
            raised.append(len(model.watch(days=DAYS + 1).alarms) > before)
            max((scratch / "model/served/days").iterdir()).unlink()
    print(
        f"| False alarms | {false} in {DRAWS * DAYS} days | New kinds that raise one | {sum(raised)} of {len(raised)} |"
    )


if __name__ == "__main__":
    arrays = np.load(sys.argv[1])
    for part in sys.argv[2:] or ["suspects", "groups", "drift"]:
        with tempfile.TemporaryDirectory() as folder:
            {"suspects": suspects, "groups": groups, "drift": drift}[part](
                Path(folder), arrays["x_train"], arrays["y_train"]
            )
