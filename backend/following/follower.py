"""The server's looks at followed folders. A batch's job and its entry in the ledger are one transaction."""

from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.backend.following import ledger
from retentia.backend.http.services import Services
from retentia.backend.models.service import write_order
from retentia.shared.db import jobs, models
from retentia.shared.db.database import Now
from retentia.shared.db.tables import FollowRow, new_id
from retentia.shared.db.webhooks import tell_about_model
from retentia.shared.errors import InputError, NotFound, RetentiaError
from retentia.shared.experiments.planning import confined_source
from retentia.shared.models.following import Arrival, Ledger, Look, batch_name, look
from retentia.shared.models.jobs import Order, job_files
from retentia.shared.models.stored import open_model

_LONGEST_PAUSE = 300


class Follower:
    name = "follow a folder"

    def __init__(self, services: Services) -> None:
        self._services, self._database, self._storage = services, services.database, services.storage
        self._places = services.settings.places

    def due(self) -> list[str]:
        with self._database.reading() as session:
            return list(session.scalars(select(FollowRow.model_id).where(FollowRow.due_at <= Now())))

    def do(self, subject: str) -> bool:
        """The claim only spares a second process the work. It is the revision that keeps a batch from coming twice."""
        root = self._places.data_root.resolve()
        with self._database.writing() as session:
            due = select(FollowRow).filter_by(model_id=subject).where(FollowRow.due_at <= Now())
            if not (follow := session.scalar(due.with_for_update())):
                return False
            follow.due_at = session.execute(select(Now())).scalar_one() + self._services.settings.lease_seconds
        with self._database.reading() as session:
            known = ledger.read(session, subject, root)
        with suppress(NotFound):  # The model has just been deleted.
            try:
                folder = ledger.located(follow.folder, root)
                found = look(open_model(self._storage, subject), folder, known, follow.quiet_seconds, root)
                self._act(follow, folder, found, known, root)
            except RetentiaError as error:
                self._note_problem(follow, error.problems[0].message if isinstance(error, InputError) else str(error))
        return False

    def _act(self, follow: FollowRow, folder: Path, found: Look, known: Ledger, root: Path) -> None:
        key, job_id = f"models/{follow.model_id}", new_id()
        with ExitStack() as undo:
            if found.next:
                undo.callback(self._storage.discard, key, job_files(job_id))
                found.changes[found.next].job = job_id
                source = confined_source(str(found.next), self._places, self._services.parts())
                order = Order(kind="update", source=source, name=batch_name(found.next), set=follow.options)
                job = write_order(follow.model_id, job_id, order, self._services)
            with self._database.writing() as session:
                if not (current := self._unchanged(session, follow, found.seconds)):
                    return
                if found.next:
                    models.queue(session, **job)
                withdrawn = _withdraw_changed(session, follow.model_id, folder, found, known)
                if found.changes:
                    ledger.write(session, current, found.changes, root)
                if found.newly_refused([Arrival.model_validate(one) for one in current.pending]):
                    sentence = "something in the folder that it follows cannot be a batch. Its Follow tab says why."
                    tell_about_model(session, "folder.problem", follow.model_id, job_id, sentence)
                current.pending, current.problem = [one.model_dump(mode="json") for one in found.pending], None
            undo.pop_all()
        if found.next or withdrawn:
            self._services.jobs_changed.set()
        for one in withdrawn:
            self._storage.discard(key, job_files(one))

    def _note_problem(self, follow: FollowRow, problem: str) -> None:
        with self._database.writing() as session:
            if current := self._unchanged(session, follow, 0):
                if not current.problem:
                    sentence = "it cannot follow its folder for now. Its Follow tab says why."
                    tell_about_model(session, "folder.problem", follow.model_id, new_id(), sentence)
                current.problem = problem[:1].upper() + problem[1:]

    def _unchanged(self, session: Session, follow: FollowRow, seconds: float) -> FollowRow | None:
        """The row, with its next look set, unless another look or a person has changed it since this one began."""
        models.get(session, follow.model_id, lock=True)
        current = session.get(FollowRow, follow.model_id, with_for_update=True)
        if not current or current.revision != follow.revision:
            return None
        current.looked_at = now = session.execute(select(Now())).scalar_one()
        # However many files there are, listing them takes a small share of the time.
        current.due_at = now + min(max(2 * self._services.settings.renewal_seconds, 10 * seconds), _LONGEST_PAUSE)
        return current


def _withdraw_changed(session: Session, model_id: str, folder: Path, found: Look, known: Ledger) -> list[str]:
    """Cancels a job that has not started and whose files are being written again, which it would read by halves."""
    withdrawn = []
    for path in (folder / one.name for one in found.pending):
        if (entry := known.get(path)) and entry.state == "queued" and entry.job:
            jobs.revoke(session, job := models.get_job(session, model_id, entry.job))
            if job.status == "cancelled":
                found.changes[path] = entry.wanted_again()
                withdrawn.append(job.id)
    return withdrawn
