"""Finding a version's samples by class, batch and id, and those of one cell of its confusion matrix."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from retentia.shared.data.dataset import UNLABELLED, fold
from retentia.shared.models.classes import held_out_answers
from retentia.shared.models.classes.decisions import class_named
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import Header
from retentia.shared.models.review.samples import Sample, likeliest, samples_at
from retentia.shared.models.serving import opened


class Search(BaseModel):
    """Each part that is given narrows it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: str | None = Field(None, description="A class, by any name that it has had")
    unlabelled: bool = False
    answer: str | None = Field(None, description="What a head that had not seen their label answers")
    batch: str | None = None
    id: str | None = Field(None, description="A part of their ids, in any letter case")
    version: int | None = Field(None, description="By default the tip")


def browse(folder: ModelFolder, header: Header, search: Search, part: slice) -> tuple[list[Sample], int]:
    """That part of the samples which are found, and how many all are. Those that can be shown come first."""
    own = opened(folder, folder.tip(header) if search.version is None else folder.version(header, search.version))
    index, names = own.index, own.version.description.classes
    is_found, (answers, confidence) = np.ones(len(index), bool), np.full((2, len(index)), float(UNLABELLED))
    judged, answers[judged], confidence[judged] = held_out_answers(own, header.policy.thresholds)
    if search.label is not None:
        is_found &= index.renamed(index.given) == class_named(index, names, search.label)
    if search.unlabelled:
        is_found &= index.given == UNLABELLED
    if search.answer is not None:
        is_found &= answers == class_named(index, names, search.answer)
    if search.batch is not None:
        is_found &= np.isin(np.arange(len(index)), list(index.brought_by(search.batch).values()))
    if search.id:
        wanted = fold(search.id.replace("\\", "/"))
        is_found &= np.array([wanted in fold(name) for name in index.ids], bool)
    rows = np.flatnonzero(is_found)
    rows = rows[np.argsort(~np.isin(index.numbers[rows], list(own.version.kept_samples)), kind="stable")][part]
    if len(unseen := rows[index.labels[rows] == UNLABELLED]) and (guessed := likeliest(own, own.chances(unseen))):
        answers[unseen], confidence[unseen] = guessed
    samples = samples_at(folder, own, rows, (answers[rows].astype(int), confidence[rows]))
    for sample in (one for one in samples if one.guess is None):
        sample.confidence = None
    return samples, int(is_found.sum())
