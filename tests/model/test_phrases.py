from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from reviewscore.model.phrases import NO_PHRASES, as_table, phrase_logits, weights_of
from reviewscore.model.text.arrays import Sequences, offsets_of
from reviewscore.model.training.corpus import read_corpus
from reviewscore.model.training.phrase_weights import learn_phrases, unseen_logits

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


@pytest.mark.parametrize("phrase", [[9], [5, 6, 7], list(range(3, 3000))])
def test_repeating_itself_makes_a_review_no_surer(phrase):
    table = np.abs(TABLE)
    assert 0 < logits(phrase * 200, table=table)[0] <= logits(phrase * 4, table=table)[0]


def test_rows_of_one_mark_do_not_throw_the_fit():
    texts = [f"{['bad', 'good'][n % 2]} day {n} " + "!" * 300 * (n < 20) for n in range(400)]
    columns = {"text": texts, "label": ["0", "1"] * 200, "source_file": [""] * 400}
    corpus = read_corpus([pa.table(columns)], "scan")
    reviews, everything = (
        Sequences(corpus.reviews.ids + 3, corpus.reviews.offsets),
        np.ones(400, bool),
    )
    table = learn_phrases(corpus, reviews, corpus.sources, NO_PHRASES, 0, everything)
    assert np.array_equal(phrase_logits(table, reviews) > 0, corpus.positive)
    assert abs(logits([corpus.words.to_pylist().index("!") + 3] * 300, table=table)[0]) < 0.1
    small = TABLE[:101]
    grown = learn_phrases(corpus, reviews, corpus.sources, small, 0, ~everything)
    assert len(grown) > 100 * len(small)
    assert logits([5, 6, 7], table=grown) == logits([5, 6, 7], table=small)


def test_a_reviews_lead_knows_nothing_of_its_own_label():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(5000, size=20)) for _ in range(400)]
    columns = {"text": texts, "label": ["0", "1"] * 200, "source_file": [""] * 400}
    corpus, everything = read_corpus([pa.table(columns)], "scan"), np.ones(400, bool)
    learn = partial(learn_phrases, corpus, corpus.reviews, corpus.sources, NO_PHRASES, 0)
    seen = phrase_logits(learn(everything), corpus.reviews)
    unseen = unseen_logits(learn, corpus.reviews, everything)
    assert np.mean((seen > 0) == corpus.positive) == 1
    assert 0.4 < np.mean((unseen > 0) == corpus.positive) < 0.6


def test_a_table_survives_being_read_as_weights():
    assert np.array_equal(as_table(weights_of(TABLE)), TABLE)
    assert as_table(np.array([-1e9, 0, 1e9])).tolist() == [-127, 0, 127]


def test_neighbouring_ids_spread_over_the_table():
    pairs = [[first, second] for first in range(3, 103) for second in range(3, 103)]
    found = np.reshape(logits(*pairs), (100, 100))
    steps = np.diff(found, axis=1)
    assert abs(np.corrcoef(steps[1:].ravel(), steps[:-1].ravel())[0, 1]) < 0.05
