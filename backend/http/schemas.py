"""Request and response types that all routes share."""

from typing import Annotated, Generic, TypeVar

from fastapi import Path, Query
from pydantic import ConfigDict

from retentia.shared.schemas import Schema

T = TypeVar("T")
Id = Annotated[str, Path(pattern=r"^[^\x00]*$")]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class Page(Schema, Generic[T]):
    items: list[T]
    total: int
    limit: int
    offset: int


class Request(Schema):
    model_config = ConfigDict(extra="forbid")
