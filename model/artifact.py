"""A model as it is stored: metadata, vocabulary and weights, with no code among them."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy

from reviewscore.model import settings
from reviewscore.model.calibration import Calibration
from reviewscore.model.errors import ReviewscoreError
from reviewscore.model.network import Network, Reading, Weights
from reviewscore.model.phrases import NO_PHRASES
from reviewscore.model.text.arrays import Array, numbers_of
from reviewscore.model.text.vocabulary import Vocabulary

FORMAT_VERSION = 3
METADATA, VOCABULARY, WEIGHTS = "model.json", "vocabulary.arrow", "weights.safetensors"
FAMILIARITY, PHRASES = "familiarity", "phrases"


@dataclass(frozen=True)
class Metadata:
    """`training` is for people: the data, the settings and the measured accuracy."""

    name: str
    reading: Reading
    network: Network
    calibration: Calibration = field(default_factory=Calibration)
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Artifact:
    """`familiarity` has an entry for each token id (see `text/familiarity.py`).

    `phrases` is the table of `phrases.py`, and is empty in a model that has none.
    """

    metadata: Metadata
    vocabulary: Vocabulary
    weights: Weights
    familiarity: Array
    phrases: Array = field(default_factory=lambda: NO_PHRASES)

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        words = pa.record_batch({"word": self.vocabulary.words, "id": self.vocabulary.ids})
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(sink, words.schema, options=options) as writer:
            writer.write(words)
        files = {
            VOCABULARY: sink.getvalue().to_pybytes(),
            WEIGHTS: to_safetensors(
                self.weights | {FAMILIARITY: self.familiarity, PHRASES: self.phrases}
            ),
        }
        stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self.metadata)}
        stored["checksums"] = {name: _sha256(content) for name, content in files.items()}
        stored["hash"] = _content_hash(stored)
        return files | {METADATA: json.dumps(stored, indent=2).encode() + b"\n"}

    @functools.cached_property
    def name(self) -> str:
        """The model's name and a hash of everything that decides its scores."""
        return f"{self.metadata.name}@{json.loads(self.files[METADATA])['hash'][:12]}"

    @property
    def parameters(self) -> int:
        return sum(weight.size for weight in self.weights.values())


def to_safetensors(arrays: Weights) -> bytes:
    # The library writes an array's memory as it lies, whatever its order.
    return safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()})


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content_hash(stored: dict[str, Any]) -> str:
    deciding = [stored[key] for key in ("reading", "network", "calibration", "checksums")]
    return _sha256(json.dumps(deciding, sort_keys=True).encode())


def read_artifact(location: str, read: Callable[[str], bytes]) -> Artifact:
    """Open and check a model, given a function that reads a file of its folder."""
    files = {}
    try:
        files[METADATA] = read(METADATA)
        stored = json.loads(files[METADATA])
        if stored["format_version"] > FORMAT_VERSION:
            raise ReviewscoreError(
                f"The model at {location} has format version {stored['format_version']}, and this "
                f"reviewscore reads up to {FORMAT_VERSION}: upgrade reviewscore"
            )
        if stored["hash"] != _content_hash(stored):
            raise ValueError("it does not match its hash")
        described = {field.name: stored[field.name] for field in dataclasses.fields(Metadata)}
        metadata = settings.parse(Metadata, described)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ReviewscoreError(f"There is no model at {location}: it has no {METADATA}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(location, f"{METADATA} cannot be read: {error}") from error
    for name in (VOCABULARY, WEIGHTS):
        try:
            files[name] = read(name)
        except FileNotFoundError as error:
            raise _damaged(location, f"{name} is missing") from error
        if _sha256(files[name]) != stored["checksums"].get(name):
            raise _damaged(location, f"{name} does not match its checksum")
    try:
        artifact = _decode(metadata, files)
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise _damaged(location, str(error)) from error
    # Its stored bytes stand, so that its hash is the same under every library version.
    vars(artifact)["files"] = files
    return artifact


def _damaged(location: str, cause: str) -> ReviewscoreError:
    return ReviewscoreError(f"The model at {location} is damaged: {cause}")


def _decode(metadata: Metadata, files: dict[str, bytes]) -> Artifact:
    """Compiled code checks no bounds, so every size is checked here."""
    weights = safetensors.numpy.load(files[WEIGHTS])
    familiarity, phrases = weights.pop(FAMILIARITY), weights.pop(PHRASES, NO_PHRASES)
    if phrases.dtype != np.int8 or phrases.ndim != 1:
        raise ValueError("its phrases are not a row of bytes")
    shapes = metadata.network.shapes(len(familiarity), metadata.reading.max_tokens)
    if {name: weight.shape for name, weight in weights.items()} != shapes:
        raise ValueError("its weights do not fit its network")
    words = pa.ipc.open_file(files[VOCABULARY]).get_batch(0)
    words.validate(full=True)
    if words.schema != pa.schema([("word", pa.string()), ("id", pa.int32())]):
        raise ValueError("its vocabulary has the wrong columns")
    ids = numbers_of(words["id"], np.int32)
    used = np.append(ids, metadata.reading.unknown_id)
    if used.min() < 0 or used.max() >= len(familiarity):
        raise ValueError("its vocabulary does not fit its weights")
    ordered = {name: weights[name] for name in shapes}
    return Artifact(metadata, Vocabulary(words["word"], ids), ordered, familiarity, phrases)
