"""The scanner of IR text, and the search for metadata."""

import random

import pytest

from irscan.ir.metadata import Metadata
from irscan.ir.outline import outline_of
from irscan.ir.scanner import call_of, label_of, operand_of, result_type, statement_of, without_attachments


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("  %1 = load i32, ptr %0, align 4, !dbg !7, !tbaa !8", ("%1", "load", "i32, ptr %0, align 4")),
        ('  %"a = b" = tail call i32 @f()', ('%"a = b"', "call", "i32 @f()")),
        ("  unreachable, !dbg !3", ("", "unreachable", "")),
        ("  ], !dbg !3", ("", "]", "")),
        ("for.body:      ; preds = %entry", ("", "", "")),
    ],
)
def test_statements(line, parts):
    assert statement_of(line) == parts


def test_labels():
    assert [label_of(line) for line in ('"a: b":', "12:  ; preds = %3", "  br label %x", "}")] == [
        '"a: b"',
        "12",
        "",
        "",
    ]


def test_calls_are_taken_apart():
    constant = "getelementptr ([2 x i8], ptr @g, i32 0, i32 1)"
    text = f"  %v = call noundef addrspace(1) ptr addrspace(3) %f(ptr nonnull {constant}, <2 x i8> <i8 1, i8 2>) #3"
    call = call_of(statement_of(text))
    assert (call.is_indirect, call.space, result_type(call.returns)) == (True, "addrspace(1)", "ptr addrspace(3)")
    assert list(map(operand_of, call.arguments)) == [("ptr", ["nonnull"], constant), ("<2 x i8>", [], "<i8 1, i8 2>")]
    assembly = call_of(statement_of('  call void asm sideeffect "@p call f(%r1, x);", "r"(i32 %n)'))
    assert (assembly.assembly, assembly.symbol, assembly.arguments) == ('"@p call f(%r1, x);"', "", ["i32 %n"])


def test_an_outline_keeps_strings_whole():
    text = 'call void asm "mov %r, #1; @p bra !2", ""(ptr @"a b", %struct.S %struct) #4, !range !5'
    outline = outline_of(text)
    assert outline.names == ('"mov %r, #1; @p bra !2"', '""', '@"a b"', "%struct.S", "#4", "!5")
    assert outline.filled(outline.names) == text


@pytest.mark.parametrize("seed", range(5))
def test_every_metadata_node_is_found(seed):
    rng = random.Random(seed)
    nodes = {f"!{n}": f'!{{!"{"x" * rng.choice([0, 9, 90, 3000])}"}}' for n in sorted(rng.sample(range(400), 300))}
    metadata = Metadata("".join(f"\n{name} = {text}" for name, text in nodes.items()), 0)
    assert [metadata.node(f"!{n}") for n in range(402)] == [nodes.get(f"!{n}", "") for n in range(402)]


@pytest.mark.parametrize(
    "instruction",
    [
        "  %1 = load i32, ptr %0, align 4",
        '  call void asm "s_nop 0, !dbg", ""()',
        "    #dbg_value(i32 %0, !12, !DIExpression(), !13)",
    ],
)
@pytest.mark.parametrize("attachments", ["", ", !dbg !7", ", !tbaa.struct !8, !noundef !9"])
def test_only_attachments_are_cut_off(instruction, attachments):
    assert without_attachments(instruction + attachments) == instruction
