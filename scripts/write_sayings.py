"""Write model-written ratings and roundabout negations, for the default model.

python scripts/write_sayings.py OUTPUT.parquet
"""

import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from write_phrases import BLAME, PRAISE, options

STARS = {"zero": 0.01, "one": 0.01, "two": 0.05, "three": 0.5, "four": 0.95, "five": 0.99}
POINTS = (0.01, 0.01, 0.02, 0.04, 0.1, 0.35, 0.55, 0.88, 0.96, 0.99, 0.99)
RATED = ("{}", "{}.", "{}!", "I give it {}.", "{} from me", "Rated {}")
DENIED = """far from {}|anything but {}|hardly {}|less than {}|not exactly {}|I don't think it's {}
|Nobody would call it {}.|I can't say it was {}.|The place wasn't {}.
|There is nothing {} about it.|I wouldn't say the service is {}.|The driver was never {}.
|I would not describe them as {}.|This shop is not {} at all.|By no means {}"""
TROUBLES = "problems issues complaints regrets trouble defects leaks crashes delays worries"
WITHOUT = """no {}|zero {}|no {} at all|no {} so far|never had any {}|I haven't had any {}.
|We never had {} with it.|It runs without any {}."""
WITH = "nothing but {}|so many {}|constant {}|I have had {} with it from the start."


def ratings() -> dict[str, float]:
    said = {f"{n}{of}10": label for n, label in enumerate(POINTS) for of in ("/", " out of ")}
    for digit, (word, label) in enumerate(STARS.items()):
        endings = ("star", "stars", "out of 5", "out of five", "out of 5 stars")
        said |= {f"{number} {ending}": label for number in (digit, word) for ending in endings}
        said[f"{digit}/5"] = label
    return {frame.format(rating): label for rating, label in said.items() for frame in RATED}


def negations(rng: random.Random) -> dict[str, float]:
    labels = {}
    for frames, words, label in (
        (DENIED, PRAISE, 0.05),
        (DENIED, BLAME, 0.8),
        (WITHOUT, TROUBLES, 0.93),
        (WITH, TROUBLES, 0.03),
    ):
        for frame in options(frames):
            chosen = rng.sample(words.split(), min(20, len(words.split())))
            labels |= {frame.format(word): label for word in chosen}
    return labels


if __name__ == "__main__":
    written = ratings() | negations(random.Random(0))
    pq.write_table(pa.table({"text": list(written), "label": list(written.values())}), sys.argv[1])
