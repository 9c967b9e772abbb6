"""Users' own embeddings."""

from retentia.worker.engine.modalities.base import Views


class Vectors(Views, name="vectors"):
    """Embeddings that were made elsewhere, of anything."""

    preset = "vectors"
