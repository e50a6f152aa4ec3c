"""Runs one block of a kernel on chosen inputs, so that two builds of it can be compared access by access."""
