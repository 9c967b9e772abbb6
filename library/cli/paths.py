"""Where the commands that need no server look for data."""

from retentia.shared.data.uploads import stored_path
from retentia.shared.paths import DataPaths
from retentia.shared.settings import Settings


def places_for(source: str) -> DataPaths:
    """A path starts from the working folder, and a dataset's id is looked up in the server's home."""
    of_server = Settings().places
    return of_server if stored_path(source, of_server) else DataPaths(datasets=of_server.datasets)
