"""What a person can do for a model: settle its doubts, name new groups, and correct suspect labels."""
