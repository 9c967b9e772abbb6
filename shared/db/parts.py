"""The plug-ins' parts that the service has been told of."""

from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from retentia.shared.db import workers
from retentia.shared.db.tables import JobRow, PartRow
from retentia.shared.parts.catalog import BUILT_IN, PartInfo, Parts


def announce(session: Session, parts: Iterable[PartInfo], replace: bool = True) -> None:
    """Unless `replace`, it only adds those that are missing."""
    insert = postgresql.insert if session.get_bind().dialect.name == "postgresql" else sqlite.insert
    for part in sorted(parts, key=lambda part: part.key):  # Workers that start together lock in one order.
        row = insert(PartRow).values(key=part.key, info=(info := part.model_dump(mode="json")))
        upsert = row.on_conflict_do_update(index_elements=["key"], set_={"info": info})
        session.execute(upsert if replace else row.on_conflict_do_nothing())


def known(session: Session) -> Parts:
    """The built-in parts, then the others."""
    stored = (PartInfo.model_validate(info) for info in session.scalars(select(PartRow.info).order_by(PartRow.key)))
    return Parts([*BUILT_IN, *(part for part in stored if part.name not in BUILT_IN.of(part.kind))])


def forget_unused(session: Session) -> None:
    """Those that no worker has, and that nothing stored has used."""
    needs = session.scalars(select(JobRow.plugins).distinct())
    used = {*" ".join(needs).split(), *(key for worker in workers.alive(session) for key in worker.plugins)}
    session.execute(delete(PartRow).where(PartRow.key.not_in(used)))
