"""Reads, locates and describes faces in photos."""
