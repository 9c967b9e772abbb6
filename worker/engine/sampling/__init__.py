"""What a step is drawn from: the samples within reach, the memory, their order, and the random streams."""
