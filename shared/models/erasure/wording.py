"""Taking what only erased samples had, their ids and the names of their classes, out of stored text."""

import re
from typing import Any

from retentia.shared.models.erasure.targets import Erased
from retentia.shared.models.records import ERASED, Report, Version


def redacted(value: Any, erased: Erased) -> Any:
    """JSON's data, with each such name replaced wherever it stands as a word in a text."""
    if isinstance(value, dict):
        return {
            key: one if key in ("type", "verdict", "batch", "reading") else redacted(one, erased)
            for key, one in value.items()
        }
    if isinstance(value, list):
        return [redacted(one, erased) for one in value]
    for word in erased.found_in(value) if isinstance(value, str) else []:
        value = re.sub(rf"(?<![\w.]){re.escape(word)}(?!\w|\.\w)", ERASED, value)
    return value


def without_words(version: Version, erased: Erased) -> Version:
    """A class that has gone keeps its place in the list, since labels are places in it."""
    classes = [
        f"{ERASED} {place}" if name in erased.classes else name
        for place, name in enumerate(version.description.classes)
    ]
    description = version.description.model_copy(update={"classes": classes})
    report = Report.model_validate(redacted(version.report.model_dump(), erased))
    if report.batch in erased.batches:
        report.batch, report.warnings = None, []
    return version.model_copy(update={"description": description, "report": report})
