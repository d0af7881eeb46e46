"""Turning logits into probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np

from reviewscore.model.text.arrays import Array


@dataclass(frozen=True)
class Calibration:
    """The positive logit is scaled by review length, since networks overrate short texts.

    `scales` holds the factor at each of `lengths`; between them it follows the length's logarithm.
    The other settings shape the phrases' logit, which is first added to the network's.
    """

    lengths: tuple[int, ...] = (1,)
    scales: tuple[float, ...] = (1.0,)
    shift: float = 0.0
    phrase_weight: float = 0.0
    phrase_cap: float | None = None
    phrase_fade: float = 0.0

    def of_phrases(self, logits: Array, lengths: Array) -> Array:
        """Phrases level off, so the network can overrule them, and count less in a long review."""
        if self.phrase_cap:
            logits = self.phrase_cap * np.tanh(logits / self.phrase_cap)
        weighed: Array = logits * (self.phrase_weight / (1 + self.phrase_fade * lengths))
        return weighed

    def apply(self, logits: Array, lengths: Array) -> Array:
        scales = np.interp(np.log1p(lengths), np.log1p(self.lengths), self.scales)
        calibrated: Array = logits * scales + self.shift
        return calibrated


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(0.5 * logits.astype(np.float64))
    return probabilities
