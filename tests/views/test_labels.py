"""Kernel names are short, and the instances of a template stay apart."""

import random

import pytest

from irscan.views.labels import WIDTH, labels
from irscan.views.model import KernelRow
from irscan.views.selection import NoMatchError, matching_kernels


def source_name(name):
    return f"{len(name)}{name}"


def mangle(argument):
    """A number, a one-letter type code, or a template's name followed by its arguments."""
    if isinstance(argument, int):
        return f"Li{argument}E"
    if isinstance(argument, str):
        return argument
    return f"{source_name(argument[0])}I{''.join(map(mangle, argument[1:]))}E"


def kernel(*arguments, name="gemm"):
    return f"_Z{mangle((name, *arguments))}vv"


def instances(*symbols):
    return [instance for _, instance in labels(symbols).values()]


def test_short_arguments_are_shown_whole():
    assert labels([kernel("f", 64), kernel("d", 64), "plain"]) == {
        kernel("f", 64): ("gemm", "<float, 64>"),
        kernel("d", 64): ("gemm", "<double, 64>"),
        "plain": ("plain", ""),
    }


def test_of_long_arguments_only_those_that_differ_are_shown():
    def gemm(tile, element):
        return kernel(("GridwiseGemmWithALongName", *range(100, 130), ("Sequence", 1, tile), element), 7)

    assert instances(gemm(32, "f"), gemm(64, "f"), gemm(32, ("Complex", "f")), gemm(16, ("Complex", "d"))) == [
        "<.. 32 float>",
        "<.. 64 float>",
        "<.. 32 Complex<float>>",
        "<.. 16 Complex<double>>",
    ]


def test_a_lone_instance_keeps_its_leading_arguments():
    assert instances(kernel(256, ("Policy", *range(1000, 1040)))) == ["<256, Policy, ..>"]


def test_overloads_namespaces_and_linker_suffixes_are_told_apart():
    assert instances("_Z4fillPf", "_Z4fillPd") == ["(.. float*)", "(.. double*)"]
    assert instances(kernel("N1a1TE"), kernel("N1b1TE")) == ["<.. a::T>", "<.. b::T>"]
    assert len(set(instances("_ZL4fillPf", "_ZL4fillPf.1"))) == 2


@pytest.mark.parametrize("seed", range(25))
def test_random_families_get_distinct_labels(seed):
    chance = random.Random(seed)

    def argument(depth):
        if depth and chance.random() < 0.4:
            return (chance.choice(["Tile", "Pad"]), *(argument(depth - 1) for _ in range(chance.randint(1, 3))))
        return chance.choice([1, 2, 64, "f", "d", "j", "Pf"])

    shared = [argument(2) for _ in range(12)]
    symbols = {kernel(*shared, *(argument(2) for _ in range(chance.randint(1, 4)))) for _ in range(30)}
    shown = instances(*sorted(symbols))
    assert len(set(shown)) == len(symbols)
    assert all(text.count("<") == text.count(">") for text in shown)


def test_many_differing_arguments_are_cut_to_those_that_are_needed():
    symbols = [kernel(*(1000 + (number * step) % 97 for step in range(1, 30))) for number in range(40)]
    shown = instances(*symbols)
    assert len(set(shown)) == 40
    assert max(map(len, shown)) <= WIDTH


SYMBOLS = [kernel("f"), kernel("d"), kernel("f", name="gemm_tail"), kernel(("Softmax", 1), name="entry"), "scan"]
ROWS = [KernelRow(n, symbol, *label) for n, (symbol, label) in enumerate(labels(SYMBOLS).items(), 1)]


@pytest.mark.parametrize(
    "pattern, numbers",
    [
        ("3", [3]),
        ("#3", [3]),
        ("gemm", [1, 2]),
        ("GEMM", [1, 2]),
        ("gemm*", [1, 2, 3]),
        ("gemm< double >", [2]),
        ("tail", [3]),
        ("softmax", [4]),
        (SYMBOLS[1], [2]),
    ],
)
def test_the_strictest_reading_of_a_pattern_wins(pattern, numbers):
    assert [row.number for row in matching_kernels(pattern, ROWS)] == numbers


def test_a_pattern_that_matches_nothing_lists_the_nearest_first():
    with pytest.raises(NoMatchError, match=r"nearest are:\n +5  scan\n"):
        matching_kernels("scna", ROWS)
    with pytest.raises(NoMatchError, match="no kernel 6; the file has 5 kernels"):
        matching_kernels("6", ROWS)
