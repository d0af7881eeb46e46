"""Splice training reviews into ones whose verdict goes against the rest of them.

Such reviews are rare, so a network learns to outvote a verdict with the sentences around it.

    python scripts/splice_turns.py DATA MODEL OUTPUT.parquet
"""

import random
import re
import sys
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

import reviewscore
from reviewscore.model.scorer import Scorer
from reviewscore.model.sentences import split

FILES = ("imdb", "hotels", "products-2007", "products-starred", "apps", "restaurants")
REVIEWS_A_FILE, SPLICES_A_SIDE = 20_000, 4_000
# How sure the model must be of each part. No verdict could overturn the very surest openings.
SURE, LEANING = (0.95, 1.0), (0.75, 0.99)
VERDICT = re.compile(
    r"recommend|overall|in the end|all in all|bottom line|worth|waste|again\b|avoid|stay away"
    r"|\bstars?\b|/10|(?:love|hate|enjoy|like)d? (?:it|this)|disappoint|regret|return|refund"
    r"|uninstall|don't (?:buy|bother)|skip|must.(?:see|have)|go back|come back|satisfied",
    re.IGNORECASE,
)
TURNS = "But|But|However,|Still,|Yet|Even so,|That said,|Despite that,|In the end, though,|But then"
TURNS_TO = "Sadly,|Unfortunately,|Too bad.", "Luckily,|Thankfully,|No matter."


def material(scorer: Scorer, path: str) -> tuple[list[list[str]], list[list[str]]]:
    """For each side, openings that give no verdict, and closing sentences that give one."""
    openings: list[list[str]] = [[], []]
    verdicts: list[list[str]] = [[], []]
    found = []
    for number, row in enumerate(pq.read_table(path)[:REVIEWS_A_FILE].to_pylist()):
        if row["label"] == "neutral" or not (spans := split(row["text"])):
            continue
        side, sentences = row["label"] == "positive", [row["text"][a:b] for a, b in spans]
        opening, last = " ".join(sentences[: 1 + number % 4]), sentences[-1]
        if not VERDICT.search(opening) and len(opening) < 400 and opening[-1] in ".!":
            found.append((opening, side, LEANING, openings))
        if VERDICT.search(last) and len(last) < 100:
            found.append((last, side, SURE, verdicts))
    scores = scorer.score([text for text, *_ in found])["sentiment_score"].fill_null(0.5)
    for (text, side, (least, most), kept), score in zip(found, scores.to_pylist(), strict=True):
        if least <= (score if side else 1 - score) <= most:
            kept[side].append(text)
    return openings, verdicts


def splices(scorer: Scorer, path: str, rng: random.Random) -> Iterator[tuple[str, float]]:
    openings, verdicts = material(scorer, path)
    for side in 0, 1:
        turns = f"{TURNS}|{TURNS_TO[side]}".split("|")
        for _ in range(SPLICES_A_SIDE):
            rest, verdict = rng.choice(openings[1 - side]), rng.choice(verdicts[side])
            # Some verdicts come first, so that the lesson is not just that the end wins.
            forms = (
                (f"{rest} {rng.choice(turns)} {verdict}", 0.96),
                (f"{rest} {verdict}", 0.9),
                (f"{verdict} {rest}", 0.65),
            )
            [(text, sureness)] = rng.choices(forms, (7, 2, 1))
            yield text, sureness if side else round(1 - sureness, 2)


def main(data: str, model: str, output: str) -> None:
    scorer, rng = reviewscore.load(model), random.Random(0)
    paths = [f"{data}/train/{name}.parquet" for name in FILES]
    spliced = dict(pair for path in paths for pair in splices(scorer, path, rng))
    pq.write_table(pa.table({"text": list(spliced), "label": list(spliced.values())}), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
