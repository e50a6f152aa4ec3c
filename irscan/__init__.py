"""A compiler-aware checker of GPU device LLVM IR."""
