"""Runs the rules over the kernels of one module."""
