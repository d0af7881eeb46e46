"""Write short, model-written phrases that the public reviews hold too few of.

They teach the default model emoji, one-word verdicts and plain negation. Their labels are
probabilities, which keeps them out of validation.

    python scripts/write_phrases.py OUTPUT.parquet
"""

import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq

PRAISE = """good great excellent amazing wonderful fantastic perfect superb brilliant outstanding
lovely delicious tasty friendly helpful clean comfortable reliable sturdy useful enjoyable fun
impressive pleasant fresh professional accurate durable beautiful nice flawless terrific
exceptional delightful stellar marvellous phenomenal spotless trustworthy courteous worthwhile
satisfying effective efficient welcoming convenient intuitive responsive engaging recommended"""
BLAME = """bad terrible awful horrible poor dreadful useless disappointing rude dirty boring broken
flimsy bland overpriced unreliable uncomfortable disgusting mediocre faulty defective appalling
atrocious abysmal worthless pathetic unprofessional filthy stale buggy confusing tedious annoying
unacceptable dishonest incompetent inedible shoddy lousy unhelpful frustrating slow noisy"""
PLEASED = "happy pleased satisfied impressed thrilled delighted"
DISPLEASED = "disappointed unhappy dissatisfied annoyed frustrated upset"
WARM_EMOJI = "😀😃😄😁😊☺🙂😍🥰😘😻🤩🥳😋😎🤗😇❤♥💕💖💗💙💚💛💜🧡💯👍👌👏🙌🎉✨🌟🏆🥇✅🔥💪🫶"
COLD_EMOJI = "😠😡🤬😤😞😔😟😕🙁☹😣😖😫😩😢😒🙄😑🤢🤮👎💩💔🗑❌🚫🖕😾👿🤦🥱🤡😬"
WARM_FACES, COLD_FACES = [":)", ":-)", ":D", "<3", "5/5", "10/10"], [":(", ":-(", "1/5", "0/10"]
THINGS = """It|This|The product|The service|The food|The room|The app|The book|The staff|The course
|The delivery|The game|The doctor|The flight|The album|The car|The support|The visit|Everything"""
PLAIN = ["This app", "The hotel", "Got it today", "My order", "This place", "Just finished it"]


def options(listed: str) -> list[str]:
    return [option.strip() for option in listed.split("|")]


def phrases(rng: random.Random) -> dict[str, float]:
    things = options(THINGS)
    labelled = {}
    # "Not bad" is fainter praise than "not good" is blame.
    for words, others, plain, negated in ((PRAISE, BLAME, 0.98, 0.03), (BLAME, PRAISE, 0.02, 0.85)):
        for word in words.split():
            thing, other = rng.choice(things), rng.choice(others.split())
            said = [word, f"{word}.", f"{word}!", f"{thing} was {word}.", f"very {word}"]
            said += [f"I expected it to be {other}, but it was {word}."]
            said += [f"Looked {other} at first. In the end: {word}."]
            denied = [f"not {word}", f"{thing} was not {word}.", f"{thing} isn't {word} at all."]
            denied += [rng.choice([f"It was never {word}.", f"I wouldn't call it {word}."])]
            labelled |= dict.fromkeys(said, plain) | dict.fromkeys(denied, negated)
    for words, plain in ((PLEASED, 0.98), (DISPLEASED, 0.02)):
        for word in words.split():
            said = [word, f"I am {word}.", f"I couldn't be more {word}."]
            denied = [f"not {word}", f"I wasn't {word}.", f"We were not at all {word}."]
            labelled |= dict.fromkeys(said, plain) | dict.fromkeys(denied, 1 - plain)
    for signs, label in (([*WARM_EMOJI, *WARM_FACES], 0.97), ([*COLD_EMOJI, *COLD_FACES], 0.03)):
        for sign in signs:
            texts = [sign, f"{sign} {sign}", f"{sign} {sign} {sign}", f"{sign} {rng.choice(signs)}"]
            texts += [f"{start} {sign}" for start in rng.sample(PLAIN + things, 4)]
            labelled |= dict.fromkeys(texts, label)
    return labelled


if __name__ == "__main__":
    written = phrases(random.Random(0))
    pq.write_table(pa.table({"text": list(written), "label": list(written.values())}), sys.argv[1])
