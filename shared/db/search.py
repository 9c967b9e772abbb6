"""Finding experiments."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from retentia.shared.db.tables import DatasetRow, ExperimentRow, RunRow
from retentia.shared.results.events import Status


class Search(BaseModel):
    """All that is given must hold. Letter case does not count."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    q: str = Field("", max_length=200)
    """Words, each of which is in the name, the tags or the notes."""
    tag: str = Field("", max_length=200)
    method: str = Field("", max_length=200, pattern=r"^[^\x00]*$")
    """The name of some run's method."""
    data: str = Field("", max_length=200)
    """Part of the name of some run's data."""
    status: Status | None = None
    """That of some run."""


def find(session: Session, search: Search) -> list[str]:
    """Their ids, newest first. Text is matched here, since SQLite knows the case of ASCII letters only."""
    of_run: list[ColumnElement[bool]] = []
    if search.method:
        of_run.append(RunRow.method == search.method.lower())
    if search.status:
        of_run.append(RunRow.status == search.status)
    if search.data:
        source = RunRow.spec["data"]["source"].as_string()
        names = {row.id: row.name for row in session.scalars(select(DatasetRow))}
        used = session.scalars(select(source).distinct())
        of_run.append(source.in_([one for one in used if _has(search.data, [one, names.get(one, "")])]))
    query = select(ExperimentRow.id).order_by(ExperimentRow.created_at.desc(), ExperimentRow.id)
    if of_run:
        query = query.where(ExperimentRow.id.in_(select(RunRow.experiment_id).where(*of_run)))
    if not (search.q or search.tag):
        return list(session.scalars(query))
    stored = session.execute(query.add_columns(ExperimentRow.name, ExperimentRow.tags, ExperimentRow.notes))
    described = ((key, name, list(map(str, tags or [])), notes) for key, name, tags, notes in stored)
    return [
        key
        for key, name, tags, notes in described
        if _has(search.q, [name, *tags, notes]) and (not search.tag or search.tag.casefold() in map(str.casefold, tags))
    ]


def _has(words: str, texts: Iterable[str]) -> bool:
    text = " ".join(texts).casefold()
    return all(word in text for word in words.casefold().split())
