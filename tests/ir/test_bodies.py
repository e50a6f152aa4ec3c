"""Lines that differ only in local names share one reading, and each keeps its own operands and labels."""

from small_kernels import kernel_text

from irscan.ir.module import Module


def blocks_of(body):
    module = Module(kernel_text(body, "gfx942"))
    return module.bodies.function(module.kernels[0].lines).blocks


def test_a_form_that_first_had_one_value_twice():
    [block] = blocks_of("%a = add i32 %t, %t\n %b = add i32 %a, %n\n %c = add i32 %n, %b\n ret void")
    sums = [each for each in block.instructions if each.opcode == "add"]
    assert [[operand.name for operand in each.operands] for each in sums] == [["%t", "%t"], ["%a", "%n"], ["%n", "%b"]]


def test_a_type_with_a_plain_name_is_no_value():
    text = kernel_text("ret void", "gfx942").replace("@lds =", "%pair = type {i32, i32}\n%one = type {i8}\n@lds =", 1)
    steps = "".join(f"  %to.{of} = getelementptr %{of}, ptr addrspace(1) %out, i32 %t\n" for of in ("pair", "one"))
    module = Module(text.replace("  ret void", steps + "  ret void"))
    [block] = module.bodies.function(module.kernels[0].lines).blocks
    assert [each.element.size for each in block.instructions[-3:-1]] == [8, 1]


def test_blocks_in_a_row_become_one_and_phis_follow():
    entry, left, join = blocks_of("""
        %c = icmp eq i32 %t, 0
        br label %test
    test:
        br i1 %c, label %left, label %join
    left:
        br label %more
    more:
        %x = add i32 %t, 1
        br label %join
    join:
        %p = phi i32 [ %x, %more ], [ 0, %test ]
        ret void""")
    assert list(entry.successors) == [left, join]
    assert [each.opcode for each in left.instructions] == ["add", "br"]
    assert join.instructions[0].labels == [left, entry]
