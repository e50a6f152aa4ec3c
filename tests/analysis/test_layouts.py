"""Which threads of two accesses meet, against a test of every pair."""

import random

import numpy as np
import pytest

from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Layout, Relation
from irscan.symbolic.terms import Terms

THREADS, WAVE = 16, 4
IS_RELATED = {
    Relation.ANY: lambda a, b: True,
    Relation.SAME_THREAD: lambda a, b: a == b,
    Relation.OTHER_THREAD: lambda a, b: a != b,
    Relation.OTHER_LANE: lambda a, b: a != b and a // WAVE == b // WAVE,
    Relation.OTHER_WAVE: lambda a, b: a // WAVE != b // WAVE,
}


def random_layout(rng):
    stride, share, base = rng.choice([0, 1, 4, 8, -4]), rng.choice([1, 1, 2, WAVE]), rng.randrange(-8, 8)
    starts = [base + thread // share * stride for thread in range(THREADS)]
    if rng.random() < 0.2:
        rng.shuffle(starts)
    threads = rng.choice([(1 << THREADS) - 1, rng.randrange(1, 1 << THREADS), 1 << rng.randrange(THREADS), 0xF0])
    return Layout(np.array(starts, np.int64), rng.choice([1, 4, 8]), threads)


def bytes_by_thread(layout, shift=0):
    starts = enumerate((layout.starts + shift).tolist())
    return {thread: set(range(at, at + layout.size)) for thread, at in starts if layout.threads >> thread & 1}


@pytest.mark.parametrize("relation", Relation)
def test_meetings(relation):
    rng = random.Random(relation.value)
    for _ in range(400):
        one, other, shift = random_layout(rng), random_layout(rng), rng.choice([0, 0, 4, -4, 30])
        ours, theirs = bytes_by_thread(one), bytes_by_thread(other, shift)
        pairs = {(a, b) for a in ours for b in theirs if ours[a] & theirs[b] and IS_RELATED[relation](a, b)}
        assert set(one.meetings(other, shift, relation, WAVE, is_full=True)) == pairs
        assert one.meets(other, shift, relation, WAVE) == bool(pairs)
        some = set(one.meetings(other, shift, relation, WAVE))
        assert some <= pairs
        assert ({a for a, _ in some}, {b for _, b in some}) == ({a for a, _ in pairs}, {b for _, b in pairs})


def test_footprints_may_share_bytes_just_where_their_byte_sets_do():
    rng, unknown = random.Random(0), Terms(THREADS).leaf("n", 32)

    def random_footprint():
        layout, factors = random_layout(rng), {unknown: 4} if rng.random() < 0.2 else {}
        threads = 0 if rng.random() < 0.1 else layout.threads
        return Footprint(layout.starts + rng.choice([0, 70, 100]), layout.size, threads, factors)

    for one, other in ((random_footprint(), random_footprint()) for _ in range(400)):
        assert one.may_share_bytes(other) == bool(one.byte_set & other.byte_set)


def test_byte_sets():
    rng = random.Random(0)
    for layout in (random_layout(rng) for _ in range(200)):
        touched = set().union(*bytes_by_thread(layout).values())
        assert layout.byte_set == sum(1 << byte - layout.low for byte in touched)
