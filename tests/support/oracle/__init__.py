"""Holds the analysis against plain runs of random kernels. Only `comparison` imports anything of irscan."""
