"""Models that keep learning: their folder, their release check, and their predictions. No torch here."""
