"""Splice training reviews into ones whose verdict decides, whichever way the rest of them goes.

Verdicts that go against the rest are rare, so a network learns to outvote them.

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
REVIEWS_A_FILE, SPLICES_A_SIDE = 25_000, 7_000
# How sure the model must be of each part. No verdict could overturn the very surest openings.
SURE, LEANING, CLEAR = (0.95, 1.0), (0.75, 0.995), (0.85, 1.0)
RATINGS = (
    ("One star.", "1 star", "Two stars.", "Zero stars.", "1/5", "2/10", "3 out of 10."),
    ("Five stars.", "5 stars", "Four stars.", "5/5", "9/10", "10/10", "8 out of 10."),
)
VERDICT = re.compile(
    r"recommend|overall|in the end|all in all|bottom line|worth|waste|again\b|avoid|stay away"
    r"|\bstars?\b|/10|(?:love|hate|enjoy|like)d? (?:it|this)|disappoint|regret|return|refund"
    r"|uninstall|don't (?:buy|bother)|skip|must.(?:see|have)|go back|come back|satisfied",
    re.IGNORECASE,
)
TURNS = "But|But|However,|Still,|Yet|Even so,|That said,|Despite that,|In the end, though,|But then"
QUIBBLES = "But", "However,", "Although", ""
TURNS_TO = "Sadly,|Unfortunately,|Too bad.", "Luckily,|Thankfully,|No matter."


def material(scorer: Scorer, path: str) -> tuple[list[list[str]], ...]:
    """For each side: openings and remarks that give no verdict, and last sentences that do."""
    openings, remarks, verdicts = ([[], []] for _ in range(3))
    found = []
    for number, row in enumerate(pq.read_table(path)[:REVIEWS_A_FILE].to_pylist()):
        if row["label"] == "neutral" or not (spans := split(row["text"])):
            continue
        side, sentences = row["label"] == "positive", [row["text"][a:b] for a, b in spans]
        opening, last = " ".join(sentences[: 1 + number % 4]), sentences[-1]
        if not VERDICT.search(opening) and len(opening) < 400 and opening[-1] in ".!":
            found.append((opening, side, LEANING, openings))
        remark = sentences[len(sentences) // 2]
        if not VERDICT.search(remark) and len(remark) < 100 and remark[-1] in ".!":
            found.append((remark, side, CLEAR, remarks))
        if VERDICT.search(last) and len(last) < 100:
            found.append((last, side, SURE, verdicts))
    scores = scorer.score([text for text, *_ in found])["sentiment_score"].fill_null(0.5)
    for (text, side, (least, most), kept), score in zip(found, scores.to_pylist(), strict=True):
        if least <= (score if side else 1 - score) <= most:
            kept[side].append(text)
    return openings, remarks, verdicts


def rest(openings: list[str], remarks: list[str], rng: random.Random) -> str:
    return rng.choice([rng.choice(openings), " ".join(rng.choices(remarks, k=rng.randint(1, 3)))])


def splices(scorer: Scorer, path: str, rng: random.Random) -> Iterator[tuple[str, float]]:
    openings, remarks, verdicts = material(scorer, path)
    for side in 0, 1:
        turns = f"{TURNS}|{TURNS_TO[side]}".split("|")
        for _ in range(SPLICES_A_SIDE):
            against, along = (rest(openings[of], remarks[of], rng) for of in (1 - side, side))
            verdict = rng.choice(RATINGS[side] if rng.random() < 0.04 else verdicts[side])
            # The last three keep the lesson from being that the end wins, or that the start lies.
            forms = (
                (f"{against} {rng.choice(turns)} {verdict}", 0.95),
                (f"{against} {verdict}", 0.88),
                (f"{along} {verdict}", 0.99),
                (f"{along} {rng.choice(QUIBBLES)} {rng.choice(remarks[1 - side])} {verdict}", 0.97),
                (f"{verdict} {along} {rng.choice(QUIBBLES)} {rng.choice(remarks[1 - side])}", 0.85),
            )
            [(text, sureness)] = rng.choices(forms, (4, 2, 2, 1, 1))
            yield text, sureness if side else round(1 - sureness, 2)


def main(data: str, model: str, output: str) -> None:
    scorer, rng = reviewscore.load(model), random.Random(0)
    paths = [f"{data}/train/{name}.parquet" for name in FILES]
    spliced = dict(pair for path in paths for pair in splices(scorer, path, rng))
    pq.write_table(pa.table({"text": list(spliced), "label": list(spliced.values())}), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
