"""The `castnn` command of an installed wheel."""

import os
import sys

from ._compiler import program


def main() -> None:
    os.execv(program(), ["castnn", *sys.argv[1:]])


if __name__ == "__main__":
    main()
