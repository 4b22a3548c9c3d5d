"""Puts values into a filter as values, whatever characters they hold."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from string.templatelib import Template
from uuid import UUID

# Filter text in which every quote is closed.
_CLOSED = re.compile(r'(?:[^"`]|"(?:[^"\\]|\\.)*"|`[^`]*`)*', re.DOTALL)


def literal(value: object) -> str:
    """The value as a filter spells it: `f"brand == {literal(typed)}"`."""
    match value:
        case str() | bool():
            return json.dumps(value, ensure_ascii=False)
        case date():
            return literal(value.isoformat())
        case UUID():
            return literal(str(value))
        case Integral():
            return str(int(value))
        case Real() | Decimal():
            if not math.isfinite(value):
                raise ValueError(f"a filter cannot hold {value}")
            return repr(float(value))
        case Iterable() if not isinstance(value, Mapping | bytes):
            return f"[{', '.join(map(literal, value))}]"
    raise TypeError(f"a filter cannot hold {value!r}")


def render(template: Template) -> str:
    """The text of `t"brand == {typed}"`. A template within it becomes a part in brackets."""
    parts = []
    for part in template:
        if isinstance(part, str):
            if not _CLOSED.fullmatch(part):
                raise ValueError("put no quotes around {...} in a filter: text gets its own")
            parts.append(part)
        elif part.conversion or part.format_spec:
            raise ValueError(f"format {part.expression} before it goes into a filter")
        elif isinstance(part.value, Template):
            parts.append(f"({render(part.value)})")
        else:
            parts.append(literal(part.value))
    return "".join(parts)
