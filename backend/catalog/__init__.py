"""What can be run on this server: presets, parts and sources."""
