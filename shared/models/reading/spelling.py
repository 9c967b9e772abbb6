"""Telling whether a class or a category is a known one, spelled in another way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from retentia.shared.data.dataset import fold
from retentia.shared.data.tables.columns import NO_CATEGORY
from retentia.shared.data.tables.values import MISSING

_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,]0*|[.,](\d+))?")
_TRUTHS, _ANSWERS = {"true": "1", "false": "0"}, {"yes": "1", "no": "0"}


def spelling(name: str) -> str:
    """What is left of a name without its case, its letters' width, stray punctuation, and the order of its tags."""
    text = unicodedata.normalize("NFKC", name).casefold().rstrip(" .,;:").strip(" \"'\u200b\ufeff")
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.split()))
    return ";".join(sorted(tag.strip() for tag in text.split(";"))) or name


def plain_number(text: str) -> str:
    """One form of 7, 007 and 7.0, which programs save in all these ways. Any other text stays as it is."""
    match = _NUMBER.fullmatch(text)
    return f"{match[1]}{match[2]}.{match[3] or ''}".rstrip(".") if match else text


class Names:
    """Known classes or categories. `find` does not depend on what else is asked."""

    def __init__(self, known: Sequence[str]) -> None:
        self._known = known
        self._places: dict[Callable[[str], str], dict[str, int]] = {}

    def find(self, name: str) -> int | None:
        """The place of the known name that is most nearly this one, if any is the same."""
        for key in (str, fold, spelling, self._meaning):
            if key not in self._places:
                self._places[key] = {key(known): place for place, known in reversed(list(enumerate(self._known)))}
            if (place := self._places[key].get(key(name))) is not None:
                return place
        return None

    def merged(self, counts: Mapping[str, int], keeps_case: bool = True) -> tuple[list[str], dict[str, int]]:
        """The known names followed by the new ones of `counts`, each as most often spelled; and where each stands.

        If it `keeps_case`, two that differ only in that stay apart, as folders do that lie side by side.
        """
        alike, places = Counter(map(fold, counts)), dict[str, int]()
        new: dict[str, list[str]] = {}
        for name in counts:
            is_exact = keeps_case and alike[fold(name)] > 1
            if (place := None if is_exact and name not in self._known else self.find(name)) is None:
                new.setdefault(f"\0{name}" if is_exact else spelling(name), []).append(name)
            else:
                places[name] = place
        places |= {name: place for place, group in enumerate(new.values(), len(self._known)) for name in group}
        return [
            *self._known,
            *(max(group, key=lambda name: (counts[name], -len(name))) for group in new.values()),
        ], places

    def _meaning(self, name: str) -> str:
        text = spelling(name)
        return NO_CATEGORY if text in MISSING or text == "none" else self._synonyms.get(text) or plain_number(text)

    @cached_property
    def _synonyms(self) -> dict[str, str]:
        """Yes is 1 only where there is nothing else to choose from."""
        is_flag = set(map(spelling, self._known)) <= {*_TRUTHS, *_ANSWERS, "0", "1", NO_CATEGORY}
        return _TRUTHS | _ANSWERS if is_flag else _TRUTHS
