"""The default engine: a network's layers and head, on compiled code."""

import numpy as np

from reviewscore.model.engine.layer import CompiledLayer
from reviewscore.model.engine.products import Packed, project
from reviewscore.model.network import Network, Weights, weight_names
from reviewscore.model.text.arrays import Array, Sequences, spans_within

# Networks that keep a state for each token work on this many at a time.
TOKENS_AT_ONCE = 32_768
SUREST = 1e-7


class CompiledEngine:
    def __init__(self, network: Network, weights: Weights) -> None:
        self._network = network
        self._layers = [
            CompiledLayer(
                layer,
                [[weights[name] for name in weight_names(index, way)] for way in layer.directions],
                network.readout if index == len(network.layers) - 1 else "flatten",
                "lean" if network.lean else "byte" if network.is_pooled_lstm else "float",
            )
            for index, layer in enumerate(network.layers)
        ]
        self._tables = self._layers[0].fold(weights["embedding"])
        if network.outputs:
            self._head = Packed.of(weights["head.kernel"].astype(np.float32), weights["head.bias"])

    def logits(self, reviews: Sequences) -> Array:
        """A row for each review, and a column for each output."""
        if len(self._layers) == 1 and self._network.readout != "flatten" or not len(reviews):
            return self._logits(reviews)
        spans = spans_within(reviews.offsets, TOKENS_AT_ONCE)
        return np.concatenate([self._logits(reviews.slice(*span)) for span in spans])

    def _logits(self, reviews: Sequences) -> Array:
        order = (-reviews.lengths).argsort()
        features = self._layers[0].run(self._tables, reviews, order)
        for layer in self._layers[1:]:
            steps = Sequences(np.arange(len(features), dtype=np.int32), reviews.offsets)
            features = layer.run(layer.fold(features), steps, order)
        if not self._network.outputs:
            probability = features.astype(np.float64).clip(SUREST, 1 - SUREST)
            log_odds: Array = np.log(probability / (1 - probability))
            return log_odds
        rows = features.reshape(len(reviews), self._head.words.shape[1])
        return project(rows, self._head)[:, : self._network.outputs]
