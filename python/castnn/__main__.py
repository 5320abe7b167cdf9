"""The `castnn` command of an installed wheel."""

import os
import sys

from ._compiler import program


def main() -> None:
    compiler = program()
    os.environ.pop("CASTNN", None)  # It may name this very script.
    os.execv(compiler, ["castnn", *sys.argv[1:]])


if __name__ == "__main__":
    main()
