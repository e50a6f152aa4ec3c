"""Groups the kernels of a module for flattening."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from irscan.core.errors import UnsupportedError
from irscan.ir.module import Definition
from irscan.lowering.builder import Skeletons
from irscan.lowering.skeleton import Skeleton

# LLVM frees no debug location before the batch is done, and takes about two kilobytes for each line of skeleton.
_MAX_BATCH_LINES = 450_000
# The flat text of a whole batch is held until its last kernel is judged.
_MAX_BATCH_KERNELS = 256
# So a kernel with more lines than this, once its calls are inlined, counts as several.
_MAX_SMALL_KERNEL_LINES = 20_000
_LARGE_KERNEL_WEIGHT = 4


def batches(kernels: Iterable[Definition], skeletons: Skeletons) -> Iterator[list[Definition]]:
    """Groups to flatten together: large enough to share their callees, small enough to bound the memory."""
    batch, reached, lines, weight = list[Definition](), set[Skeleton](), 0, 0
    for kernel in kernels:
        batch.append(kernel)
        # Flattening meets the error again, and reports it.
        with suppress(UnsupportedError):
            pending = [skeletons.of(kernel)]
            weight += _LARGE_KERNEL_WEIGHT if pending[0].inlined_size > _MAX_SMALL_KERNEL_LINES else 1
            while pending:
                if (skeleton := pending.pop()) not in reached:
                    reached.add(skeleton)
                    lines += skeleton.size
                    pending += skeleton.callees
        if lines >= _MAX_BATCH_LINES or weight >= _MAX_BATCH_KERNELS:
            yield batch
            batch, reached, lines, weight = [], set(), 0, 0
    if batch:
        yield batch
