"""Banking77 as a stream of new intents. Prints Markdown.

    python benchmarks/text_scores.py FOLDER CACHE [texts|few|every|unfamiliar ...] [--set model.backbone=...]

FOLDER has train.csv and test.csv. `texts` learns them with the preset text, and leaves their vectors in CACHE. The
other parts give those to the preset vectors, which has the same head and check.
"""

import argparse
import csv
import shutil
import tempfile
from pathlib import Path

import numpy as np

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.graph import Graph
from retentia.shared.models.serving import served
from retentia.shared.spec.assignments import parse_assignments

BATCHES, DRAWS, FEW, FALSE_ALARMS = 7, 3, 10, (1, 2, 4, 10, 20)
OFF_TOPIC = Path(__file__).with_name("off_topic.txt").read_text().splitlines()  # Written by a language model.


def read(file: Path) -> tuple[np.ndarray, np.ndarray]:
    with file.open(newline="", encoding="utf-8") as rows:
        return tuple(np.array(column, object) for column in zip(*list(csv.reader(rows))[1:], strict=True))


def batches_of(intents: np.ndarray, draw: int) -> list[np.ndarray]:
    order = np.random.default_rng(draw).permutation(np.unique(intents))
    return [np.flatnonzero(np.isin(intents, own)) for own in np.array_split(order, BATCHES)]


def learned(folder: Path, x: np.ndarray, labels: np.ndarray, batches: list[np.ndarray]) -> retentia.Model:
    """Nobody promotes anything, so a batch that does not ship by itself costs its intents."""
    model = retentia.Model.create(tempfile.mkdtemp(dir=folder), "vectors")
    verdicts = [model.update((x[rows], labels[rows])).verdict for rows in batches]
    if set(verdicts) != {"ship"}:
        print("Not all shipped:", verdicts)
    return model


def accuracy(answers: list, truth: np.ndarray) -> float:
    return 100 * float(np.mean([one.label for one in answers] == truth))


def texts(data: Path, cache: Path, scratch: Path, values: dict) -> None:
    (x, y), (test, truth) = read(data / "train.csv"), read(data / "test.csv")
    model, verdicts = retentia.Model.create(cache / "model", "text", values), []
    for rows in batches_of(y, 0):
        with (file := scratch / f"batch-{len(verdicts) + 1}.csv").open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([("text", "intent"), *zip(x[rows], y[rows], strict=True)])
        verdicts.append(model.update(file).verdict)
        file.unlink()
    answers = model.predict(test)
    print(f"| Texts, all labels | {accuracy(answers, truth):.1f} | {verdicts.count('ship')} of {BATCHES} shipped |")
    vectors = {name: model.embed(own) for name, own in {"train": x, "test": test, "off_topic": OFF_TOPIC}.items()}
    np.savez(cache / "vectors.npz", **vectors)
    others = learned(scratch, vectors["train"], y, batches_of(y, 0)).predict(vectors["test"])
    same = sum(one.label == other.label for one, other in zip(answers, others, strict=True))
    print(f"| Their vectors | {accuracy(others, truth):.1f} | {same:,} of {len(test):,} answers are the same |")
    flagged = sum(one.unfamiliar for one in model.predict(OFF_TOPIC))
    alarms = 100 * np.mean([one.unfamiliar for one in answers])
    print(f"| Off topic | {flagged} of {len(OFF_TOPIC)} flagged | {alarms:.1f}% false alarms |")


def few(data: Path, cache: Path, scratch: Path, values: dict) -> None:
    y, truth, vectors = read(data / "train.csv")[1], read(data / "test.csv")[1], np.load(cache / "vectors.npz")
    scores = []
    for draw in range(DRAWS):
        rng, labels = np.random.default_rng(draw), np.full(len(y), None)
        chosen = np.concatenate([rng.permutation(np.flatnonzero(y == name))[:FEW] for name in np.unique(y)])
        labels[chosen] = y[chosen]
        model = learned(scratch, vectors["train"], labels, batches_of(y, draw))
        scores.append(accuracy(model.predict(vectors["test"]), truth))
    print(f"| {FEW} labels an intent | {np.mean(scores):.1f} | {np.round(scores, 1).tolist()} |")


def every(data: Path, cache: Path, scratch: Path, values: dict) -> None:
    """In one batch, to compare encoders."""
    y, truth, vectors = read(data / "train.csv")[1], read(data / "test.csv")[1], np.load(cache / "vectors.npz")
    model = learned(scratch, vectors["train"], y, [np.arange(len(y))])
    print(f"| All labels at once | {accuracy(model.predict(vectors['test']), truth):.1f} | |")


def closeness(folder: Path, x: np.ndarray) -> np.ndarray:
    """The figure that `unfamiliar` holds to its threshold."""
    head = served(ModelFolder(folder)).head
    (graph := Graph()).output("scores", head.classifier.add_to(graph)[1], np.float32, len(head.classes))
    nearest = (x @ head.vectors[head.familiarity.rows].T).max(axis=1)
    return nearest + head.familiarity.weight * graph.runner(embedding=np.float32)(x)[0].max(axis=1)


def unfamiliar(data: Path, cache: Path, scratch: Path, values: dict) -> None:
    y, truth, vectors = read(data / "train.csv")[1], read(data / "test.csv")[1], np.load(cache / "vectors.npz")
    rows = []
    for draw in range(DRAWS):
        left_out = np.random.default_rng(draw).permutation(np.unique(y))[: round(len(set(y)) / 10)]
        is_known, is_new = ~np.isin(y, left_out), np.isin(truth, left_out)
        model = retentia.Model.create(folder := scratch / f"without-{draw}", "vectors")
        model.update((vectors["train"][is_known], y[is_known]))
        own, flagged = (
            closeness(folder, vectors["test"]),
            np.array([one.unfamiliar for one in model.predict(vectors["test"])]),
        )
        curve = [np.mean(own[is_new] < np.quantile(own[~is_new], rate / 100)) for rate in FALSE_ALARMS]
        rows.append(100 * np.array([*curve, flagged[is_new].mean(), flagged[~is_new].mean()]))
    print("| False alarms |", *(f"{rate}% |" for rate in FALSE_ALARMS), "By default | Its false alarms |")
    for title, row in [*((f"Draw {draw}", row) for draw, row in enumerate(rows)), ("Mean", np.mean(rows, axis=0))]:
        print(f"| {title} |", *(f"{share:.1f} |" for share in row))


def main() -> None:
    parser, parts = argparse.ArgumentParser(), {part.__name__: part for part in (texts, few, every, unfamiliar)}
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    if "texts" in options.parts:
        shutil.rmtree(options.cache / "model", ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts:
            parts[name](options.data, options.cache, Path(scratch), parse_assignments(options.set))


if __name__ == "__main__":
    main()
