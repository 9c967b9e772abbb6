"""Each way in which a model changes: a batch, labels, a decision, an inclusion, an erasure, or a run adopted."""
