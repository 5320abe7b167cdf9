"""Calls a model that has sequences or optionals among its inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._composites import Composites
from ._library import Library
from ._sessions import Sessions
from ._signature import Buffers, Signature
from ._tensors import Outputs


class CompositeSignature(Signature):
    def __init__(self, library: Library, manifest: dict[str, Any], prefix: str) -> None:
        super().__init__(library, manifest, prefix)
        self._composites = Composites(manifest)
        self.inputs = self._composites.describe(self.ports.inputs, outputs=False)
        self.outputs = self._composites.describe(self.ports.outputs, outputs=True)

    def call(self, sessions: Sessions, inputs: Sequence[Any], named: dict[str, Any]) -> Outputs:
        infos = self.inputs
        out = None if any(info.name == "out" for info in infos) else named.pop("out", None)
        if len(inputs) > len(infos):
            raise TypeError(f"got {len(inputs)} inputs; the model has {len(infos)}")
        if self.streaming:
            others = self._composites.describe(self.streaming.inputs, outputs=False)
            infos = others if len(inputs) + len(named) <= len(others) else infos
        given = {info.name: value for info, value in zip(infos, inputs, strict=False)}
        if twice := given.keys() & named.keys():
            raise TypeError(f"input {min(twice)!r} is given twice")
        return self.run(sessions, given | named, out)

    def run(self, sessions: Sessions, feed: Mapping[str, Any], out: Buffers | None) -> Outputs:
        if out is not None and self.outputs != self.ports.outputs:
            raise TypeError("`out` cannot be used with outputs that are sequences or optionals")
        results = super().run(sessions, self._composites.spread(feed), out)
        gathered = self._composites.gather(results.names, results)
        outputs = Outputs(value for _, value in gathered)
        outputs.names = tuple(name for name, _ in gathered)
        return outputs


def signature_of(library: Library, manifest: dict[str, Any], prefix: str) -> Signature:
    kind = CompositeSignature if Composites.occur_in(manifest) else Signature
    return kind(library, manifest, prefix)
