"""Combine model-written frames, subjects and verdicts, so that only the grammar tells the side.

python scripts/write_negations.py OUTPUT.parquet
"""

import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from write_phrases import BLAME, PRAISE, options

COUNT = 16_000
SUBJECTS = """the service|the food|the room|this app|the book|the staff|the course|the delivery
|the game|our guide|the album|the car|the support team|the ending|the screen|the acting|the fit
|the sound|the manager|the coffee|this place|the battery|the seller|the software|the experience|it
|this one|the new version|the whole thing|the quality|their work|the clinic|the second half"""
MORE_PRAISE = "worth the money|worth it|good value|easy to use|well made|a pleasure|a bargain"
MORE_BLAME = "a waste of time|a problem|a rip-off|hard to use|a letdown|a mess|a chore|too slow"
DENYING = """{s} is not {v}|{s} wasn't {v}|{s} was not really {v}|{s} isn't very {v}
|{s} was never {v}|{s} is no longer {v}|{s} is far from {v}|{s} was anything but {v}
|{s} is hardly {v}|{s} was not in the least {v}|{s} is nowhere near {v}|{s} didn't seem {v}
|I wouldn't say {s} is {v}|I would not say that {s} was {v}|I don't think {s} is {v}
|I can't say {s} was {v}|I can't honestly say that {s} is {v}|I didn't find {s} {v}
|I never found {s} {v}|nobody could call {s} {v}|no one would describe {s} as {v}
|I wouldn't call {s} {v}|at no point was {s} {v}|not once was {s} {v}|in no way is {s} {v}
|we did not feel that {s} was {v}|{s} is not what I would call {v}
|people say {s} is {v}, but it isn't|I was told {s} would be {v}. It was not"""
AFFIRMING = """{s} is {v}|{s} was really {v}|{s} was always {v}|{s} is still {v}|{s} seemed {v}
|I would say {s} is {v}|I think {s} is {v}|I have to say {s} was {v}|I found {s} {v}
|anyone would call {s} {v}|we felt that {s} was {v}|{s} is nothing but {v}|{s} is what I call {v}
|I can't believe how {v} {s} is|no doubt {s} is {v}|I can't deny that {s} is {v}
|{s} is nothing short of {v}|I didn't expect {s} to be so {v}|I won't lie, {s} was {v}
|I don't usually write reviews, but {s} was {v}|people say {s} is {v}, and it is"""
STARTS = "||||Honestly,|To be fair,|After two weeks,|Overall|Second visit.|Got it in May.|For me"
ENDS = "", ".", ".", ".", "!", " at all.", " this time.", ", in my opinion."


def negations(rng: random.Random) -> dict[str, float]:
    praise, blame = (
        PRAISE.split() + 3 * options(MORE_PRAISE),
        BLAME.split() + 3 * options(MORE_BLAME),
    )
    # "Not bad" is fainter praise than "not good" is blame.
    kinds = (
        (DENYING, praise, 0.04),
        (DENYING, blame, 0.85),
        (AFFIRMING, praise, 0.98),
        (AFFIRMING, blame, 0.02),
    )
    labels = {}
    for frames, verdicts, label in rng.choices(kinds, (3, 3, 2, 2), k=COUNT):
        frame, subject = rng.choice(options(frames)), rng.choice(options(SUBJECTS))
        end = rng.choice([end for end in ENDS if frames is DENYING or "at all" not in end])
        said = frame.format(s=subject, v=rng.choice(verdicts))
        labels[f"{rng.choice(options(STARTS))} {said}{end}".strip()] = label
    return labels


if __name__ == "__main__":
    written = negations(random.Random(0))
    pq.write_table(pa.table({"text": list(written), "label": list(written.values())}), sys.argv[1])
