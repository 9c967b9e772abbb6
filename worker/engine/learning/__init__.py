"""Learning one task. Nothing here can reach an earlier task's data, but for the samples in the memory."""
