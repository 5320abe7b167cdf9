"""A compiled model that takes and gives NumPy arrays."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from . import _cache
from ._composite_signature import signature_of
from ._library import Library
from ._sessions import Sessions
from ._signature import Buffers, Signature
from ._sizes import Size
from ._tensors import Outputs, TensorInfo


def _find_manifest(folder: Path) -> Path:
    found = [path for path in folder.glob("*.json") if (folder / f"lib{path.stem}.so").exists()]
    if not found:
        raise FileNotFoundError(f"{folder} holds no bundle with a shared library for Linux")
    if len(found) > 1:
        raise ValueError(f"{folder} holds several bundles; name the .json file of one")
    return found[0]


def loaded_files(manifest: Path) -> list[Path]:
    """What a model needs of a bundle: the manifest, the library, and any external weights."""
    fields = json.loads(manifest.read_bytes())
    files = [manifest, manifest.with_name(f"lib{fields['name']}.so")]
    if fields["weights"] == "external" and fields["weight_bytes"] > 0:
        files.append(manifest.with_name(f"{fields['name']}_weights.bin"))
    return files


def _identity(file: Path) -> tuple[int, int]:
    return file.stat().st_ino, file.stat().st_mtime_ns


class Model:
    """Made by `compile` or `load`. Any number of threads may call it at once.

    A decoder's cache and a streaming model's state belong to this object, and calls that use them
    take turns. Of a bundle of named models, `model[name]` is the one to call.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str],
        threads: int = 0,
        *,
        check_weights: bool = True,
        seed: int = 0,
    ) -> None:
        path = Path(bundle).absolute()
        manifest = path if path.is_file() else _find_manifest(path)
        self.folder = manifest.parent
        self.manifest: dict[str, Any] = json.loads(manifest.read_bytes())
        self.threads = threads
        self.seed = seed

        self._entry: _cache.Entry | None = None
        self._files = {file: _identity(file) for file in loaded_files(manifest)}
        _, file, *external = self._files
        weights = external[0] if external else None
        library = Library(file, self.manifest["name"], threads, weights, check_weights, seed)
        self._sessions = Sessions(library)
        self._signatures = {
            part["name"]: signature_of(library, part, f"{part['name']}_")
            for part in self.manifest.get("models", [])
        }
        self.names = list(self._signatures)
        self._chosen = None if self.names else signature_of(library, self.manifest, "")

    @property
    def inputs(self) -> list[TensorInfo]:
        return self._signature().inputs

    @property
    def outputs(self) -> list[TensorInfo]:
        return self._signature().outputs

    @property
    def input_shapes(self) -> list[dict[str, tuple[Size, ...]]]:
        """For each set of shapes, each input with a number or a `range` for each axis."""
        return self._signature().input_shapes

    @property
    def metadata(self) -> dict[str, str]:
        """The ONNX file's `metadata_props`. The manifest's "model" has the rest."""
        return self._signature().metadata

    def __call__(self, /, *inputs: ArrayLike | None, **named: Any) -> Outputs:
        """Takes inputs in the model's order, by name, or both, and `out` as `run` does."""
        return (self._chosen or self._signature()).call(self._sessions, inputs, named)

    def run(self, feed: Mapping[str, ArrayLike | None], out: Buffers | None = None) -> Outputs:
        """The outputs, in the model's order and by name. Row-major inputs are read in place.

        A sequence is a list of arrays, and an empty optional is None, in both directions.
        `out` has arrays to write into: one, a list, or a dictionary for some of the outputs.
        """
        return (self._chosen or self._signature()).run(self._sessions, feed, out)

    def __getitem__(self, name: str) -> "Model":
        """One of the bundle's named models. It shares this object's state and threads."""
        if name not in self._signatures:
            raise KeyError(f"there is no model {name!r}; the bundle's names are {self.names}")
        return self._with(_chosen=self._signatures[name])

    def new_session(self) -> "Model":
        """The same code and weights with a state of their own, as for another conversation."""
        return self._with(_sessions=Sessions(self._sessions.library))

    @property
    def capacity(self) -> int:
        """The most tokens that a decoder's cache holds."""
        return self._decoder().capacity or 0

    @property
    def length(self) -> int:
        """The tokens in a decoder's cache."""
        return self._sessions.length(self._decoder().prefix)

    def truncate(self, tokens: int) -> None:
        """Keeps that many of the first tokens; 0 starts again."""
        self._sessions.truncate(self._decoder().prefix, tokens)

    def save_state(self) -> bytes:
        return self._sessions.save(self._stateful().prefix)

    def restore_state(self, state: bytes | bytearray | memoryview) -> None:
        """Takes what `save_state` gave, for any session of the same bundle."""
        saved = state if isinstance(state, bytes) else bytes(memoryview(state))
        self._sessions.restore(self._stateful().prefix, saved)

    def reset_state(self) -> None:
        self._sessions.reset(self._stateful().prefix)

    def _signature(self) -> Signature:
        if not self._chosen:
            raise TypeError(f"the bundle has models {self.names}; pick one, as in model[name]")
        return self._chosen

    def _decoder(self) -> Signature:
        lack = "the model is no decoder; compile one with kv_cache=N"
        return self._only(lambda signature: signature.capacity is not None, lack)

    def _stateful(self) -> Signature:
        lack = "the model keeps no state; compile it with `kv_cache` or `states`"
        return self._only(lambda signature: signature.has_state, lack)

    def _only(self, suits: Callable[[Signature], bool], lack: str) -> Signature:
        """The chosen model, or else the one of the bundle's that suits."""
        found = list(filter(suits, [self._chosen] if self._chosen else self._signatures.values()))
        if not found:
            raise TypeError(lack)
        return found[0] if len(found) == 1 else self._signature()

    def _with(self, **changes: object) -> "Model":
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the machine code and any state, so the receiver needs no compiler."""
        if any(_identity(file) != identity for file, identity in self._files.items()):
            raise RuntimeError(f"the bundle in {self.folder} has changed since it was loaded")
        files = {file.name: file.read_bytes() for file in self._files}
        name = self._chosen.prefix.removesuffix("_") if self._chosen else ""
        states = {prefix: self._sessions.save(prefix) for prefix in set(self._sessions.with_state)}
        return _unpickle, (files, self.threads, self.seed, name, states)

    def __repr__(self) -> str:
        def listed(infos: list[TensorInfo], shapes: Mapping[str, tuple[Size, ...]]) -> str:
            return ", ".join(
                f"{i.name}: {i.dtype}{list(shapes.get(i.name, i.shape))}" for i in infos
            )

        if not self._chosen:
            return f"<castnn.Model of {', '.join(self.names)}>"
        ranges = self.input_shapes[0] if len(self.input_shapes) == 1 else {}
        return f"<castnn.Model ({listed(self.inputs, ranges)}) -> ({listed(self.outputs, {})})>"


def load_entry(entry: _cache.Entry, threads: int, seed: int) -> Model:
    """The model keeps the entry: a further session reads its weights, and a pickle all of it."""
    model = Model(entry.folder, threads, seed=seed)
    model._entry = entry
    return model


def _unpickle(
    files: dict[str, bytes],
    threads: int,
    seed: int = 0,
    name: str = "",
    states: dict[str, bytes] | None = None,
) -> Model:
    def write(folder: Path) -> None:
        for file, content in files.items():
            (folder / file).write_bytes(content)

    model = load_entry(_cache.find(_cache.entry_name(files)) or _cache.add(write), threads, seed)
    for prefix, state in (states or {}).items():
        model._sessions.restore(prefix, state)
    return model[name] if name else model


def load(
    bundle: str | os.PathLike[str], threads: int = 0, *, check_weights: bool = True, seed: int = 0
) -> Model:
    """Loads a folder that `castnn compile` wrote. No compiler is needed.

    With `threads` 0, CASTNN_NUM_THREADS decides, else the cores that the process may use. Without
    `check_weights`, damaged weights go unnoticed, and only those that a run needs are read.
    `seed` decides the random numbers that the model draws.
    """
    return Model(bundle, threads, check_weights=check_weights, seed=seed)
