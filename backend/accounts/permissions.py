"""What each role may do. A route that is not named here is read by all, and changed by its subject's owner alone."""

from collections.abc import Iterator

from fastapi import HTTPException, Request
from sqlalchemy.orm import Session

from retentia.backend.accounts.record import Subject, describe
from retentia.backend.http.callers import Caller, check_still_admitted
from retentia.backend.http.services import Injected
from retentia.shared.db import accounts
from retentia.shared.db.tables import AnalysisRow, DatasetRow, ExperimentRow, ModelRow, RunRow

_PUBLIC = {"log_in"}
_ASKING = {"predict", "embed", "find_neighbours"}
_MODEL_KEY_ROUTES = {*_ASKING, "send_true_labels"}
_READ_ONLY = {
    *_ASKING,
    "plan_experiment",
    "list_options",
    "read_experiment_file",
    "preview_dataset",
    "request_analysis",
}
_SELF_SERVICE = {"log_out", "change_password", "create_token", "revoke_token"}
_ADMINISTRATORS_ONLY = {"list_users", "create_user", "change_user", "delete_user", "list_actions"}
_ADMINISTRATORS_TAG = "webhooks"  # Each route with this tag, so that a new one cannot be forgotten.
_UNRECORDED = {"set_dataset_options", "send_true_labels"}  # They come at each edit of a preview, and for each answer.
_SUBJECTS: dict[str, type[Subject]] = {
    "experiment_id": ExperimentRow,
    "run_id": RunRow,
    "analysis_id": AnalysisRow,
    "dataset_id": DatasetRow,
    "model_id": ModelRow,
}


def authorise(request: Request, services: Injected) -> Iterator[None]:
    """A dependency of every route. A change that succeeds goes on record, with any `request.state.detail`."""
    route = request.scope["route"].name
    if route in _PUBLIC:
        yield
        return
    caller: Caller = request.state.caller
    if caller.model and not (route in _MODEL_KEY_ROUTES and request.path_params["model_id"] == caller.model):
        raise HTTPException(
            403, f"This key can only call predict, embed, neighbours and feedback of the model {caller.model}."
        )
    is_reserved = route in _ADMINISTRATORS_ONLY or _ADMINISTRATORS_TAG in request.scope["route"].tags
    if is_reserved and caller.role != "administrator":
        raise HTTPException(403, "Only an administrator can do this.")
    if request.method in ("GET", "HEAD") or route in _READ_ONLY:
        yield
        return
    with services.database.reading() as session:
        check_still_admitted(session, caller)
        subject, owner = _subject(session, request.path_params)
    if route not in _SELF_SERVICE:
        check_may_change(caller, caller.name if owner is None else owner)
    yield
    entry = ": ".join(filter(None, [subject, getattr(request.state, "detail", None)]))
    if entry and route not in _UNRECORDED:
        with services.database.writing() as session:
            accounts.record(session, caller.name, route, entry)


def check_may_change(caller: Caller, owner: str) -> None:
    if caller.role == "viewer":
        raise HTTPException(403, "A viewer can look, and change nothing. Ask an administrator to make you a member.")
    if not caller.may_change(owner):
        raise HTTPException(403, f"Only {f'its owner, {owner}, or ' if owner else ''}an administrator can change this.")


def _subject(session: Session, params: dict[str, str]) -> tuple[str | None, str | None]:
    """The path's subject in words, and its owner. None for one that does not exist, which the route will report."""
    for key, table in _SUBJECTS.items():
        if key in params and "\0" not in params[key] and isinstance(row := session.get(table, params[key]), Subject):
            return describe(session, row), row.owner
    return None, None
