"""All that makes a new version of a model, or erases from its old ones."""
