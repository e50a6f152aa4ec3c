"""Turns a kernel and all that it calls into one function in SSA form."""
