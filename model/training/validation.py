"""Judging an epoch's weights on the held-out reviews, and calibrating them there."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from reviewscore.model.calibration import Calibration
from reviewscore.model.engine.compiled import CompiledEngine
from reviewscore.model.network import Network, Weights
from reviewscore.model.phrases import phrase_logits
from reviewscore.model.text.arrays import Array, Sequences, spans_within
from reviewscore.model.training.schedule import class_weights

LENGTHS = (4, 16, 64, 256)
# Pulls the scales towards 1 and each other, with the weight of about this many reviews.
CAUTION = 2.0
PHRASE_WEIGHT = 0.6  # Where the same caution pulls it.
TOKENS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Verdict:
    calibration: Calibration
    loss: float
    accuracy: float
    accuracy_by_group: dict[int, float]


@dataclass(frozen=True)
class Validation:
    """The held-out reviews that are positive or negative. Every figure is class-balanced."""

    reviews: Sequences
    tokens: Array
    classes: Array
    groups: Array
    phrases: Array
    phrase_limit: float

    def judge(self, network: Network, weights: Weights) -> Verdict:
        engine = CompiledEngine(network, weights)
        spans = spans_within(self.reviews.offsets, TOKENS_AT_ONCE)
        logits = np.concatenate([engine.logits(self.reviews.slice(*span))[:, 0] for span in spans])
        of_phrases = phrase_logits(self.phrases, self.reviews)
        # The square root lets small files count without letting their noise rule.
        balance = class_weights(self.classes, self.groups)[:, 0].astype(np.float64)
        shares = balance / np.sqrt(np.bincount(self.groups)[self.groups])
        shares *= len(shares) / shares.sum()

        def calibration_of(values: Array) -> Calibration:
            shift, (weight, *scales) = float(values[0]), np.exp(values[1:]).tolist()
            weight = weight * PHRASE_WEIGHT if len(self.phrases) else 0.0
            return Calibration(LENGTHS, tuple(scales), shift, weight)

        def apply(calibration: Calibration) -> Array:
            return calibration.apply(logits + calibration.phrase_weight * of_phrases, self.tokens)

        def loss_of(values: Array) -> float:
            calibrated = apply(calibration_of(values))
            return float(shares @ np.logaddexp(0, np.where(self.classes, -calibrated, calibrated)))

        def cautious_loss(values: Array) -> float:
            spread = np.diff(values[2:])
            return loss_of(values) + CAUTION * float(values @ values / 4 + 4 * spread @ spread)

        free, limited = (None, None), (None, np.log(self.phrase_limit / PHRASE_WEIGHT))
        bounds = [free, limited, *[free] * len(LENGTHS)]
        best = minimize(cautious_loss, np.zeros(len(bounds)), bounds=bounds).x.round(4)
        calibration = calibration_of(best)
        right = (apply(calibration) >= 0) == self.classes
        by_group = {
            group: float(np.average(right, weights=balance * (self.groups == group)))
            for group in np.unique(self.groups).tolist()
        }
        accuracy = float(np.average(right, weights=shares))
        return Verdict(calibration, loss_of(best) / len(shares), accuracy, by_group)
