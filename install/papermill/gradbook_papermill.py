"""Lets `papermill -p` write Go.

papermill imports this module through its entry point, and `gradbook install` puts both in place.
Each parameter becomes an assignment of a literal, so Go checks it against the variable's own type.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any

from papermill.engines import NBClientEngine
from papermill.exceptions import PapermillException
from papermill.models import Parameter
from papermill.translators import Translator, papermill_translators

DECLARATION = re.compile(
    r"""\s*(?:var\s+)?
    (?P<names>\w+(?:\s*,\s*\w+)*)
    (?:\s+(?P<type>[\w.*\[\]]+))?
    (?:\s*:?=\s*(?P<value>(?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`])+?))?
    \s*(?://\s*(?P<help>.*))?""",
    re.VERBOSE,
)
COMPOSITE_TYPE = re.compile(r"(\[\d*\]|map\[)[\w.\[\]]+(?=\{)")
SCALAR_TYPES = {bool: "bool", int: "int", float: "float64", str: "string"}


def quote(text: str) -> str:
    """Returns a Go string literal."""

    def escape(char: str) -> str:
        if char in '"\\':
            return "\\" + char
        if char.isprintable():
            return char
        if 0xDC80 <= ord(char) <= 0xDCFF:  # how Python holds a byte of a command line that is not UTF-8
            return f"\\x{ord(char) - 0xDC00:02x}"
        return f"\\U{ord(char):08x}"

    return '"' + "".join(map(escape, text)) + '"'


def common_type(values: Iterable[object]) -> str:
    types = set(map(type_of, values))
    if types == {"int", "float64"}:
        return "float64"
    return types.pop() if len(types) == 1 else "any"


def type_of(value: object) -> str:
    if isinstance(value, list):
        return f"[]{common_type(value)}"
    if isinstance(value, dict):
        return f"map[{common_type(value)}]{common_type(value.values())}"
    return "any" if value is None else SCALAR_TYPES.get(type(value), "string")


def literal(value: object, go_type: str = "") -> str:
    """Returns a Go literal, of the given type where the value's own form does not settle it."""
    if go_type in ("any", "None"):
        go_type = ""
    if isinstance(value, (list, dict)):
        go_type = go_type or type_of(value)
        element = go_type.partition("]")[2]
        if isinstance(value, list):
            items = [literal(item, element) for item in value]
        else:
            items = [f"{literal(key)}: {literal(item, element)}" for key, item in value.items()]
        return f"{go_type}{{{', '.join(items)}}}"
    if value is None:
        return "nil"
    if isinstance(value, bool) or go_type == "bool" and value in ("true", "false"):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        special = "math.NaN()" if math.isnan(value) else f"math.Inf({1 if value > 0 else -1})"
        return f"float32({special})" if go_type == "float32" else special
    if isinstance(value, (int, float)):
        return repr(value)
    return quote(str(value))


class GoTranslator(Translator):  # type: ignore[misc]
    # papermill inspects the parameters cell just before it asks for code, and passes nothing between the two.
    declared: dict[str, str] = {}

    @classmethod
    def inspect(cls, parameters_cell: Any) -> list[Parameter]:
        parameters = []
        for line in parameters_cell["source"].splitlines():
            match = DECLARATION.fullmatch(line)
            if not match or not (match["type"] or match["value"]) or match["names"] == "import":
                continue
            names, value = re.split(r"\s*,\s*", match["names"]), match["value"] or ""
            go_type = match["type"] or "None"
            if not match["type"] and len(names) == 1:
                if composite := COMPOSITE_TYPE.match(value):
                    go_type = composite[0]
                elif value in ("true", "false"):
                    go_type = "bool"
            parameters += [Parameter(name, go_type, value, match["help"] or "") for name in names]
        cls.declared = {p.name: p.inferred_type_name for p in parameters}
        return parameters

    @classmethod
    def codify(cls, parameters: dict[str, object], comment: str = "Parameters") -> str:
        declared, cls.declared = cls.declared, {}
        lines = [f"// {comment}"]
        for name, value in parameters.items():
            if not name.isidentifier():
                raise PapermillException(f"the parameter {name!r} is not a Go name")
            lines.append(f"{name} = {literal(value, declared.get(name, ''))}")
        return "\n".join(lines) + "\n"


class GradbookEngine(NBClientEngine):  # type: ignore[misc]
    """papermill's own engine under another name, for the entry point to load."""


papermill_translators.register("go", GoTranslator)
