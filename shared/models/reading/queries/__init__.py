"""What is asked of a model: samples from files, from a request or from a program.

Each sample gets a query of its own, under its own id, even one that cannot be read.
"""

from typing import Any

from retentia.shared.data.description import DataDescription
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.models.reading.queries.base import Query, QueryReader, Upload
from retentia.shared.models.reading.queries.images import ImageQueries
from retentia.shared.models.reading.queries.rows import RowQueries
from retentia.shared.spec.data import DataOptions

__all__ = ["Query", "QueryReader", "Upload", "query_reader", "read_all"]


def query_reader(description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> QueryReader:
    own = {"images": ImageQueries, "tables": RowQueries}
    return own.get(description.modality, QueryReader)(description, options, most_pixels)


def read_all(description: DataDescription, options: DataOptions, inputs: Any) -> list[Query]:
    return list(query_reader(description, options).read(inputs))
