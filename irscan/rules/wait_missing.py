from textwrap import dedent

from irscan.rules.base import Rule

_EXPLANATION = """
    An AMDGPU load returns at once and fills its register later. Nothing stalls an instruction that uses the register
    too early: the code must wait on the load's counter first, or it computes with the old contents. Latency often
    hides the fault until the machine is busy. The rule runs on machine code, and mostly concerns assembly that is
    written by hand or by a generator.

    ```asm
    ds_read_b32 v2, v1
    ds_read_b32 v3, v1 offset:256
    s_waitcnt lgkmcnt(2)        // must be 1: a count of 2 lets both reads stay in flight
    v_add_u32 v4, s6, v2
    ```

    LDS operations finish in order, and so do vector loads, so a count of N covers all but the last N of their kind.
    Scalar loads finish in any order, and only a count of 0 covers them. From gfx10 on, stores have a counter of their
    own and do not push a load out.

    Writing a register while its load is in flight is reported too, because the load may land on top of the new value.
    That is a warning if the lane mask has changed in between.
"""

RULE = Rule(
    "wait-missing",
    "error",
    "Machine code uses a register before its load has been waited for.",
    dedent(_EXPLANATION).strip(),
)
