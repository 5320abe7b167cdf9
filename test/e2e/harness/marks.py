"""Marks single cases of a parametrised test."""

import pytest


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)
