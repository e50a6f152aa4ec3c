"""The effects and events that pattern files may name, with the arguments that each takes."""

from dataclasses import dataclass

from irscan.patterns.model import AXES, COUNTERS, LDS_ACCESS_KINDS, ORDERS, SCOPES, SPACES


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


EVENT_EFFECTS: dict[str, dict[str, Parameter]] = {
    "barrier": _BARRIER,
    "signal": {**_BARRIER, "object": _OPTIONAL_OPERAND, "elected": _NUMBER},
    "wait": _BARRIER,
    "join": {"object": _OPERAND},
    "wave_barrier": {},
    "fence": {
        "order": Parameter(ORDERS[1:], required=True),
        "scope": Parameter(SCOPES, required=True),
        "lds": _NUMBER,
        "global": _NUMBER,
    },
    "drain": {"counter": _word(COUNTERS, True), "leave": _NUMBER, "never": _NUMBER},
    "commit": {},
    "lds": {
        "kind": _word(LDS_ACCESS_KINDS, True),
        "pointer": _OPERAND,
        "size": _NUMBER,
        "offset": _NUMBER,
        "per_lane": _NUMBER,
        "counter": _word(COUNTERS),
    },
    "lds_unknown": {"kind": _word(LDS_ACCESS_KINDS, True), "counter": _word(COUNTERS)},
    "atomic": {"pointer": _OPERAND},
    "global_write": {},
    "global_read": {},
    "nothing": {},
}
VALUE_EFFECTS: dict[str, dict[str, Parameter]] = {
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
    "lanes_below": {"mask": _OPERAND, "plus": _OPERAND, "first": _REQUIRED_NUMBER},
    "first_lane": {"value": _OPERAND},
    "same": {"value": _OPERAND},
    "in_space": {"pointer": _OPERAND, "space": _word(("lds", "global", "private"), True)},
    "uniform": {},
    "reduced": {},
    "cross_lane": dict.fromkeys(("value", "lane", "byte", "up", "down", "xor", "clamp"), _OPTIONAL_OPERAND),
    "matrix": {},
    "pure": {},
    "launch_data": {"block_size": _REQUIRED_NUMBER, "block_count": _NUMBER, "remainder": _NUMBER},
    "operation": {
        "name": _word(
            (
                "umin",
                "umax",
                "smin",
                "smax",
                "mul",
                "umulh",
                "abs",
                "ctpop",
                "ctlz",
                "cttz",
                "bitreverse",
                "ubfe",
                "mad",
            ),
            True,
        )
    },
}
EFFECTS = EVENT_EFFECTS | VALUE_EFFECTS

WAITING = frozenset(["barrier", "signal", "wait", "mbarrier_arrive", "mbarrier_wait", "unknown"])
"""The effects at which threads may wait for each other."""
SYNCHRONIZING = WAITING | {"fence", "wave_barrier", "atomic"}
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
TARGET_NUMBERS = ("wave", "lds", "banks")
