"""Which samples a version keeps so that a person can be shown them. They share the budget `policy.to_label`."""

from itertools import chain, zip_longest

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.models.head import Head
from retentia.shared.models.head.fitting import chances_in
from retentia.shared.models.records import Report
from retentia.shared.models.review.groups import new_groups
from retentia.shared.models.review.marks import read_marks
from retentia.shared.models.review.suspects import suspect_labels
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.models.selection import most_useful

_MOST_DISPUTED, _SUSPECTS_SHARE, _GROUPS_SHARE = 24, 1 / 6, 1 / 3


def to_be_shown(draft: Draft, head: Head, report: Report) -> tuple[list[int], list[int]]:
    """The numbers of the samples to label, and of those with suspect labels. Disputed ones are marked in the report."""
    index, room, marks = draft.index, draft.header.policy.to_label, read_marks(draft.folder)
    for sample in (
        disputed := [one for one in report.disputed if one.number in draft.at_hand][: min(_MOST_DISPUTED, room)]
    ):
        sample.is_held = True
    room -= len(disputed)
    is_open = ~np.isin(index.digests, [*marks.skipped])
    can_show, is_unlabelled = is_open & np.isin(index.numbers, list(draft.at_hand)), index.given == UNLABELLED

    # Only a batch brings samples that might be let go. Without one, those that were chosen for it stay.
    if draft.arrived:
        suspects = suspect_labels(index, head).rows
        groups = new_groups(index, np.flatnonzero(is_unlabelled & is_open))
        if groups and len(head.classes):
            report.reasons.append(
                f"Groups of unlabelled samples that may be new classes, to be reviewed: {len(groups)}."
            )
        in_turn = chain.from_iterable(zip_longest(*(rows[can_show[rows]].tolist() for rows in groups)))
        grouped = np.array([row for row in in_turn if row is not None], np.int64)
    else:
        suspects, grouped = index.rows(draft.parent.to_review if draft.parent else []), index.rows([])
    suspects = suspects[can_show[suspects] & ~is_unlabelled[suspects]][: int(_SUSPECTS_SHARE * room)]
    rows = np.flatnonzero(can_show & is_unlabelled)
    chances = chances_in(head, index, rows, draft.description)
    useful = rows[most_useful(index.vectors(rows), chances, room - len(suspects))]
    return index.numbers[_with(useful, grouped[: int(_GROUPS_SHARE * room)])].tolist(), index.numbers[suspects].tolist()


def _with(useful: Indices, wanted: Indices) -> Indices:
    """`useful`, whose last rows make way for those of `wanted` that it lacks."""
    lacking = wanted[~np.isin(wanted, useful)]
    going = useful[~np.isin(useful, wanted)][::-1][: len(lacking)]
    return np.concatenate([useful[~np.isin(useful, going)], lacking])
