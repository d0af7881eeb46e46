import numpy as np
import pytest

from reviewscore.model.phrases import NO_PHRASES, as_table, phrase_logits, weights_of
from reviewscore.model.text.arrays import Sequences, offsets_of

TABLE = np.random.default_rng(0).integers(-127, 128, 100_003).astype(np.int8)


def logits(*reviews, table=TABLE):
    ids = np.array([token for review in reviews for token in review], np.int32)
    return phrase_logits(table, Sequences(ids, offsets_of(np.array([*map(len, reviews)])))).tolist()


def test_no_phrase_reaches_into_the_next_review():
    reviews = [5, 6, 7], [], [7], [8, 5, 6, 7, 9]
    assert logits(*reviews) == [logits(review)[0] for review in reviews]
    assert logits([]) == logits([5, 6], table=NO_PHRASES) == [0]


def test_order_matters_and_a_name_reads_as_an_unknown_word():
    assert logits([5, 6, 7]) != logits([7, 6, 5])
    assert logits([5, 1, 7]) == logits([5, 2, 7]) != logits([5, 3, 7])


def test_repeating_a_long_review_makes_it_no_surer():
    assert logits([5, 6, 7] * 100_000) == pytest.approx(logits([5, 6, 7] * 1000), rel=0.01)


def test_a_table_survives_being_read_as_weights():
    assert np.array_equal(as_table(weights_of(TABLE)), TABLE)
    assert as_table(np.array([-1e9, 0, 1e9])).tolist() == [-127, 0, 127]


def test_neighbouring_ids_spread_over_the_table():
    pairs = [[first, second] for first in range(3, 103) for second in range(3, 103)]
    found = np.reshape(logits(*pairs), (100, 100))
    steps = np.diff(found, axis=1)
    assert abs(np.corrcoef(steps[1:].ravel(), steps[:-1].ravel())[0, 1]) < 0.05
