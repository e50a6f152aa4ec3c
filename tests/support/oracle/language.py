"""A small kernel language, spelled once as HIP for the compiler and once as Python for the interpreter.

Expressions are text that both read alike, but for `/`, `&&` and `||`. No value is ever negative or wraps around.
"""

from dataclasses import dataclass, replace

ARCH, THREADS, WAVE = "gfx1100", 64, 32
LDS_WORDS = {"cell": 128, "word": 4}
ARGUMENTS = ("in", "out", "work", "n", "m")

HIP_PRELUDE = """
#include "gpu.h"
#define ADD(place, value) __scoped_atomic_fetch_add(&place, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
"""
_COUNTERS = ("i", "j", "x", "k", "f")
_DATA = ("v", "u", "acc")


@dataclass(frozen=True)
class Statement:
    """A line, or the head of a block. In Python, `prologue` comes before the head."""

    hip: str
    python: str
    body: tuple["Statement", ...] | None = None
    prologue: str = ""


def _python(expression):
    return expression.replace("/", "//").replace("&&", "and").replace("||", "or")


def assign(name, value):
    return Statement(f"{name} = {value};", f"{name} = {_python(value)}")


def fetch(name, index):
    return Statement(f"{name} = in[{index}];", f"{name} = data({_python(index)})")


def load(name, array, index):
    """What is loaded goes into `acc`, and so into the result: no load is ever unused."""
    return Statement(
        f"{name} = {array}[{index}]; acc += {name};", f"{name} = load(t, {array!r}, {_python(index)}); acc += {name}"
    )


def store(array, index, value):
    return Statement(f"{array}[{index}] = {value};", f"store(t, {array!r}, {_python(index)}, {_python(value)})")


def atomic_add(name, array, index):
    return Statement(
        f"{name} = ADD({array}[{index}], 1u); acc += {name};",
        f"{name} = increment(t, {array!r}, {_python(index)}); acc += {name}",
    )


def barrier():
    return Statement("__syncthreads();", "yield 'barrier', (SITE, i, j), None")


def shuffle(lane):
    return Statement(
        f"v = __builtin_amdgcn_ds_bpermute(({lane}) * 4, v);", f"v = yield 'shuffle', SITE, (v, {_python(lane)})"
    )


def vote(condition):
    return Statement(
        f"f = __builtin_amdgcn_ballot_w32({condition}) != 0;", f"f = yield 'vote', SITE, {_python(condition)}"
    )


def leave():
    return Statement("{ out[g] = acc; return; }", "return SITE")


def jump(keyword):
    return Statement(f"{keyword};", keyword)


def when(condition, body):
    return Statement(f"if ({condition})", f"if {_python(condition)}:", tuple(body))


def loop(name, start, condition, following, body):
    """`following` gives the counter's next value."""
    head = f"while tick() and (({name} := next_{name}) or 1) and ({_python(condition)}):"
    advance = Statement("", f"next_{name} = {_python(following)}")
    return Statement(
        f"for ({name} = {start}; {condition}; {name} = {following})",
        head,
        (advance, *body),
        prologue=f"next_{name} = {_python(start)}",
    )


def hip_body(statements, indent="    "):
    lines = []
    for each in statements:
        if each.body is not None:
            lines += [f"{indent}{each.hip} {{", *hip_body(each.body, indent + "    "), f"{indent}}}"]
        elif each.hip:
            lines.append(indent + each.hip)
    return lines


def as_hip(name, statements):
    parameters = "const unsigned* in, unsigned* out, unsigned* work, int n, int m"
    return "\n".join(
        [
            f'extern "C" __global__ void BLOCK({THREADS}) {name}({parameters}) {{',
            "    __shared__ unsigned " + ", ".join(f"{array}[{words}]" for array, words in LDS_WORDS.items()) + ";",
            f"    const int t = threadIdx.x, b = blockIdx.x, g = b * {THREADS} + t;",
            "    int " + ", ".join(f"{each} = 0" for each in _COUNTERS) + ";",
            "    unsigned " + ", ".join(f"{each} = 0" for each in _DATA) + ";",
            *hip_body(statements),
            "    out[g] = acc;",
            "}\n",
        ]
    )


def as_python(statements):
    """The source of a generator function `thread`, which yields wherever it must wait for other threads."""
    lines = [
        "def thread(t, b, n, m, data, load, store, increment, tick):",
        f"    g = b * {THREADS} + t",
        f"    {' = '.join(_COUNTERS + _DATA)} = 0",
    ]

    def emit(block, indent):
        for each in block:
            if each.prologue:
                lines.append(indent + each.prologue)
            lines.append(indent + each.python.replace("SITE", str(len(lines))))
            if each.body is not None:
                emit(each.body, indent + "    ")
                lines.append(f"{indent}    pass")

    emit(statements, "    ")
    return "\n".join([*lines, "    yield from ()"])


def simplifications(statements):
    """Each kernel that lacks one statement, or has the body of one `if` in its place."""
    for position, each in enumerate(statements):
        before, after = statements[:position], statements[position + 1 :]
        if each.hip:
            yield (*before, *after)
        if each.body is not None:
            if not each.prologue and not any(inner.python in ("break", "continue") for inner in each.body):
                yield (*before, *each.body, *after)
            for body in simplifications(each.body):
                yield (*before, replace(each, body=body), *after)
