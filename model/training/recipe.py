"""A recipe: everything about a training run but its data, as a small TOML file."""

import dataclasses
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Literal

from reviewscore.model import settings
from reviewscore.model.artifact import Artifact
from reviewscore.model.errors import ReviewscoreError
from reviewscore.model.network import Layer, Network, Reading

# Wraps an epoch's steps, with their description, to show progress.
Track = Callable[[range, str], Iterable[int]]

POOLED_LSTM = Network(96, (Layer("lstm", 64, bidirectional=True),), "pool", 2)


@dataclass(frozen=True)
class Words:
    """The vocabulary and its first vectors. docs/training.md explains each setting."""

    min_count: int = 2
    size: int = 50_000
    fixed_size: bool = False
    merge_names: bool = False
    misspellings: int = 0
    vector_passes: int = 0
    frozen: bool = False
    vector_length: float | None = None
    guided_below: int = 0

    def __post_init__(self) -> None:
        if self.guided_below < 0 or (self.guided_below and self.frozen):
            raise ValueError("words.guided_below cannot be negative, or go with words.frozen")


@dataclass(frozen=True)
class Fitting:
    epochs: int = 5
    patience: int = 3
    seed: int = 0
    validation: float = 0.1
    optimiser: Literal["adam", "rmsprop"] = "adam"
    learning_rate: float = 0.001
    decay: bool = False
    batch_reviews: int = 32
    last_tokens: int = 600
    word_dropout: float = 0.0
    embedding_dropout: float = 0.0
    output_dropout: float = 0.0
    adversarial_length: float = 0.0
    self_training: float = 0.0
    length_weighting: float = 0.0
    balance_each_file: bool = False
    positive_share: float = 0.5
    make_lean: bool = False
    phrases: bool = False
    phrase_limit: float = 10.0
    phrase_lead: float = 0.0
    phrases_skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (0 < self.validation < 1 and 0 < self.positive_share < 1):
            raise ValueError("fitting.validation and positive_share must be between 0 and 1")
        if self.phrase_limit <= 0:
            raise ValueError("fitting.phrase_limit must be above 0")
        if not 0 <= self.phrase_lead <= self.phrase_limit * self.phrases:
            raise ValueError("fitting.phrase_lead needs phrases, and must be 0 to phrase_limit")
        if min(self.epochs, self.patience, self.batch_reviews, self.last_tokens) < 1:
            raise ValueError("epochs, patience, batch_reviews and last_tokens must be 1 or more")


@dataclass(frozen=True)
class Recipe:
    network: Network = POOLED_LSTM
    reading: Reading = field(default_factory=Reading)
    words: Words = Words()
    fitting: Fitting = Fitting()
    sampling: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.network.readout == "flatten" and not self.reading.pad:
            raise ValueError("a flatten readout needs reading.pad")
        if self.fitting.phrases and self.reading.pad:
            raise ValueError("fitting.phrases cannot go with reading.pad")
        if self.words.merge_names and self.reading.tokeniser != "scan":
            raise ValueError("words.merge_names needs the scan tokeniser")

    def rate_of(self, source: str) -> float:
        """How many times an epoch shows each review of a file, on average."""
        path = PurePath(source)
        return next((rate for glob, rate in self.sampling.items() if path.match(glob)), 1.0)

    def teaches_phrases(self, source: str) -> bool:
        skipped = any(map(PurePath(source).match, self.fitting.phrases_skip))
        return self.rate_of(source) > 0 and not skipped


def recipe_names() -> list[str]:
    recipes = (files("reviewscore.model") / "recipes").iterdir()
    return sorted(recipe.name.removesuffix(".toml") for recipe in recipes)


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by its name, or a user's by its path."""
    shipped = files("reviewscore.model") / "recipes" / f"{name}.toml"
    source = shipped if name in recipe_names() else Path(name)
    if not source.is_file():
        raise ReviewscoreError(
            f"There is no recipe {name}: name a TOML file, or one of {', '.join(recipe_names())}"
        )
    try:
        return settings.parse(Recipe, tomllib.loads(source.read_text("utf-8-sig")))
    except ValueError as error:
        raise ReviewscoreError(f"The recipe {name} is not valid: {error}") from error


def recipe_for(recipe: Recipe, base: Artifact) -> Recipe:
    """Fine-tuning keeps the base's network and phrases, and what it did about names and lengths."""
    record = base.metadata.training.get("recipe", {})
    trained_with = record.get("words", {}) | record.get("fitting", {})
    words = dataclasses.replace(
        recipe.words,
        merge_names=trained_with.get("merge_names", False),
        vector_length=trained_with.get("vector_length"),
    )
    network, reading = base.metadata.network, base.metadata.reading
    try:
        network = dataclasses.replace(network, lean=network.lean or recipe.fitting.make_lean)
        phrases = recipe.fitting.phrases or len(base.phrases) > 0
        # A network that learnt to correct its phrases must go on doing so.
        lead = recipe.fitting.phrase_lead or trained_with.get("phrase_lead", 0.0)
        lead = min(lead, recipe.fitting.phrase_limit)
        fitting = dataclasses.replace(recipe.fitting, phrases=phrases, phrase_lead=lead)
        return Recipe(network, reading, words, fitting, recipe.sampling)
    except ValueError as error:
        raise ReviewscoreError(f"The recipe does not suit {base.name}: {error}") from error
