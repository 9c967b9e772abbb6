"""The one reader of a model's batches and requests, from files or from memory, by the schema that it remembers."""
