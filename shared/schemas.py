"""What the models of requests and replies are made of, on a server or without one."""

import json
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

T = TypeVar("T")
Text = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, StringConstraints(min_length=1, max_length=200)]


def storable(values: T) -> T:
    """JSON can spell half a character, which no reply could then give back."""
    try:
        has_nul = b"\\u0000" in json.dumps(values, ensure_ascii=False).encode().replace(b"\\\\", b"")
    except (UnicodeError, RecursionError):
        raise ValueError("holds text that is not valid Unicode, or is nested too deeply") from None
    if has_nul:
        raise ValueError("holds the character NUL, which no database can store")
    return values


Values = Annotated[dict[str, Any], AfterValidator(storable)]


class Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)
