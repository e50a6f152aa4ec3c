"""From the text of a host module to its launches."""

from irscan.core.launches import KernelLaunch
from irscan.ir.module import Module


def read_launches(host_ir: str) -> tuple[KernelLaunch, ...]:
    """`host_ir` is valid IR as LLVM prints it. Each kernel that the module registers has an unread launch."""
    stubs = "__device_stub__"
    variables = Module(host_ir).variables.values()
    return tuple(KernelLaunch(each.name.strip('"')) for each in variables if stubs in each.definition)
