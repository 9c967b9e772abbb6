"""Where the commands that need no server look for data."""

from retentia.shared.data.dataset import Places
from retentia.shared.data.library import stored_path
from retentia.shared.settings import Settings


def places_for(source: str) -> Places:
    """A path starts from the working folder, and a dataset's id is looked up in the server's home."""
    of_server = Settings().places
    return of_server if stored_path(source, of_server) else Places(datasets=of_server.datasets)
