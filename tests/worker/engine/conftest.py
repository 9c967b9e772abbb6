from functools import cache

import pytest

from support.engine import METHODS, Finished, tiny_spec


@pytest.fixture(scope="session")
def finished(images, tmp_path_factory):
    """A method's tiny run, trained once for all tests. They may read it and fork it, and must not change it."""

    @cache
    def run(method):
        previews = int(METHODS[method].generates)  # With each, it shows what it generates.
        return Finished(tiny_spec(images, method, evaluation__previews=previews), tmp_path_factory.mktemp(method))

    return run
