"""Making a version of an owner's decision about a class."""

from retentia.shared.errors import InputError
from retentia.shared.models.classes.decisions import decided
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.lifecycle import report_of
from retentia.shared.models.records import Decision, Report
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.changes.update import unchanged
from retentia.worker.engine.models.draft import drafting
from retentia.worker.engine.models.release import publish


def decide(folder: ModelFolder, decision: Decision, control: Control) -> Report:
    """It goes live at once. A version that waits for a person gets it too, in a version of its own, and waits on."""
    tip = folder.tip(header := folder.header())
    if header.live in (None, tip.number):
        return _decide_on(None, folder, decision, control)
    decided(Index(folder, tip), tip.description.classes, decision)  # What the tip refuses must not be half done.
    try:
        of_live = _decide_on(header.live, folder, decision, control)
    except InputError:  # The class may have come with the version that waits.
        return _decide_on(None, folder, decision, control)
    _decide_on(None, folder, decision, control)
    return of_live


def _decide_on(base: int | None, folder: ModelFolder, decision: Decision, control: Control) -> Report:
    with drafting(folder, {}, DataPaths(), control, base) as draft:
        if draft.parent and control.job and draft.parent.job == control.job:
            return report_of(folder, draft.parent)
        if not (made := decided(draft.index, (draft.newest or draft.description).classes, decision)):
            return unchanged(draft, "the class is so already")
        draft.index, draft.facts["decision"] = made.index, made.text
        draft.description = draft.description.model_copy(update={"classes": made.classes})
        draft.renamed = made.inherits
        return publish(draft)
