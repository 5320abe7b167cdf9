"""A model that is compiled when its inputs are known, and again when they outgrow that."""

import dataclasses
import itertools
import json
import os
import re
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from . import _cache
from ._advice import asks_for_constant
from ._arrays import Array
from ._compiler import CompileError, CompileNote
from ._feeds import Feed, check_shapes, declared_shapes, shapes_of
from ._library import RunError
from ._model import Model
from ._model_file import ModelFile
from ._sizes import closed_range
from ._tensors import Outputs, TensorInfo
from ._variants import Headroom, Shapes, Variant, bound_for, ranges_for

_OUT_OF_MEMORY, _BOUND_EXCEEDED = 2, 10
_MOST_LOADED = 8
_MOST_REMEMBERED = 64
_MOST_SHAPING_ELEMENTS = 48


def _digest(value: Array) -> str:
    content = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
    return _cache.digest([value.dtype.str.encode(), content])


class OnDemandModel:
    """The cache keeps the list of variants, so that another process asks for the same bundles."""

    def __init__(self, file: ModelFile, threads: int, settings: Mapping[str, Any]) -> None:
        self._file, self._threads, self._settings = file, threads, settings
        self._inputs = declared_shapes(file.declared)
        self._known: list[Variant] = []
        # Replaced and never changed, so that a run needs no lock.
        self._loaded: list[tuple[Variant, Model]] = []
        self._latest: tuple[Shapes, Variant, Model] | None = None
        self._locks: dict[int, threading.Lock] = {}
        self._seeds = itertools.count()

    def run(self, feed: Feed) -> tuple[list[TensorInfo], Outputs]:
        shapes = shapes_of(feed)
        if (latest := self._latest) and latest[0] == shapes:
            _, variant, model = latest
        else:
            check_shapes(self._file.declared, feed)
            variant, model = self._find(feed, shapes, reached=0)
        while True:
            try:
                outputs = model.run(_without_constants(feed, variant))
            except RunError as error:
                if error.status != _BOUND_EXCEEDED or variant.bound is None:
                    raise
                said = re.search(r"has reached (\d+)", str(error))
                reached = max(int(said[1]) if said else 0, variant.bound + 1)
                variant, model = self._find(feed, shapes, reached)
                continue
            if not latest or latest[1] is not variant:
                self._remember(variant)
            self._latest = None if variant.constants else (shapes, variant, model)
            return model.outputs, outputs

    def _find(self, feed: Feed, shapes: Shapes, reached: int) -> tuple[Variant, Model]:
        def suits(variant: Variant) -> bool:
            return (
                variant.admits(self._inputs, shapes)
                and (variant.bound or reached) >= reached
                and all(_digest(feed[name]) == value for name, value in variant.constants.items())
            )

        def loaded() -> tuple[Variant, Model] | None:
            return next((pair for pair in self._loaded if suits(pair[0])), None)

        if found := loaded():
            return found
        # A forked child must not wait for a thread of its parent.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if found := loaded():
                return found
            earlier = self._recall()
            for variant in filter(suits, reversed(earlier)):
                with suppress(CompileError, RunError):  # It may be another release's or machine's.
                    found = variant, self._compile(variant, feed)
                    break
            earlier += [variant for variant, _ in self._loaded if variant not in earlier]
            found = found or self._widen(feed, shapes, earlier, reached)
            kept = [pair for pair in self._loaded if not found[0].replaces(pair[0])]
            self._loaded = [*kept, found][-_MOST_LOADED:]
            return found

    def _widen(
        self, feed: Feed, shapes: Shapes, earlier: list[Variant], reached: int
    ) -> tuple[Variant, Model]:
        """Does what the compiler's refusals ask for, and gives up headroom where that fails."""
        arrays = [name for name, value in feed.items() if isinstance(value, np.ndarray)]
        fixed = [name for name in arrays if any(name in each.constants for each in earlier)]
        earlier_bound = max((each.bound or 0 for each in earlier), default=0)
        needs_bound = earlier_bound > 0
        headrooms = list(Headroom)
        refusals: dict[str, Exception] = {}
        while True:
            ranges = ranges_for(self._inputs, shapes, earlier, fixed, headrooms[0])
            bound = max(bound_for(reached, headrooms[0]), earlier_bound) if needs_bound else None
            variant = Variant(shapes, ranges, {name: _digest(feed[name]) for name in fixed}, bound)
            try:
                if repr(variant) not in refusals:
                    model = self._compile(variant, feed)
                    break
            except (CompileError, RunError) as error:
                if isinstance(error, RunError) and error.status != _OUT_OF_MEMORY:
                    raise
                refusals[repr(variant)] = error
            refusal = refusals[repr(variant)]
            free = [name for name in arrays if name not in fixed]
            if asked := [name for name in free if asks_for_constant(str(refusal), name)]:
                fixed += asked
            elif not needs_bound and "bound=N" in str(refusal):
                needs_bound = True
            elif len(headrooms) > 1:
                del headrooms[0]
            elif needs_bound and (shaping := [name for name in free if may_shape(feed[name])]):
                fixed += shaping
                headrooms, needs_bound, earlier_bound = list(Headroom), False, 0
            else:
                raise refusal
        if headrooms[0] is Headroom.NONE and any(each.met != shapes for each in earlier):
            reason = next(iter(refusals.values()))
            note = f"this model is compiled for each shape apart, as ranges were refused: {reason}"
            warnings.warn(note, CompileNote, stacklevel=5)
        if any(each.constants and each.constants != variant.constants for each in earlier):
            note = f"this model is compiled anew for each value of {fixed}, which castnn must know"
            warnings.warn(note, CompileNote, stacklevel=5)
        return variant, model

    def _compile(self, variant: Variant, feed: Feed) -> Model:
        shapes = {
            name: [closed_range(low, high, 1) for low, high in ranges]
            for name, ranges in variant.ranges.items()
        }
        constants = {name: feed[name] for name in variant.constants}
        constants |= {f"{name}.present": False for name, value in feed.items() if value is None}
        return self._file.compile(
            shapes=shapes,
            constants=constants,
            bound=variant.bound,
            threads=self._threads,
            seed=next(self._seeds),  # A later bundle must not repeat an earlier one's numbers.
            **self._settings,
        )

    @cached_property
    def _record_name(self) -> str:
        settings = json.dumps(self._settings, sort_keys=True).encode()
        return f"{_cache.digest([self._file.content, settings])}.variants"

    def _recall(self) -> list[Variant]:
        """Those that have served a run, here or in another process, with the newest last."""
        recorded: list[Variant] = []
        with suppress(OSError, ValueError, TypeError):
            recorded = [Variant(**fields) for fields in _cache.read_record(self._record_name)]
        return [*(each for each in self._known if each not in recorded), *recorded]

    def _remember(self, variant: Variant) -> None:
        if variant in self._known:
            return
        known = self._recall()
        if variant not in known:
            known = [*known, variant][-_MOST_REMEMBERED:]
            with suppress(OSError):  # A cache may be read-only.
                _cache.write_record(self._record_name, list(map(dataclasses.asdict, known)))
        self._known = known


def _without_constants(feed: Feed, variant: Variant) -> Feed:
    return {k: v for k, v in feed.items() if v is not None and k not in variant.constants}


def may_shape(value: Array) -> bool:
    return value.ndim <= 1 and value.size <= _MOST_SHAPING_ELEMENTS
