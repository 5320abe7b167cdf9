"""A model as it was when it was opened, though it is compiled later."""

import os
import re
from pathlib import Path
from typing import Any

from ._compiler import CompileError, compile
from ._declarations import Declarations
from ._model import Model

_SCRATCH_FILE = re.compile(r"error: .*?/model\.onnx: ")


class ModelFile:
    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self.path = None if isinstance(source, bytes) else Path(source).absolute()
        self.content = source if isinstance(source, bytes) else Path(source).read_bytes()
        self._stamps: list[tuple[int, int]] = []
        if self.path and self.path.suffix.lower() in (".onnxtxt", ".onnxtext"):
            raise CompileError(f"{self.path} is in ONNX's text syntax; save it as a .onnx file")
        try:
            self.declared = Declarations(self.content)
        except (ValueError, RecursionError) as error:
            self.compile()  # Its refusal says what the file is.
            raise CompileError(f"{self.path or 'the model'} is damaged: {error}") from None
        if self.declared.side_files and not self.path:
            raise CompileError("the model has external data; give its path in place of its bytes")
        self._stamps = self._stamp()

    def compile(self, **arguments: Any) -> Model:
        """External data may be too large to keep, so it is only watched."""
        if self.path and self._stamps:
            if self._stamp() != self._stamps:
                raise CompileError(f"{self.path} or its data has changed since it was opened")
            return compile(self.path, **arguments)
        try:
            return compile(self.content, **arguments)
        except CompileError as error:
            name = f"error: {self.path}: " if self.path else "error: "
            raise CompileError(_SCRATCH_FILE.sub(lambda _: name, str(error))) from None

    def _stamp(self) -> list[tuple[int, int]]:
        if not self.path or not self.declared.side_files:
            return []
        files = [self.path, *(self.path.parent / name for name in self.declared.side_files)]
        return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]
