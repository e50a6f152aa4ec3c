"""Skeletons that stand between a call and its callee: for noalias parameters, pointers to functions and `...`."""

from collections.abc import Sequence

from irscan.ir.module import Definition
from irscan.ir.parser import Reader
from irscan.ir.scanner import operand_of
from irscan.ir.types import PRIVATE_SPACE
from irscan.lowering.skeleton import LEAVE, RESTRICT, Role, Skeleton, declared_name

# AMDGPU packs variadic arguments into slots of this many bytes; NVPTX aligns each as its type asks.
_AMDGPU_SLOT = 4


def define_wrapper(wrapper: Skeleton, function: Definition, body: Skeleton, result: str, types: list[str]) -> None:
    """Marks the noalias arguments, calls the real body and marks its end. `types` are those of the parameters."""
    here, parameters = wrapper.location(0), _parameters(types)
    passed, lines = list(parameters), []
    for index in (argument.index for argument in function.restrict_arguments):
        operands = f"{parameters[index]}, i32 {function.number}, i32 {index}"
        lines.append(f"%r{index} = call {types[index]} @{RESTRICT}({operands}){here}")
        passed[index] = f"{types[index]} %r{index}"
    call, leave = _call_and_return(result, body.name, passed, "%v")
    lines += [call + here, f"call void @{LEAVE}(i32 {function.number}){here}", leave]
    wrapper.calls(body)
    wrapper.is_plain = False
    wrapper.define(result, parameters, lines, Role.WRAPPER)


def define_choice(
    choice: Skeleton, targets: Sequence[tuple[Definition, Skeleton | None]], result: str, types: list[str], pointer: str
) -> None:
    """Calls the target that its last parameter, of type `pointer`, points to; one without a skeleton stays a call.

    The last target needs no test, since the pointer can have no other value.
    """
    parameters = _parameters(types)
    lines = [f"%target = {'bitcast' if pointer == 'ptr' else 'addrspacecast'} {pointer} %given to ptr"]
    for position, (function, skeleton) in enumerate(targets):
        here, passed = choice.location(function.number + 1), parameters
        is_tested = position < len(targets) - 1
        if is_tested:
            choice.declared[function] = None
            lines.append(f"%is{position} = icmp eq ptr %target, @{declared_name(function)}")
            lines += [f"br i1 %is{position}, label %yes{position}, label %no{position}{here}", f"yes{position}:"]
        if skeleton is None:
            choice.declared[function], choice.is_plain = None, False
        else:
            choice.calls(skeleton)
            if function.is_variadic:
                fixed = len(function.arguments)
                allocation, stores = _packed(function, parameters[fixed:], f"%rest{position}")
                lines = [allocation, *lines, *stores]
                passed = [*parameters[:fixed], f"ptr %rest{position}"]
        name = skeleton.name if skeleton else declared_name(function)
        call, leave = _call_and_return(result, name, passed, f"%v{position}")
        lines += [call + here, leave]
        if is_tested:
            lines.append(f"no{position}:")
    choice.has_choice |= len(targets) > 1
    choice.define(result, [*parameters, f"{pointer} %given"], lines, Role.CHOICE)


def _parameters(types: list[str]) -> list[str]:
    return [f"{of} %a{index}" for index, of in enumerate(types)]


def _call_and_return(result: str, callee: str, arguments: list[str], value: str) -> tuple[str, str]:
    call = f"call {result} @{callee}({', '.join(arguments)})"
    return (call, "ret void") if result == "void" else (f"{value} = {call}", f"ret {result} {value}")


def _packed(function: Definition, arguments: list[str], buffer: str) -> tuple[str, list[str]]:
    """Puts variadic arguments in memory as the front end's `va_arg` expects them."""
    module, stores, end = function.module, [], 0
    is_amdgpu = module.triple.startswith("amd")
    for index, argument in enumerate(arguments):
        spelled, _, value = operand_of(argument)
        of = Reader(spelled, module.types).type()
        start = end + -end % (_AMDGPU_SLOT if is_amdgpu else of.align)
        stores.append(f"{buffer}.{index} = getelementptr i8, ptr {buffer}, i32 {start}")
        stores.append(f"store {spelled} {value}, ptr {buffer}.{index}")
        end = start + of.stride
    space = f"addrspace({PRIVATE_SPACE})"
    cast = f"{buffer} = addrspacecast ptr {space} {buffer}.slot to ptr"
    return f"{buffer}.slot = alloca [{end} x i8], align 16, {space}", [cast, *stores]
