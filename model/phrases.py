"""A weight for each run of two or three tokens, which adds to the network's logit.

A small LSTM has no room for a million phrases, and the two make different mistakes. Phrases are
hashed into a table of bytes, so none is stored.
"""

from typing import Any

import numpy as np

from reviewscore.model.jit import compiled, helper, pointer
from reviewscore.model.text.arrays import Array, Sequences, scratch

NO_PHRASES = np.zeros(0, np.int8)
# A weight is this times its byte's square, with its sign, since most weights are small.
STEP = 1 / 1024
# Up to this id, tokens are padding, unknown or names, which all read alike.
LAST_NAMELESS = 2
LONGEST = 600

_MIX = np.uint64(0x9E3779B97F4A7C15)
_ID_BITS, _HALF = np.uint64(21), np.uint64(32)
_PAIR, _TRIPLE = np.uint64(2**42 - 1), np.uint64(2**63 - 1)


@helper
def _slot(key: Any, size: int) -> Any:
    return (key * _MIX >> _HALF) * np.uint64(size) >> _HALF


@helper
def slots_of(ids: Array, size: int, room: Array) -> Array:
    """Where the pair and the triple that each token ends are, in a table of this size."""
    recent, tokens, slots = np.uint64(0), pointer(ids), pointer(room)
    for at in range(ids.size):
        recent = recent << _ID_BITS | np.uint64(max(tokens[at], LAST_NAMELESS))
        slots[2 * at], slots[2 * at + 1] = (
            _slot(recent & _PAIR, size),
            _slot(recent & _TRIPLE, size),
        )
    return room[: 2 * ids.size]


@compiled()
def _add_up(ids: Array, offsets: Array, table: Array, room: Array, totals: Array) -> None:
    levels = pointer(table)
    for review in range(totals.size):
        total = np.int64(0)
        # In a loop of their own, many look-ups wait for memory at once.
        for slot in slots_of(ids[offsets[review] : offsets[review + 1]], table.size, room):
            total += np.int64(levels[slot]) * abs(np.int64(levels[slot]))
        totals[review] = total


def factors_of(lengths: Array) -> Array:
    """What a review's total is multiplied by. Beyond LONGEST, more of the same is no surer."""
    held = np.minimum(lengths, LONGEST) + 5
    factors: Array = np.sqrt(held) / (lengths + 5)
    return factors


def phrase_logits(table: Array, reviews: Sequences) -> Array:
    totals = np.zeros(len(reviews))
    if len(table):
        _add_up(
            reviews.ids, reviews.offsets, table, scratch((2 * len(reviews.ids),), np.int32), totals
        )
    return totals * STEP * factors_of(reviews.lengths)


def as_table(weights: Array) -> Array:
    table: Array = np.rint(np.sign(weights) * np.sqrt(np.abs(weights) / STEP)).clip(-127, 127)
    return table.astype(np.int8)


def weights_of(table: Array) -> Array:
    weights: Array = table * np.abs(table.astype(np.float32)) * STEP
    return weights
