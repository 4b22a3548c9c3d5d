"""Parses a filter, such as `price < 20 and "DE" in regions`. Nothing in it is ever run.

Python's `ast` supplies the grammar. It sees the text with every name, string and number blanked
out, because those follow JSON's rules here, and an attribute may be called `class` or `from`.
"""

import ast
import json
import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import NoReturn

from siren_model.ranking.attributes import Scalar
from siren_model.ranking.conditions import (
    And,
    Comparison,
    Condition,
    DaysAgo,
    FilterError,
    Not,
    Operator,
    Or,
)

MOST_CHARACTERS = 4_000
MOST_COMPARISONS = 50
MOST_DEPTH = 10  # of brackets, and of `and`, `or` and `not` within one another

_TOKENS = re.compile(
    r"""(?P<space>\s+)
      | (?P<string>"(?:[^"\\]|\\.)*")
      | (?P<number>-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<syntax>(?:and|or|not|in)\b|[<>=!]=|[<>()\[\],])
      | (?P<name>[^\W\d]\w*|`[^`]+`)
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ADVICE = {
    "'": "put text in double quotes",
    '"': "this text has no closing quote",
    "=": "use == to compare",
    "&": "use the word and",
    "|": "use the word or",
    "!": "use the word not",
}
_BOOLEANS = {"true": True, "false": False, "True": True, "False": False}
_OPERATORS: dict[type[ast.cmpop], Operator] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "in",
    ast.NotEq: "not in",
}
_MIRRORED: dict[Operator, Operator] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@lru_cache(256)
def parse(text: str) -> Condition:
    if len(text) > MOST_CHARACTERS:
        raise FilterError(f"a filter has at most {MOST_CHARACTERS} characters")
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._indent = len(text) - len(text.lstrip())
        # Both by the place of the first character, and the place after the last.
        self._names: dict[tuple[int, int], str] = {}
        self._literals: dict[tuple[int, int], Scalar] = {}
        self._brackets = self._comparisons = 0

    def parse(self) -> Condition:
        blanked = "".join(map(self._blank, _TOKENS.finditer(self._text))).strip()
        try:
            tree = ast.parse(blanked, mode="eval")
        except SyntaxError as error:
            if not error.offset or error.offset > len(blanked):
                raise FilterError("the filter ends too soon", len(self._text)) from None
            place = self._indent + error.offset - 1
            message = error.msg if "never closed" in error.msg else self._unexpected(place)
            raise FilterError(message, place) from None
        return self._condition(tree.body, 0)

    def _blank(self, token: re.Match[str]) -> str:
        """Notes what the token means, and gives ASCII of the same length to stand for it."""
        text, place = token[0], token.start()
        match token.lastgroup:
            case "space":
                return " " * len(text)
            case "syntax":
                self._brackets += (text in ("(", "[")) - (text in (")", "]"))
                if self._brackets > MOST_DEPTH:
                    raise FilterError(f"a filter has at most {MOST_DEPTH} levels", place)
                return text
            case "string":
                try:
                    self._literals[token.span()] = json.loads(text, strict=False)
                except json.JSONDecodeError as error:
                    raise FilterError("this is not a JSON escape", place + error.pos) from None
                return f'"{"_" * (len(text) - 2)}"'
            case "number":
                if not math.isfinite(number := float(text)):
                    raise FilterError("this number is too large", place)
                self._literals[token.span()] = number
            case "name" if text in _BOOLEANS:
                self._literals[token.span()] = _BOOLEANS[text]
            case "name":
                self._names[token.span()] = text.strip("`")
            case _:
                raise FilterError(_ADVICE.get(text) or self._unexpected(place), place)
        return "_" * len(text)

    def _condition(self, node: ast.expr, depth: int) -> Condition:
        if depth > MOST_DEPTH:
            self._fail(node, f"a filter has at most {MOST_DEPTH} levels")
        match node:
            case ast.BoolOp(op, values):
                parts = tuple(self._condition(value, depth + 1) for value in values)
                return And(parts) if isinstance(op, ast.And) else Or(parts)
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self._condition(operand, depth + 1))
            case ast.Compare(first, operators, others):
                links = zip(operators, pairwise([first, *others]), strict=True)
                parts = tuple(self._compare(left, op, right) for op, (left, right) in links)
                return And(parts) if len(parts) > 1 else parts[0]
        if self._span(node) not in self._names:
            self._fail(node, "expected a comparison, such as price < 20")
        return self._comparison(node, "in", True)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Comparison:
        if operator := _OPERATORS.get(type(op)):
            if self._span(left) in self._names:
                return self._comparison(left, operator, self._value(right))
            return self._comparison(right, _MIRRORED.get(operator, operator), self._value(left))
        is_in = isinstance(op, ast.In)
        if isinstance(right, ast.List | ast.Tuple):
            values = map(self._value, right.elts)
            return self._comparison(left, "in" if is_in else "not in", *values)
        if self._span(left) in self._names and self._span(right) not in self._names:
            self._fail(right, 'expected a list, such as ["Acme", "Zed"]')
        return self._comparison(right, "has" if is_in else "lacks", self._value(left))

    def _comparison(
        self, name: ast.expr, operator: Operator, *values: Scalar | DaysAgo
    ) -> Comparison:
        self._comparisons += 1
        if self._comparisons > MOST_COMPARISONS:
            self._fail(name, f"a filter has at most {MOST_COMPARISONS} comparisons")
        if (span := self._span(name)) not in self._names:
            self._fail(name, "expected the name of an attribute")
        return Comparison(self._names[span], operator, values, span[0])

    def _value(self, node: ast.expr) -> Scalar | DaysAgo:
        match node:
            case ast.Call(function, [argument]):
                days = self._literals.get(self._span(argument))
                if self._names.get(self._span(function)) == "days_ago" and type(days) is float:
                    return DaysAgo(days)
        if (span := self._span(node)) not in self._literals:
            self._fail(node, 'expected a number, "text" in quotes, true, false or days_ago(30)')
        return self._literals[span]

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return self._indent + node.col_offset, self._indent + (node.end_col_offset or 0)

    def _unexpected(self, place: int) -> str:
        rest = self._text[place : place + 20]
        if (word := rest.partition(" ")[0]) in ("AND", "OR", "NOT", "IN"):
            return f"write {word} in lower case"
        return f"cannot read {rest!r}"

    def _fail(self, node: ast.expr, message: str) -> NoReturn:
        raise FilterError(message, self._span(node)[0])
