"""Growing a model's encoding by a batch: new columns and categories, a constant that comes to vary, a wider range.

A row that the old encoding read in full keeps its input, followed by zeros. So it keeps its vector too.
"""

import numpy as np

from retentia.shared.data.dataset import Indices, Table
from retentia.shared.data.tables.columns import Values
from retentia.shared.data.tables.encoding import MAX_CATEGORIES, NO_SLOT, Encoding, normal_scores

_MOST_CATEGORIES = 4 * MAX_CATEGORIES
_COMMON, _FEWEST = 0.02, 5  # A share of the batch, and a number of rows, that is more than a stray value.
_NEW_KNOTS, _CEILING = 8, 8

Line = tuple[Values, Values]
"""The knots and levels of one column."""


def grown_encoding(old: Encoding, table: Table, x: Values, by_quantile: bool) -> Encoding:
    """The encoding of one `table`, after the rows `x`. It is `old` itself if they bring nothing that it lacks."""
    known, cells, slots = old.centre.shape[1], x.shape[1], len(old.slot_table)
    old_places = np.arange(slots) if old.places is None else old.places
    old_blocks = np.split(old_places, old.first_slot[0, 1:])
    centre, gain = np.append(old.centre[0], np.zeros(cells - known)), np.append(old.gain[0], np.ones(cells - known))
    lines: list[Line] = [*zip(old.knots[0], old.levels[0], strict=True)]
    lines += [(np.zeros(2), np.zeros(2))] * (cells - known)
    blocks, categories, has_grown = [old_blocks[0]], dict(old.categories), False
    for cell, column in enumerate(table.features, 1):
        is_new, values = cell >= known, x[:, cell][~np.isnan(x[:, cell])]
        if column.kind == "category":
            # In a late column, neither a missing nor an unknown category has a slot.
            block = np.full(2, NO_SLOT) if is_new else old_blocks[cell]
            frequent = categories.get((0, cell), np.zeros(1, np.int64))
            added = _deserving_slots(values.astype(np.int64), frequent)
            categories[0, cell] = np.append(frequent, added)
            blocks.append(np.insert(block, -1, slots + np.arange(len(added))))
            slots += len(added)
            continue
        blocks.append(np.array([slots]) if is_new else old_blocks[cell])
        slots += is_new
        if is_new:
            centre[cell], gain[cell] = values.mean() if np.ptp(values if len(values) else 0) else values[:1].sum(), 0
        if gain[cell] == 0 and (values != centre[cell]).any():
            seen = (values if is_new else np.append(values, np.full(len(values), centre[cell]))) - centre[cell]
            gain[cell], has_grown = 1 / seen.std(), True
            knots, levels = normal_scores(seen * gain[cell])
            lines[cell] = knots, levels - np.interp(0, knots, levels)
        elif gain[cell] and by_quantile:
            wider = _widened(*lines[cell], (values - centre[cell]) * gain[cell])
            lines[cell], has_grown = wider or lines[cell], has_grown or wider is not None
    if not has_grown and cells == known and slots == len(old.slot_table):
        return old
    sizes, (knots, levels) = np.array([len(block) for block in blocks]), _stacked(lines)
    return Encoding(
        first_slot=(sizes.cumsum() - sizes)[None],
        is_category=np.array([[True, *(column.kind == "category" for column in table.features)]]),
        centre=centre[None],
        gain=gain[None],
        knots=knots[None],
        levels=levels[None],
        categories=categories,
        slot_table=np.zeros(slots, np.int64),
        places=np.concatenate(blocks),
        late_slots=old.late_slots + slots - len(old.slot_table),
    )


def _deserving_slots(codes: Indices, slotted: Indices) -> Indices:
    """The codes that get a slot, most frequent first: any while there is room, and after that the common ones."""
    found, counts = np.unique(codes[~np.isin(codes, slotted)], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    is_common = counts[order] >= max(_FEWEST, _COMMON * len(codes))
    room = np.where(is_common, _MOST_CATEGORIES, MAX_CATEGORIES) - len(slotted)
    return found[order][np.arange(len(order)) < room]


def _widened(knots: Values, levels: Values, values: Values) -> Line | None:
    """The line, continued at each end that many values lie beyond. Each step is smaller, so a date never dominates."""
    ends = []
    for sign, knot, level in ((-1, knots[0], levels[0]), (1, knots[-1], levels[-1])):
        beyond = np.sort(sign * values[sign * values > sign * knot])
        if len(beyond) < max(_FEWEST, _COMMON * len(values)):
            beyond = beyond[:0]
        added = np.unique(beyond[np.linspace(0, len(beyond) - 1, min(len(beyond), _NEW_KNOTS)).astype(np.int64)])
        step = max(_CEILING - sign * level, 0.3) / 3 * min(1, 2 * len(beyond) / max(1, len(values)))
        ranks = np.searchsorted(beyond, added, side="right") / max(1, len(beyond))
        ends.append((sign * added[::sign], level + sign * step * ranks[::sign]))
    (low, low_levels), (high, high_levels) = ends
    if not len(low) + len(high):
        return None
    return np.concatenate([low, knots, high]), np.concatenate([low_levels, levels, high_levels])


def _stacked(lines: list[Line]) -> Line:
    """Lines of one length: each without its repeated knots, and then with its last one repeated."""
    kept = [np.unique(knots, return_index=True)[1] for knots, _ in lines]
    rows = [np.pad(own, (0, max(2, *map(len, kept)) - len(own)), "edge") for own in kept]
    knots, levels = (np.stack([line[at][own] for line, own in zip(lines, rows, strict=True)]) for at in (0, 1))
    return knots, levels
