"""Finds device modules in files and in the containers that builds leave on disk. Knows nothing of IR."""
