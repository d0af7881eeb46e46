"""One gradient step on a Keras network, with the regularisers that a recipe asks for."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from reviewscore.model.engine.keras_network import KerasNetwork, keras, tf
from reviewscore.model.network import Weights, lean_form, weight_names
from reviewscore.model.text.arrays import Array, Sequences
from reviewscore.model.training.pooled_lstm import fits_kernel, pooled_lstm, without_forget_gate
from reviewscore.model.training.start import Start
from reviewscore.model.training.word_table import WordTable

# The adversarial push is full length from this many tokens, and shrinks slowly below.
FULL_PUSH_TOKENS, PUSH_POWER = 200.0, 0.3
WARM_UP = 0.01
# An unlabelled review's target is the network's own verdict, made this much surer.
SHARPENING = 2.0


class Learner:
    """Works on reviews laid end to end, longest first, so that nothing is spent on padding."""

    def __init__(self, start: Start) -> None:
        self._recipe = recipe = start.recipe
        fitting, words = recipe.fitting, len(start.lexicon.familiarity)
        keras.utils.set_random_seed(fitting.seed)
        self._model = KerasNetwork(recipe.network, words, recipe.reading.max_tokens)
        self._model.set_weights(start.weights)
        if recipe.network.lean:
            weights = self._model.get_weights()
            self._model.set_weights({name: lean_form(name, each) for name, each in weights.items()})
        on_gpu = bool(tf.config.list_logical_devices("GPU"))
        self.is_unpadded = fits_kernel(recipe.network) and not on_gpu
        self._others = dict(self._model.variables)
        own = self._others.pop("embedding")
        self._table = WordTable(own, recipe.words.vector_length, start.guide)
        self._trained = [] if recipe.words.frozen else list(self._table.variables)
        self._trained += self._others.values()
        kind = {"adam": keras.optimizers.Adam, "rmsprop": keras.optimizers.RMSprop}
        self._optimiser = kind[fitting.optimiser](fitting.learning_rate, global_clipnorm=1.0)
        self._optimiser.build(self._trained)
        self._update = tf.function(self._apply, jit_compile=True, autograph=False)
        rows = tf.TensorSpec((None, None), tf.float32)
        whole = [tf.TensorSpec((None,), tf.int32), tf.TensorSpec((None,), tf.int64)]
        signature = [
            *whole,
            rows,
            rows,
            rows,
            tf.TensorSpec((), tf.float32),
            tf.TensorSpec((2,), tf.int64),
        ]
        self._step = tf.function(self._graph, signature, autograph=False)

    def step(
        self,
        reviews: Sequences,
        targets: Array,
        weights: Array,
        leads: Array,
        progress: float,
        seed: Array,
    ) -> Array:
        """Learn from a batch, and return its logits. A NaN target is an unlabelled review.

        The network learns what to add to `leads`.
        """
        rate = self._recipe.fitting.learning_rate
        if self._recipe.fitting.decay:
            rate *= min(1, 0.1 + progress / WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
        arrays = reviews.ids, reviews.lengths, targets, weights, leads, np.float32(rate), seed
        logits: Array = self._step(*arrays).numpy()
        return logits

    def weights(self) -> Weights:
        """The weights as the engines run them."""
        return self._model.get_weights() | {"embedding": self._table.whole()}

    def state(self) -> list[Array]:
        return [variable.numpy() for variable in self._trained + self._optimiser.variables]

    def restore(self, state: list[Array]) -> None:
        for variable, value in zip(self._trained + self._optimiser.variables, state, strict=True):
            variable.assign(value)

    def _graph(
        self, ids: Any, lengths: Any, targets: Any, weights: Any, leads: Any, rate: Any, seed: Any
    ) -> Any:
        fitting, seeds = self._recipe.fitting, tf.random.split(seed, 3)
        words, word_of = tf.unique(ids)
        with tf.GradientTape() as looking_up:
            vectors = self._table.rows(words)
        embedded, others = tf.gather(vectors, word_of), _values(self._others.values())
        kept = _dropout_mask(tf.shape(embedded), fitting.embedding_dropout, seeds[0])
        embedded *= kept

        def differentiate(inputs: Any, aims: Any, seed: Any) -> tuple[Any, Any, Any]:
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                features = self._features(inputs, lengths)
                features *= _dropout_mask(tf.shape(features), fitting.output_dropout, seed)
                logits = self._model.logits(features) + leads
                guesses = tf.stop_gradient(tf.sigmoid(SHARPENING * logits))
                aims = tf.where(tf.math.is_nan(aims), guesses, aims)
                loss = tf.reduce_sum(
                    weights * tf.nn.sigmoid_cross_entropy_with_logits(aims, logits)
                )
            return logits, aims, tape.gradient(loss, [inputs, *others])

        logits, targets, gradients = differentiate(embedded, targets, seeds[1])
        if fitting.adversarial_length:
            pushed = embedded + self._push(gradients[0], lengths)
            more = differentiate(pushed, targets, seeds[2])[2]
            gradients = [a + b for a, b in zip(gradients, more, strict=True)]
        d_embedded, *gradients = gradients
        if self._recipe.network.lean:
            named = zip(self._others, gradients, strict=True)
            gradients = [lean_form(*pair, tf.concat) for pair in named]
        if not self._recipe.words.frozen:
            d_vectors = tf.math.unsorted_segment_sum(d_embedded * kept, word_of, tf.size(words))
            d_table = looking_up.gradient(vectors, _values(self._table.variables), d_vectors)
            gradients = [*map(tf.convert_to_tensor, d_table), *gradients]
        self._update(gradients, rate)
        return logits

    def _apply(self, gradients: list[Any], rate: Any) -> None:
        self._optimiser.learning_rate.assign(rate)
        self._optimiser.apply(gradients, self._trained)

    def _push(self, gradient: Any, lengths: Any) -> Any:
        """The small move of each review's vectors that most raises its loss."""
        review_of = tf.repeat(tf.range(tf.size(lengths)), lengths)
        size = tf.sqrt(tf.math.segment_sum(tf.einsum("ij,ij->i", gradient, gradient), review_of))
        shortness = tf.minimum(tf.cast(lengths, tf.float32) / FULL_PUSH_TOKENS, 1) ** PUSH_POWER
        scale = self._recipe.fitting.adversarial_length * shortness / (size + 1e-15)
        return gradient * tf.gather(scale, review_of)[:, None]

    def _features(self, embedded: Any, lengths: Any) -> Any:
        if not self.is_unpadded:
            mask = tf.sequence_mask(lengths)
            shape = tf.concat([tf.shape(mask, tf.int64), [embedded.shape[1]]], 0)
            padded = tf.scatter_nd(tf.where(mask), embedded, shape)
            return self._model.features(padded, mask)
        layer, pooled = self._recipe.network.layers[0], []
        for direction in layer.directions:
            weights = [self._model.variables[name].value for name in weight_names(0, direction)]
            if self._recipe.network.lean:
                weights = [without_forget_gate(weight) for weight in weights]
            run = pooled_lstm(lengths, backward=direction == "backward")
            pooled.append(run(embedded, *map(tf.identity, weights)))
        return tf.reshape(tf.concat(pooled, 2), (-1, 2 * layer.width))


def _values(variables: Iterable[Any]) -> list[Any]:
    return [variable.value for variable in variables]


def _dropout_mask(shape: Any, rate: float, seed: Any) -> Any:
    """Seeded by the step, so that a resumed run draws the same. One byte decides each value."""
    if not rate:
        return 1.0
    size, level = tf.reduce_prod(shape), round(256 * rate)
    bits = tf.random.stateless_uniform([size // 8 + 1], seed, None, None, tf.int64)
    draws = tf.reshape(tf.reshape(tf.bitcast(bits, tf.uint8), [-1])[:size], shape)
    return tf.cast(draws >= level, tf.float32) * (256 / (256 - level))
