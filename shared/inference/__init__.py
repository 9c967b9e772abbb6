"""Running an exported encoder as fast as this machine can, with the answers of float32. No torch here."""
