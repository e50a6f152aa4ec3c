"""The integer operations that patterns can name, in terms of LLVM's."""

from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import Number
from irscan.symbolic.terms import Terms


def operate(terms: Terms, name: str, bits: int, a: Number, b: Number = 0, c: Number = 0) -> Number:
    def binary(op: str, left: Number, right: Number) -> Number:
        return terms.binary(op, bits, left, right)

    match name:
        case "mad":
            return binary("add", binary("mul", a, b), c)
        case "ubfe":
            return binary("and", binary("lshr", a, b), binary("sub", binary("shl", 1, c), 1))
        case "usubsat":
            return binary("sub", binary("umax", a, b), b)
        case "umul24":
            return binary("mul", binary("and", a, ones(24)), binary("and", b, ones(24)))
        case "smul24":
            spare = max(bits - 24, 0)
            a, b = (binary("ashr", binary("shl", each, spare), spare) for each in (a, b))
            return binary("mul", a, b)
        case "fshl" | "fshr":
            # The second shift is made in two steps, since one by the full width is undefined.
            amount = binary("urem", c, bits)
            rest = binary("sub", bits - 1, amount)
            if name == "fshl":
                return binary("or", binary("shl", a, amount), binary("lshr", binary("lshr", b, 1), rest))
            return binary("or", binary("shl", binary("shl", a, 1), rest), binary("lshr", b, amount))
        case _:
            return binary(name, a, b)
