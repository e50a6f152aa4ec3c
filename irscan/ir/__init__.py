"""A small typed model of LLVM IR, built lazily from its text."""
