from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from reviewscore.model.calibration import Calibration, sigmoid
from reviewscore.model.phrases import NO_PHRASES
from reviewscore.model.text.arrays import Sequences
from reviewscore.model.training import validation
from reviewscore.model.training.recipe import Fitting


@pytest.fixture
def calibrate(monkeypatch):
    """Calibrates a network whose logits are twice the true ones."""

    def run(count, base=None, **settings):
        rng = np.random.default_rng(0)
        logits = rng.normal(0, 2, count)

        class Engine:
            def __init__(self, *_):
                pass

            def logits(self, reviews):
                return 2 * logits[reviews.ids, None]

        monkeypatch.setattr(validation, "CompiledEngine", Engine)
        classes = (rng.random(count) < sigmoid(logits)).astype(int)
        reviews = Sequences(np.arange(count, dtype=np.int32), np.arange(count + 1))
        parts = np.full(count, 16), classes, np.zeros(count, int), NO_PHRASES
        fitting = Fitting(**settings)
        expected = validation.Expectation.of(fitting, base)
        held = validation.Validation(reviews, *parts, fitting, expected)
        return held.judge(None, None).calibration

    return run


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_scores_assume_the_recipes_share_of_positives(calibrate, share):
    found = calibrate(20_000, positive_share=share)
    assert found.scales[1] == pytest.approx(0.5, abs=0.03)
    assert found.shift == pytest.approx(np.log(share / (1 - share)), abs=0.06)


def test_a_few_reviews_barely_move_a_base_models_calibration_and_many_do(calibrate):
    calibration = replace(validation.USUAL, shift=0.8, scales=(0.5,) * 4)
    metadata = SimpleNamespace(calibration=calibration, training={"recipe": {"fitting": {}}})
    base = SimpleNamespace(metadata=metadata, phrases=NO_PHRASES)
    assert calibrate(40, base, positive_share=0.9).shift == pytest.approx(0.8 + 2.2, abs=0.25)
    assert calibrate(40, base).shift == pytest.approx(0.8, abs=0.25)
    assert calibrate(20_000, base).shift == pytest.approx(0, abs=0.06)


def test_phrases_level_off_and_fade_with_length():
    shaped = Calibration(phrase_weight=0.5, phrase_cap=6, phrase_fade=0.01)
    found = shaped.of_phrases(np.array([0.1, -100, 100]), np.array([0, 0, 100]))
    assert found == pytest.approx([0.05, -3, 1.5], abs=1e-4)
