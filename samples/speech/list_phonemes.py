"""Prints the id and the text of each phoneme in a Piper voice's configuration, one on each line."""

import json
import sys
from pathlib import Path

for phoneme, ids in json.loads(Path(sys.argv[1]).read_bytes())["phoneme_id_map"].items():
    sys.stdout.buffer.write(f"{ids[0]} {phoneme}\n".encode())
