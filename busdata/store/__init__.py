"""Workspace files: schemas, the atomic writer, digests and caches."""
