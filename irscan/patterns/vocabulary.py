"""The effects and events that pattern files may name, with the arguments that each takes."""

from dataclasses import dataclass

from irscan.patterns.model import AXES, COUNTERS, GROUPED_COUNTERS, LDS_ACCESS_KINDS, ORDERS, SCOPES, SPACES


@dataclass(frozen=True)
class Parameter:
    """A parameter takes one of `words`, a bare `$n` if `is_operand`, or else a number."""

    words: tuple[str, ...] = ()
    is_operand: bool = False
    takes_numbers: bool = True
    required: bool = False


_NUMBER = Parameter()
_REQUIRED_NUMBER = Parameter(required=True)
_OPERAND = Parameter(is_operand=True, takes_numbers=False, required=True)
_OPTIONAL_OPERAND = Parameter(is_operand=True, takes_numbers=False)
_AXIS = {"axis": Parameter(AXES, required=True)}
_BARRIER = {"id": _NUMBER, "threads": _NUMBER}


def _word(words: tuple[str, ...], required: bool = False) -> Parameter:
    return Parameter(words, takes_numbers=False, required=required)


UNARY_OPERATIONS = ("abs", "ctpop", "ctlz", "cttz", "bitreverse")
BINARY_OPERATIONS = (
    *("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr"),
    *("umin", "umax", "smin", "smax", "umulh", "usubsat", "umul24", "smul24"),
)
TERNARY_OPERATIONS = ("mad", "ubfe", "fshl", "fshr")
_TESTS = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_KIND = _word(LDS_ACCESS_KINDS, True)
_ORDERING = {"order": Parameter(ORDERS), "scope": Parameter(SCOPES)}
_PLACE = {"pointer": _OPERAND, "size": _NUMBER, "offset": _NUMBER}
_DATA = {"value": _OPTIONAL_OPERAND, "volatile": _NUMBER}

EVENT_EFFECTS: dict[str, dict[str, Parameter]] = {
    "barrier": {**_BARRIER, "number": _NUMBER},
    "signal": {**_BARRIER, "object": _OPTIONAL_OPERAND, "elected": _NUMBER},
    "wait": _BARRIER,
    "join": {"object": _OPERAND},
    "mbarrier_arrive": {},
    "mbarrier_wait": {},
    "wave_barrier": {},
    "grid_barrier": {},
    "fence": {
        "order": Parameter(ORDERS[1:], required=True),
        "scope": Parameter(SCOPES, required=True),
        "lds": _NUMBER,
        "global": _NUMBER,
    },
    "drain": {"counter": _word(COUNTERS, True), "leave": _NUMBER, "never": _NUMBER},
    "commit": {"counter": _word(GROUPED_COUNTERS)},
    "lds": {
        "kind": _KIND,
        **_PLACE,
        "pointer": Parameter(("m0",), is_operand=True, takes_numbers=False, required=True),
        **_ORDERING,
        **_DATA,
        "per_lane": _NUMBER,
        "lanes": _NUMBER,
        "joined": _NUMBER,
        "counter": _word(COUNTERS),
    },
    "lds_unknown": {"kind": _KIND, "pointer": _OPTIONAL_OPERAND, "counter": _word(COUNTERS)},
    "lds_matrix": {
        "descriptor": _OPERAND,
        "rows": _REQUIRED_NUMBER,
        "transposed": _NUMBER,
        "waves": _NUMBER,
        "counter": _word(COUNTERS),
    },
    "access": {
        "kind": _word(("read", "write"), True),
        **_PLACE,
        **_ORDERING,
        **_DATA,
        "rows": _NUMBER,
        "pitch": _NUMBER,
    },
    "atomic": {**_PLACE, **_ORDERING},
    "global_write": {},
    "global_read": {},
    "abort": {},
    "exit": {},
    "branch": {},
    "mask": {},
    "nothing": {},
    "unknown": {},
}
_VALUES: dict[str, dict[str, Parameter]] = {
    "thread_id": _AXIS,
    "block_id": _AXIS,
    "block_size": _AXIS,
    "block_count": _AXIS,
    "global_id": _AXIS,
    "cluster_rank": _AXIS,
    "thread_number": {},
    "lane_id": {},
    "wave_id": {},
    "wave_size": {},
    "first_wave": {},
    "elected": {},
    "lanes_below": {"mask": _OPERAND, "plus": _OPERAND, "first": _REQUIRED_NUMBER},
    "first_lane": {"value": _OPERAND},
    "same": {"value": _OPERAND},
    "is_constant": {"value": _OPERAND},
    "in_space": {"pointer": _OPERAND, "space": _word(SPACES, True)},
    "uniform": {},
    "reduced": {},
    "cross_lane": {
        **dict.fromkeys(("value", "lane", "byte", "up", "down", "xor", "clamp", "vote"), _OPTIONAL_OPERAND),
        "agreeing": _NUMBER,
    },
    "matrix": {},
    "pure": {},
    "launch_data": {"block_size": _REQUIRED_NUMBER, "block_count": _NUMBER, "remainder": _NUMBER},
    "operation": {
        "name": _word(UNARY_OPERATIONS + BINARY_OPERATIONS + TERNARY_OPERATIONS, True),
        **dict.fromkeys("abc", _NUMBER),
    },
    "fold": {"name": _word(BINARY_OPERATIONS, True)},
    "compare": {"test": _word(_TESTS, True), "a": _REQUIRED_NUMBER, "b": _REQUIRED_NUMBER},
    "select": {"test": _OPERAND, "a": _REQUIRED_NUMBER, "b": _REQUIRED_NUMBER},
}
VALUE_EFFECTS = {name: {**parameters, "result": _OPTIONAL_OPERAND} for name, parameters in _VALUES.items()}
EFFECTS = EVENT_EFFECTS | VALUE_EFFECTS

LDS_EFFECTS = frozenset(["lds", "lds_unknown", "lds_matrix"])
BARRIERS = frozenset(["barrier", "signal", "wait", "mbarrier_arrive", "mbarrier_wait"])
WAITING = BARRIERS | {"unknown"}
"""The effects at which threads may wait for each other."""
SYNCHRONIZING = WAITING | {"fence", "wave_barrier", "grid_barrier", "atomic"}
"""The effects that may order the accesses of different threads."""

_ACCESS = {
    "space": _word(SPACES),
    "size": _NUMBER,
    "scope": _word(SCOPES),
    "order": _word(ORDERS),
    "address": _word(("poison",)),
}
EVENTS: dict[str, dict[str, Parameter]] = {
    "access": _ACCESS,
    "load": _ACCESS,
    "store": _ACCESS,
    "atomic": _ACCESS,
    "barrier": {"id": _NUMBER},
    "signal": {"id": _NUMBER},
    "wait": {"id": _NUMBER},
    "wave_barrier": {},
    "fence": {"scope": _word(SCOPES), "order": _word(ORDERS), "space": _word(SPACES)},
    "drain": {"counter": _word(COUNTERS), "leave": _NUMBER},
    "divide": {"divisor": _NUMBER},
    "call": {},
    "instruction": {},
    "exit": {},
}
TARGET_NUMBERS = ("wave", "lds", "static_lds", "banks", "store_counter")
