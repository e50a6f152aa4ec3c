"""Reads modules, with llvmlite or the user's newer tools. It runs in worker processes, because LLVM can abort."""
