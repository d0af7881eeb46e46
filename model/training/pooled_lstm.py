"""The pooled LSTM's forward and backward passes on a CPU, as one TensorFlow operation.

Keras's own loop spends most of a CPU's time between steps and on padding. Here tokens are laid
out step by step with no padding, and all but the recurrent products are single large ones.
`d_x` is the gradient of the loss at `x`. Weights for three gates, not four, are those of a lean
network, which forgets as much as it admits.
"""

from functools import partial
from typing import Any

import numpy as np

from reviewscore.model.engine import cells, products, vectors
from reviewscore.model.engine.cells import QUICK_TANH, Activations
from reviewscore.model.engine.keras_network import tf
from reviewscore.model.engine.lean import KEPT_GATES
from reviewscore.model.engine.products import TILE, Packed, aligned, multiply, rounded_up
from reviewscore.model.engine.vectors import WIDTH, Memory, Value, inline, loop
from reviewscore.model.jit import compiled, pointer
from reviewscore.model.network import Network
from reviewscore.model.text.arrays import Array, offsets_of

ACTIVATIONS = Activations(QUICK_TANH, "tanh")
INLINED = vectors.__name__, products.__name__, cells.__name__


def fits_kernel(network: Network) -> bool:
    return network.is_pooled_lstm and network.layers[0].units % 16 == 0


def without_forget_gate(weight: Any) -> Any:
    gates = tf.split(weight, 4, -1)
    return tf.concat([gates[gate] for gate in KEPT_GATES], -1)


def _four(gates: list[Value]) -> list[Value]:
    admit, *others = gates
    return gates if len(gates) == 4 else [admit, admit.constant(1) - admit, *others]


def _step_forward(
    gate_count: int,
    count: Value,
    gates: Memory,
    sums: Memory,
    earlier: Memory,
    memory: Memory,
    state: Memory,
    pooled: Memory,
) -> None:
    """`gates` goes in as the token's inputs, and comes out activated."""
    units = count * WIDTH
    with loop(count) as vector:
        unit = vector * WIDTH
        columns = [unit + units * gate for gate in range(gate_count)]
        for at in columns:
            total = gates[at] + sums[at]
            gates[at] = QUICK_TANH(total) if at is columns[-2] else ACTIVATIONS.gate(total * 0.5)
        admit, keep, new, show = _four([gates[at] for at in columns])
        memory[unit] = remembered = keep * earlier[unit] + admit * new
        state[unit] = shown = show * QUICK_TANH(remembered)
        pooled[unit] = pooled[unit].at_least(shown)
        pooled[unit + units] = pooled[unit + units] + shown


def _step_backward(
    gate_count: int,
    count: Value,
    gates: Memory,
    earlier: Memory,
    memory: Memory,
    state: Memory,
    pooled: Memory,
    d_pooled: Memory,
    d_later: Memory,
    d_memory: Memory,
) -> None:
    """`gates` goes in activated, and comes out as the gradient at its inputs."""
    units = count * WIDTH
    with loop(count) as vector:
        unit = vector * WIDTH
        columns = [unit + units * gate for gate in range(gate_count)]
        admit, keep, new, show = _four([gates[at] for at in columns])
        d_highest = d_pooled[unit].where_equal(state[unit], pooled[unit])
        d_pooled[unit] = d_pooled[unit] - d_highest  # Of tied steps, one takes it all.
        d_state = d_later[unit] + d_pooled[unit + units] + d_highest
        squashed = QUICK_TANH(memory[unit])
        d_remembered = d_memory[unit] + d_state * (show - show * squashed * squashed)
        d_admit = d_remembered * new * (admit - admit * admit)
        d_keep = d_remembered * earlier[unit] * (keep - keep * keep)
        if len(columns) == 4:
            gates[columns[0]], gates[columns[1]] = d_admit, d_keep
        else:
            gates[columns[0]] = d_admit - d_keep
        gates[columns[-2]] = d_remembered * (admit - admit * new * new)
        gates[columns[-1]] = d_state * squashed * (show - show * show)
        d_memory[unit] = d_remembered * keep


_lean_forward, _full_forward = (inline(partial(_step_forward, gates)) for gates in (3, 4))
_lean_backward, _full_backward = (inline(partial(_step_backward, gates)) for gates in (3, 4))


@compiled(*INLINED)
def _forward(
    bounds: Array,
    words: Array,
    bias: Array,
    gates: Array,
    memories: Array,
    states: Array,
    pooled: Array,
    sums: Array,
) -> None:
    """Step `s` has rows `bounds[s]` up to `bounds[s + 1]`. Step 0 is the zero state."""
    (tiles, units, _), columns = words.shape, gates.shape[1]
    for step in range(1, bounds.size - 1):
        before, first, active = bounds[step - 1], bounds[step], bounds[step + 1] - bounds[step]
        earlier = pointer(states, before * units)
        multiply(active, earlier, units, pointer(words), tiles, pointer(bias), pointer(sums))
        for review in range(active):
            row = first + review
            places = (
                pointer(gates, (row - bounds[1]) * columns),
                pointer(sums, review * tiles * TILE),
                pointer(memories, (before + review) * units),
                pointer(memories, row * units),
                pointer(states, row * units),
                pointer(pooled, review * 2 * units),
            )
            if columns == 4 * units:
                _full_forward(units // WIDTH, *places)
            else:
                _lean_forward(units // WIDTH, *places)


@compiled(*INLINED)
def _backward(
    bounds: Array,
    words: Array,
    zeros: Array,
    gates: Array,
    memories: Array,
    states: Array,
    pooled: Array,
    d_pooled: Array,
    d_states: Array,
    d_memories: Array,
) -> None:
    (tiles, columns, _), units = words.shape, states.shape[1]
    for step in range(bounds.size - 2, 0, -1):
        before, first, active = bounds[step - 1], bounds[step], bounds[step + 1] - bounds[step]
        for review in range(active):
            row = first + review
            places = (
                pointer(gates, (row - bounds[1]) * columns),
                pointer(memories, (before + review) * units),
                pointer(memories, row * units),
                pointer(states, row * units),
                pointer(pooled, review * 2 * units),
                pointer(d_pooled, review * 2 * units),
                pointer(d_states, review * tiles * TILE),
                pointer(d_memories, review * units),
            )
            if columns == 4 * units:
                _full_backward(units // WIDTH, *places)
            else:
                _lean_backward(units // WIDTH, *places)
        d_gates = pointer(gates, (first - bounds[1]) * columns)
        multiply(active, d_gates, columns, pointer(words), tiles, pointer(zeros), pointer(d_states))


class _Direction:
    """Holds one forward pass's activations until its backward pass."""

    def __init__(self, backward: bool) -> None:
        self._backward = backward
        self._buffer = np.empty((0, 0), np.float32)

    def forward(
        self, x: Array, lengths: Array, kernel: Array, recurrent: Array, bias: Array
    ) -> Any:
        count, units, offsets = len(lengths), len(recurrent), offsets_of(lengths)
        steps, reviews = np.nonzero(np.arange(lengths[0])[:, None] < lengths)
        order = offsets[reviews + 1] - 1 - steps if self._backward else offsets[reviews] + steps
        self._bounds = offsets_of(np.append(count, np.bincount(steps)))
        self._order, self._earlier = order, self._bounds[steps] + reviews
        self._x, self._lengths, rows = x.take(order, 0), lengths[:, None], len(x) + count
        if len(self._buffer) < 6 * rows:  # Fresh memory would cost a page fault every few tokens.
            self._buffer = aligned((8 * rows, units), np.float32)
        used = self._buffer[: 2 * rows + len(bias) // units * len(x)]
        memories, states, gates = np.split(used, [rows, 2 * rows])
        memories[:count] = states[:count] = 0
        gates = np.matmul(self._x, kernel, out=gates.reshape(len(x), -1))
        pooled = aligned((count, 2, units), np.float32)
        pooled[:, 0] = -np.inf
        self._kept = gates, memories, states, pooled
        packed = Packed.of(recurrent, bias)
        sums = aligned((count, len(packed.initial)), np.float32)
        _forward(self._bounds, packed.words, packed.initial, *self._kept, sums)
        pooled[:, 1] /= self._lengths
        return pooled

    def backward(self, d_pooled: Array, kernel: Array, recurrent: Array) -> Any:
        gates, _, states, _ = self._kept
        count, _, units = d_pooled.shape
        d_pooled = d_pooled.copy()
        d_pooled[:, 1] /= self._lengths
        packed = Packed.of(recurrent.T, np.zeros(units))
        carried = (aligned((count, size), np.float32) for size in (rounded_up(units, TILE), units))
        _backward(self._bounds, packed.words, packed.initial, *self._kept, d_pooled, *carried)
        d_x = np.empty_like(self._x)
        d_x[self._order] = gates @ kernel.T
        d_bias = np.ones(len(gates), np.float32) @ gates
        return d_x, self._x.T @ gates, states.take(self._earlier, 0).T @ gates, d_bias


def pooled_lstm(lengths: Any, backward: bool) -> Any:
    """One direction, for reviews of falling length laid end to end: (review, max or mean, unit)."""
    direction = _Direction(backward)

    @tf.custom_gradient
    def run(x: Any, kernel: Any, recurrent: Any, bias: Any) -> Any:
        inputs = [x, lengths, kernel, recurrent, bias]
        # TensorFlow would run stateful calls one at a time, and not the directions side by side.
        pooled = tf.numpy_function(direction.forward, inputs, tf.float32, stateful=False)

        def gradients(d_pooled: Any) -> Any:
            known = [d_pooled, kernel, recurrent]
            found = tf.numpy_function(direction.backward, known, [tf.float32] * 4, stateful=False)
            pairs = zip(found, (x, kernel, recurrent, bias), strict=True)
            return [tf.ensure_shape(gradient, like.shape) for gradient, like in pairs]

        return tf.ensure_shape(pooled, (None, 2, recurrent.shape[0])), gradients

    return run
