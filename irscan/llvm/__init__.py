"""The only code that touches LLVM. It runs in worker processes, because LLVM can abort."""
