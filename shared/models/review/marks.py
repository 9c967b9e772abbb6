"""What reviewers have passed over, and which labels they have confirmed. Neither makes a version."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from pydantic import BaseModel

from retentia.shared.models.folder import ModelFolder

_FOLDER, _FILE = "review", "marks.json"


class Marks(BaseModel):
    """By the samples' digests, which stay when a request becomes a sample, or a batch is included again."""

    right: dict[int, int] = {}
    """With the label that was confirmed. Another one may be suspect again."""
    skipped: set[int] = set()


def read_marks(folder: ModelFolder) -> Marks:
    with suppress(FileNotFoundError):
        return _parsed((folder.served.folder(_FOLDER) / _FILE).read_bytes())
    return Marks()


def change_marks(
    folder: ModelFolder, right: Mapping[int, int], skipped: Collection[int], forgotten: Collection[int] = ()
) -> None:
    def changed(content: bytes) -> bytes:
        marks, gone = _parsed(content), set(forgotten)
        confirmed = {digest: label for digest, label in (marks.right | dict(right)).items() if digest not in gone}
        return Marks(right=confirmed, skipped={*marks.skipped, *skipped} - gone).model_dump_json().encode()

    folder.served.rewrite(f"{_FOLDER}/{_FILE}", changed)


def _parsed(content: bytes) -> Marks:
    with suppress(ValueError):  # At worst, a reviewer is asked again.
        return Marks.model_validate_json(content)
    return Marks()
