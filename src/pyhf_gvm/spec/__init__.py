"""Workspaces as plain JSON: schemas, checks, edits, and compiling them to a likelihood."""
