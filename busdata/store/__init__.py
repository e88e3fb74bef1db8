"""Workspace files: schemas, the atomic writer, digests and caches."""

MARKER = ".busdata"  # this file tells readers that a folder is a workspace and no data
