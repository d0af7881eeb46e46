import numpy as np
import pytest

from reviewscore.model.network import lean_form
from reviewscore.model.text.arrays import Sequences, offsets_of


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("backward", [False, True])
def test_outputs_and_gradients_are_those_of_keras(backward, lean):
    from reviewscore.model.engine.keras_network import keras, tf
    from reviewscore.model.training.pooled_lstm import pooled_lstm, without_forget_gate

    rng, lengths = np.random.default_rng(0), np.array([19, 12, 12, 9, 8, 5, 2, 1])
    x = tf.constant(rng.normal(size=(lengths.sum(), 5)), tf.float32)
    emphasis = rng.normal(size=(len(lengths), 2, 32)).astype("f4")
    layer = keras.layers.LSTM(32, return_sequences=True, go_backwards=backward)
    layer.build((None, None, 5))
    names = ["x", "layer.kernel", "layer.recurrent", "layer.bias"]
    form = lean_form if lean else lambda _, weight: weight
    layer.set_weights(list(map(form, names[1:], layer.get_weights())))
    sources = [x, *(weight.value for weight in layer.weights)]
    positions = Sequences(np.arange(lengths.sum()), offsets_of(lengths))

    def with_keras():
        each = [layer(tf.gather(x, positions.slice(i, i + 1).ids)[None])[0] for i in range(8)]
        return tf.stack([[tf.reduce_max(s, 0), tf.reduce_mean(s, 0)] for s in each])

    def with_kernel():
        weights = map(without_forget_gate if lean else tf.identity, sources[1:])
        return pooled_lstm(tf.constant(lengths), backward)(x, *weights)

    results = []
    for pool in (with_keras, with_kernel):
        with tf.GradientTape() as tape:
            tape.watch(x)
            pooled = pool()
            loss = tf.reduce_sum(pooled * emphasis)
        gradients = [tf.convert_to_tensor(each).numpy() for each in tape.gradient(loss, sources)]
        results.append([pooled, *map(form, names, gradients)])
    for reference, ours in zip(*results, strict=True):
        np.testing.assert_allclose(ours, reference, atol=2e-3)
