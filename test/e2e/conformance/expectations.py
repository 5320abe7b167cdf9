"""Reads expected_failures.toml."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass(frozen=True)
class Expectation:
    outcome: str
    reason: str = ""
    tests: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    says: str = ""

    def covers(self, case, target):
        named = any(fnmatchcase(case.name, pattern) for pattern in self.tests)
        return named and (not self.targets or target.name in self.targets)


_LIST = Path(__file__).with_name("expected_failures.toml")
EXPECTATIONS = [Expectation(**entry) for entry in tomllib.loads(_LIST.read_text())["failure"]]


def expectation_for(case, target):
    return next((e for e in EXPECTATIONS if e.covers(case, target)), Expectation("passes"))
