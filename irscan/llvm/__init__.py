"""The only code that touches LLVM. It runs in a worker process, because LLVM can abort."""
