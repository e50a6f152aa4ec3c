"""The rules that judge a compiler. `irscan diff` and `irscan verify` report them; `irscan check` never does."""

from irscan.rules.base import Rule

_LOAD_FORWARDED = """\
One thread writes a value, all threads pass a barrier, and another thread reads it. In the optimized build that thread
does not load the bytes while they hold the value: it reuses what it loaded or stored earlier, or the load has moved
across the barrier. The kernel computes wrong results with this compiler.

```cpp
__device__ float publish(float* __restrict__ slot, float v) {
    float before = *slot;
    __syncthreads();
    if (threadIdx.x == 0) *slot = v;
    __syncthreads();
    return before + *slot;  // every thread but 0 gets `before` again
}
```

The usual cause is `__restrict__`, which becomes LLVM's `noalias` and promises that no other thread touches the written
bytes while the function runs. Remove it from the parameter through which the threads exchange data. With no such
parameter, the compiler is at fault.

A reused value is not reported if no other thread wrote the bytes in between, or if the thread has no use for it.
`irscan diff` and `irscan verify` report this rule, and `irscan bisect passes` names the pass."""

_STORE_DROPPED = """\
One thread writes a value, all threads pass a barrier, and another thread reads it. In the optimized build the store is
gone, or comes only after that read, so the reader gets an older value. The kernel computes wrong results with this
compiler.

```cpp
__device__ float scan(float* __restrict__ sums, float v) {
    for (int gap = 1; gap < 256; gap *= 2) {
        if (threadIdx.x >= gap) v += sums[threadIdx.x - gap];
        __syncthreads();
        sums[threadIdx.x] = v;  // looks dead: this thread overwrites it in the next round
        __syncthreads();
    }
    return v;
}
```

The usual cause is `__restrict__`, which becomes LLVM's `noalias` and promises that no other thread touches the written
bytes while the function runs. Remove it from the parameter through which the threads exchange data. With no such
parameter, the compiler is at fault.

A missing store is not reported if no other thread reads it, or if it writes what was there already.
`irscan diff` and `irscan verify` report this rule, and `irscan bisect passes` names the pass."""

_WAIT_DROPPED = """\
The source completes an LDS store before a barrier, with a fence or a wait, and the machine code does not. Another wave
can then read the bytes before the store has landed.

```cpp
for (int i = 0; i < rounds; ++i) {
    __syncthreads();  // clang 19 to 23 leave out the wait for the previous round's store
    v += ring[(t + 64) % 256];
    __syncthreads();
    ring[t] = v;
}
```

The compiler is at fault. Until it is mended, write the wait out before the barrier. Where the source itself lacks the
wait, `verify` gives a `barrier-unfenced` note instead, and `irscan check` the error.

`irscan verify` reports this rule for AMD targets, and `irscan bisect passes` names the machine pass."""

LOAD_FORWARDED = Rule(
    "load-forwarded", "error", "The compiler removed or moved a read that another thread feeds.", _LOAD_FORWARDED
)
STORE_DROPPED = Rule(
    "store-dropped", "error", "The compiler removed or delayed a write that another thread reads.", _STORE_DROPPED
)
WAIT_DROPPED = Rule(
    "wait-dropped", "error", "The code generator lost the wait for an LDS store before a barrier.", _WAIT_DROPPED
)
