"""A model's reader with no encoder behind it, so that a batch costs milliseconds."""

import numpy as np
import pytest

from retentia.shared.models.lifecycle import header_for
from retentia.shared.models.reading.batches import grown_description
from retentia.shared.models.reading.digests import Known, digests_of
from retentia.shared.models.reading.queries import query_reader
from retentia.shared.paths import DataPaths
from retentia.worker.engine.models.batches import read_batch


class Reader:
    """Takes batches and requests as a model does. Its description goes through JSON, as a stored one does."""

    def __init__(self, cache, preset, options):
        self.spec, self._places = header_for(preset, options).spec, DataPaths(cache=cache)
        self.description, self.digests = None, np.empty(0, np.int64)

    def update(self, data, **options):
        """Gives the batch, and notes in `added` how many of its samples are new."""
        spec = self.spec.model_copy(update={"data": self.spec.data.model_copy(update=options)})
        batch = read_batch(data, spec, self.description, self._places, lambda activity: None)
        digests = digests_of(batch.data, batch.schema, batch.keys, Known(self.digests))
        self.added, self.digests = len(np.setdiff1d(digests, self.digests)), np.append(self.digests, digests)
        grown = grown_description(self.description, batch.schema, batch.data, spec)
        self.description = type(grown).model_validate_json(grown.model_dump_json())
        return batch.data

    def ask(self, inputs):
        return list(query_reader(self.description, self.spec.data).read(inputs))


@pytest.fixture
def new_reader(tmp_path):
    def make(preset="tables", **options):
        return Reader(tmp_path / "cache", preset, {f"data.{name}": value for name, value in options.items()})

    return make
