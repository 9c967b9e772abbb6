"""How well a version finds each class, and the thresholds by which its owner trades recall against precision."""

import numpy as np

from retentia.shared.data.dataset import listed
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import chosen, thresholds_of
from retentia.shared.models.head.fitting import Opened, fit_head
from retentia.shared.models.head.kernel import can_be_right
from retentia.shared.models.reading.spelling import Names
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


def class_scores(folder: ModelFolder, header: Header, number: int | None = None) -> list[ClassScore]:
    own = Opened.of(folder, version := folder.version(header, number))
    index, head = own.index, own.head
    if not (held_out := head.held_out or fit_head(index, version.description).head.held_out):
        return []
    names, thresholds = [version.description.classes[label] for label in head.classes], header.policy.thresholds
    is_fair = can_be_right(truth := index.labels[held_out.rows], index.families[held_out.rows])
    answers = head.classes[chosen(held_out.chances(len(names)), thresholds_of(names, thresholds))]
    truth, answers, counts = truth[is_fair], answers[is_fair], np.bincount(index.labels[index.labelled])

    def right_among(rows: np.ndarray) -> float | None:
        return 100 * float((truth[rows] == answers[rows]).mean()) if rows.any() else None

    return [
        ClassScore(
            name=name,
            labels=counts[label],
            recall=right_among(truth == label),
            precision=right_among(answers == label),
            threshold=thresholds.get(name),
        )
        for name, label in zip(names, head.classes, strict=True)
    ]


def set_threshold(folder: ModelFolder, name: str, threshold: float | None) -> None:
    """It holds at once, for every version. None takes it away."""
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError("threshold", "a threshold is a chance above 0 and up to 1, such as 0.2.")
    with folder.editing() as header:
        classes = folder.tip(header).description.classes
        if name not in header.policy.thresholds:
            if (label := Names(classes).find(name)) is None:
                raise InputError("name", f"the model has no class {name}. It has {listed(classes, 10)}.")
            name = classes[label]
        thresholds = {own: value for own, value in (header.policy.thresholds | {name: threshold}).items() if value}
        header.policy = header.policy.model_copy(update={"thresholds": thresholds})
