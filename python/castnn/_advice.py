"""Rewrites the options in a message of castnn's as the arguments of `castnn.compile`."""

import json
import re
import shlex
from collections.abc import Sequence

from ._sizes import SizeTexts, shape_source, size_source

_ARGUMENTS = {
    "--shape": "shapes",
    "--dim": "dims",
    "--bound": "bound",
    "--const": "constants",
    "--output": "outputs",
    "--state": "states",
    "--kv-cache": "kv_cache",
    "--last-token": "last_token",
    "--target": "target",
    "--precision": "precision",
}
_USAGE_HINT = "\n'castnn compile --help' explains the usage."

_SIZE = r"(?:\d+|[A-Z]+)(?:\.\.(?:\d+|[A-Z]+)(?:/\d+)?)?"
_SIZES = rf"{_SIZE}(?:[x,]{_SIZE})*"
_QUOTED = r"'[^']*'(?:\\''[^']*')*"
_WORD = rf"(?:{_QUOTED}|\S+)"
_SIZED = "(--shape|--dim|--bound|--const)"
# NAME=SIZES, which some messages quote for a shell, as a whole or up to the sizes.
_PAIR = rf"{_SIZED} ({_QUOTED}(?:=?{_SIZES})?|(?:(?! --|; ).)+?={_SIZES})(?![\w=])"
# What follows another option is its value only if it cannot be the sentence's next word.
_VALUE = r"[^\s=]+=[^\s,;:]+|(?:\d+|[A-Z]+|generic|minimal|none|source)\b"
_MENTION = re.compile(
    rf"(?<![^\s(])(?:(?P<pairs>{_PAIR}(?: {_PAIR})*)"
    rf"|(?<=use )(?P<outputs>--output {_WORD}(?: --output {_WORD})*)"
    rf"|(?P<option>--[a-z][a-z-]*)(?![\w=-])(?: (?P<value>{_VALUE}))?)"
)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _keyword_argument(option: str, entries: dict[str, list[str]]) -> str:
    def source(texts: list[str]) -> str:
        listed = ", ".join(map(shape_source if option == "--shape" else size_source, texts))
        return listed if len(texts) == 1 else f"[{listed}]"

    items = ", ".join(f"{_literal(name)}: {source(texts)}" for name, texts in entries.items())
    return f"{_ARGUMENTS[option]}={{{items}}}"


def _rewrite_pairs(pairs: str, given: SizeTexts) -> str:
    """A keyword can be passed only once, so the sizes that the call had are repeated."""
    advised: SizeTexts = {}
    for option, word in re.findall(_PAIR, pairs):
        pair = shlex.split(word)[0] if word.startswith("'") else word
        name, _, sizes = pair.rpartition("=")
        advised.setdefault(option, dict(given.get(option, {})))[name] = sizes.split(",")
    return ", ".join(_keyword_argument(option, entries) for option, entries in advised.items())


def _rewrite_option(option: str, value: str | None) -> str:
    if option == "--emit":  # It is always part of a command.
        return f"{option} {value}" if value else option
    if not (argument := _ARGUMENTS.get(option)):
        return f"options={_literal([option, value])}" if value else f"{option} in `options`"
    if not value:
        return f"`{argument}`"
    if option in ("--bound", "--kv-cache"):
        return f"{argument}={value}"
    if option == "--state":
        before, _, after = value.strip("'").rpartition("=")
        return f"{argument}={_literal({before: after})}"
    return f"{argument}={_literal([value] if option == '--output' else value)}"


def in_python(message: str, given: SizeTexts | None = None, options: Sequence[str] = ()) -> str:
    """`given` and `options` are the call's. An option that it spelt out keeps that name."""
    spelt_out = {option.partition("=")[0] for option in options}

    def rewrite(mention: re.Match[str]) -> str:
        if mention["pairs"]:
            return _rewrite_pairs(mention["pairs"], given or {})
        if mention["outputs"]:
            return f"outputs={_literal(shlex.split(mention['outputs'])[1::2])}"
        if mention["option"] in spelt_out:
            return mention[0]
        return _rewrite_option(mention["option"], mention["value"])

    return _MENTION.sub(rewrite, message.removesuffix(_USAGE_HINT))


def asks_for_constant(message: str, name: str) -> bool:
    """Whether a rewritten message advises fixing that input's value."""
    return f"{_literal(name)}: VALUE" in message
