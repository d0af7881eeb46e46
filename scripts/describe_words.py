"""Write vectors that describe a model's words, to guide the training of its rare ones.

One part of each is gensim's, from the reviews. The other is what four public models know of it.

    python scripts/describe_words.py DATA MODEL OUTPUT.bin
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from gensim.models import KeyedVectors
from transformers import AutoModel, AutoTokenizer

import reviewscore
from reviewscore.model.scorer import Scorer
from reviewscore.model.text.arrays import Array, Sequences
from reviewscore.model.text.columns import pieces_of
from reviewscore.model.training.word_vectors import learn_vectors

# Small models read each word. A large one's input vectors are as telling, and cost nothing.
READERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
)
TABLES = ("google/flan-t5-base", "FacebookAI/roberta-base")
OWN_SIZE, PUBLIC_SIZE, PASSES, BATCH = 128, 384, 2, 256


def standardised(vectors: Array) -> Array:
    centred = vectors - vectors.mean(axis=0)
    scaled: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    return scaled


def from_reviews(data: str, scorer: Scorer) -> Array:
    paths = [*Path(data).glob("train/*.parquet"), *Path(data).glob("unlabelled/*.parquet")]
    pieces = (piece for path in sorted(paths) for piece in pieces_of(pq.read_table(path)["text"]))
    reviews = Sequences.join([scorer.vectorise(piece).reviews for piece in pieces])
    return learn_vectors(reviews, len(scorer.artifact.familiarity), OWN_SIZE, PASSES, seed=0)


@torch.inference_mode()
def as_read(name: str, words: list[str]) -> Array:
    tokenise, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    means = []
    for first in range(0, len(words), BATCH):
        batch = tokenise(words[first : first + BATCH], padding=True, return_tensors="pt")
        states = model(batch.input_ids, batch.attention_mask).last_hidden_state
        present = batch.attention_mask[..., None]
        means.append(((states * present).sum(1) / present.sum(1)).numpy())
    return np.concatenate(means)


def as_looked_up(name: str, words: list[str]) -> Array:
    table = AutoModel.from_pretrained(name).get_input_embeddings().weight.detach().numpy()
    pieces = AutoTokenizer.from_pretrained(name)([f" {w}" for w in words], add_special_tokens=False)
    return np.stack([table[ids].mean(axis=0) for ids in pieces.input_ids])


def main(data: str, model: str, output: str) -> None:
    scorer = reviewscore.load(model)
    rows = scorer.artifact.vocabulary.first_spellings()
    # The public models know little of emoji and other scripts, so those stay unguided.
    words = [word for word in rows if word.isascii() and any(map(str.isalpha, word))]
    views = [as_read(name, words) for name in READERS]
    views += [as_looked_up(name, words) for name in TABLES]
    public = np.hstack([standardised(view) for view in views])
    main_axes = np.linalg.eigh(public.T @ public).eigenvectors[:, -PUBLIC_SIZE:]
    own = from_reviews(data, scorer)[[rows[word] for word in words]]
    vectors = KeyedVectors(OWN_SIZE + PUBLIC_SIZE)
    vectors.add_vectors(words, np.hstack([standardised(own), standardised(public @ main_axes)]))
    vectors.save_word2vec_format(output, binary=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
