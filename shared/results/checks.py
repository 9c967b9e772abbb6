"""Checks of a result that was read from a file, which anyone may have edited."""

from collections.abc import Iterator

from retentia.shared.results.metrics import Scores, summarise
from retentia.shared.results.result import CLASS_IL, Result, incremental
from retentia.shared.spec import Spec


def check_shape(result: Result) -> None:
    """Raises `ValueError` unless every matrix has a number, or null, for each task, and a row for each stage."""
    learned, tasks = [stage.learned for stage in result.stages], len(result.tasks)
    if result.protocol not in result.protocols:
        raise ValueError(f"it has no scores under its own protocol, {result.protocol}")
    if not learned or learned != sorted(learned) or not 1 <= learned[0] <= learned[-1] <= tasks:
        raise ValueError("its stages do not fit its tasks")
    if not 0 <= result.seconds < 1e12:
        raise ValueError("its seconds are no time")
    for name, scores in _all_scores(result).items():
        rows = [*scores.accuracy, scores.untrained, scores.majority, scores.raw]
        if not len(scores.accuracy) == len(result.accuracy) <= len(learned) or any(len(row) != tasks for row in rows):
            raise ValueError(f"the matrix {name} does not fit its tasks")
        if not all(cell is None or abs(cell) < 1e12 for row in rows for cell in row):
            raise ValueError(f"a score {name} is not a finite number")


def misstatements(result: Result, spec: Spec) -> Iterator[str]:
    """Each figure that does not follow from the result's own matrices, or from the `spec` that was planned for it."""
    learned = [stage.learned for stage in result.stages]
    for name, scores in _all_scores(result).items():
        source = result.protocols[result.protocol] if scores is result else scores
        again = summarise(source.accuracy, learned, source)
        for figure in (field for field in Scores.model_fields if getattr(again, field) != getattr(scores, field)):
            yield f"{figure} {name} does not follow from its matrix"
    for figure, value in incremental(result.protocols.get(CLASS_IL), learned, result.tasks):
        if getattr(result, figure) != value:
            yield f"{figure} does not follow from the matrix under {CLASS_IL}"
    if result.spec != spec:
        yield "its result is of other options than the experiment's"
    scored_on = "validation" if result.spec.data.validation else "test"
    if (result.protocol, result.scored_on) != (result.spec.evaluation.protocol, scored_on):
        yield "it was not scored as its options say"


def _all_scores(result: Result) -> dict[str, Scores]:
    by_protocol = result.protocols | result.measures
    return {"at the top": result} | {f"under {protocol}": scores for protocol, scores in by_protocol.items()}
