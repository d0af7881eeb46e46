"""Have Flan-T5 read the unlabelled reviews that the ensemble is least sure of.

A transformer is too slow for all of them on a CPU, but most wrong labels are among these few.

    pip install torch transformers
    python scripts/label_doubtful.py ENSEMBLE.parquet OUTPUT
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

TEACHER = "google/flan-t5-base"
QUESTION, ANSWERS = "\nIs this review positive or negative?", ("negative", "positive")
FIRST_TOKENS, LAST_TOKENS = 64, 176
REVIEWS, SHARD_REVIEWS = 6_750, 250
TEACHER_WEIGHT, ENSEMBLE_WEIGHT = 1.0, 0.5


def load_teacher() -> Callable[[str], float]:
    """A function from a review to its log-odds of being positive."""
    tokenizer = AutoTokenizer.from_pretrained(TEACHER)
    teacher = AutoModelForSeq2SeqLM.from_pretrained(TEACHER).eval()
    answers = [tokenizer.encode(answer)[0] for answer in ANSWERS]
    head = torch.nn.Linear(teacher.config.d_model, len(answers), bias=False)
    head.weight.data, teacher.lm_head = teacher.lm_head.weight.data[answers], head
    # The inputs of `wo` range too widely for 8 bits.
    eight_bit = {
        name: torch.ao.quantization.per_channel_dynamic_qconfig
        for name, module in teacher.named_modules()
        if isinstance(module, torch.nn.Linear) and not name.endswith(("wo", "lm_head"))
    }
    teacher = torch.ao.quantization.quantize_dynamic(teacher, eight_bit)

    def log_odds(review: str) -> float:
        ids = tokenizer.encode(review.replace("<br />", " "), add_special_tokens=False)
        ids = ids[:FIRST_TOKENS] + ids[FIRST_TOKENS:][-LAST_TOKENS:] + tokenizer.encode(QUESTION)
        with torch.inference_mode():
            logits = teacher(torch.tensor([ids]), decoder_input_ids=torch.tensor([[0]])).logits
        return float(logits[0, 0, 1] - logits[0, 0, 0])

    return log_odds


def main(ensemble: str, output: str) -> None:
    table, folder = pq.read_table(ensemble), Path(output)
    labels = torch.tensor(table["label"].to_pylist())
    logits = torch.logit(labels, eps=1e-4).numpy()
    # The teacher reads short reviews whole, and sooner.
    sizes = np.array([len(text) for text in table["text"].to_pylist()])
    order = np.argsort(np.abs(logits) + 0.5 * np.log(sizes), kind="stable")
    folder.mkdir(parents=True, exist_ok=True)
    teacher = load_teacher()
    for first in range(0, REVIEWS, SHARD_REVIEWS):
        path, rows = folder / f"doubtful-{first:04}.parquet", order[first : first + SHARD_REVIEWS]
        if not path.exists():
            texts = table["text"].take(rows).to_pylist()
            theirs = np.array([teacher(text) for text in texts])
            joint = torch.tensor(TEACHER_WEIGHT * theirs + ENSEMBLE_WEIGHT * logits[rows])
            pq.write_table(pa.table({"text": texts, "label": joint.sigmoid().numpy()}), path)
            print(f"{first + len(rows):,} of {REVIEWS:,}", flush=True)
    pq.write_table(table.take(order[REVIEWS:]), folder / "sure.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
