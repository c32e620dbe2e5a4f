"""Combining published measurements."""
