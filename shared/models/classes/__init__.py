"""How well a version finds each class, and the thresholds by which its owner trades recall against precision."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.errors import InputError
from retentia.shared.models.classes.decisions import class_named
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import chosen, thresholds_of
from retentia.shared.models.head.fitting import Opened, fit_head
from retentia.shared.models.head.kernel import can_be_right
from retentia.shared.models.index import Index
from retentia.shared.models.records import Header, Reply


class ClassScore(Reply):
    """In percent, on labels that the head had not seen, under the thresholds as they now are."""

    name: str
    labels: int
    recall: float | None
    """The share of its samples that are answered so."""
    precision: float | None
    """The share of those answers that are right."""
    threshold: float | None
    aliases: list[str] = []
    """The names that it has had, and those of the classes that were merged into it."""
    is_retired: bool = False


class Confused(Reply):
    label: str
    answer: str
    count: int


def held_out_answers(own: Opened, thresholds: Mapping[str, float]) -> tuple[Indices, Indices, Vectors]:
    """Labelled rows that can be judged, what a head that had not seen them answers, and how sure it is."""
    index, head, description = own.index, own.head, own.version.description
    if not (held_out := head.held_out or fit_head(index, description).head.held_out):
        return index.labelled[:0], index.labelled[:0], np.empty(0)
    is_fair = can_be_right(index.labels[held_out.rows], index.families[held_out.rows])
    names, chances = (
        [description.classes[label] for label in head.classes],
        held_out.chances(len(head.classes))[is_fair],
    )
    columns = chosen(chances, thresholds_of(names, thresholds))
    return held_out.rows[is_fair], head.classes[columns], chances[np.arange(len(chances)), columns]


def confusion(folder: ModelFolder, header: Header, number: int | None = None) -> list[Confused]:
    """The cells of the confusion matrix that are not empty, the fullest first."""
    own = Opened.of(folder, folder.version(header, number))
    (rows, answers, _), names = held_out_answers(own, header.policy.thresholds), own.version.description.classes
    cells = Counter(zip(own.index.labels[rows].tolist(), answers.tolist(), strict=True)).most_common()
    return [Confused(label=names[label], answer=names[answer], count=count) for (label, answer), count in cells]


def class_scores(folder: ModelFolder, header: Header, number: int | None = None) -> list[ClassScore]:
    own = Opened.of(folder, version := folder.version(header, number))
    index, names, thresholds = own.index, version.description.classes, header.policy.thresholds
    rows, answers, _ = held_out_answers(own, thresholds)
    truth, counts = index.labels[rows], Counter(index.renamed(index.given[index.given != UNLABELLED]).tolist())

    def right_among(rows: np.ndarray) -> float | None:
        return 100 * float((truth[rows] == answers[rows]).mean()) if rows.any() else None

    return [
        ClassScore(
            name=names[label],
            labels=counts[label],
            recall=right_among(truth == label),
            precision=right_among(answers == label),
            threshold=thresholds.get(names[label]),
            aliases=[names[alias] for alias, meant in version.aliases.items() if meant == label],
            is_retired=label in version.retired,
        )
        for label in sorted(counts)
    ]


def set_threshold(folder: ModelFolder, name: str, threshold: float | None) -> None:
    """It holds at once, for every version. None takes it away."""
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError("threshold", "a threshold is a chance above 0 and up to 1, such as 0.2.")
    with folder.editing() as header:
        classes = (tip := folder.tip(header)).description.classes
        if threshold or name not in header.policy.thresholds:
            name = classes[class_named(Index(folder, tip), classes, name)]
        thresholds = {own: value for own, value in (header.policy.thresholds | {name: threshold}).items() if value}
        header.policy = header.policy.model_copy(update={"thresholds": thresholds})
