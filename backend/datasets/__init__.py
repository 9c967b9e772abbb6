"""Datasets on a server: uploads, registered paths and their previews."""
