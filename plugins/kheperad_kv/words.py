"""Reads the words of one line, and words what is wrong with it."""

import re
from collections.abc import Collection
from typing import NamedTuple

LARGEST_NUMBER = 1e100
MOST_SHOWN = 100
"""Characters of a line, in a message."""

_NUMBER = r"[+\-\u2212\u2013]?(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_WORD = re.compile(rf"[0-9]{{1,9}}\s{{0,9}},\s{{0,9}}[0-9]{{1,9}}(?![0-9.eE])|{_NUMBER}|[A-Za-z]+|\S")
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_PLAIN = str.maketrans({",": ".", "\u2212": "-", "\u2013": "-"})  # word processors change the minus sign

Place = tuple[int, int]
"""A layer, and a node in it."""


class Problem(NamedTuple):
    line: int
    column: int
    text: str
    cause: str

    def show(self, file: str) -> str:
        skipped = max(0, self.column - MOST_SHOWN + 20)
        shown = "".join(c if c.isprintable() else " " for c in self.text[skipped : skipped + MOST_SHOWN])
        return f"{file}:{self.line}:{self.column}: {self.cause}\n    {shown}\n    {' ' * (self.column - 1 - skipped)}^"


class Mistake(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Words:
    def __init__(self, line: int, text: str) -> None:
        self.line, self.text = line, text
        self._words: list[str] = _WORD.findall(text)
        self._taken = 0

    def problem(self, cause: str, word: int | None = None) -> Problem:
        """At the word last taken, unless told another."""
        word = self._taken - 1 if word is None else word
        starts = [match.start() for _, match in zip(range(word + 1), _WORD.finditer(self.text), strict=False)]
        column = starts[word] + 1 if word < len(starts) else len(self.text.rstrip()) + 2
        return Problem(self.line, column, self.text, cause)

    def mistake(self, cause: str, word: int | None = None) -> Mistake:
        return Mistake(self.problem(cause, word))

    def peek(self) -> str:
        return self._words[self._taken] if self._taken < len(self._words) else ""

    def is_last(self) -> bool:
        """Whether the word that `peek` shows ends the line."""
        return self._taken == len(self._words) - 1

    def take(self, what: str) -> str:
        self._taken += 1
        if self._taken > len(self._words):
            raise self.mistake(f"{what} is missing.")
        return self._words[self._taken - 1]

    def code(self, what: str, known: Collection[str]) -> str:
        word = self.take(f"{what} ({', '.join(known)})")
        if word.upper() not in known:
            raise self.mistake(f"unknown {what} {word[:20]!r}. Known: {', '.join(known)}.")
        return word.upper()

    def whole(self, what: str, lowest: int, highest: int) -> int:
        word = self.take(what)
        value = float(word.translate(_PLAIN)) if _IS_NUMBER(word) else None
        if value is None or not lowest <= value <= highest or value % 1 or "," in word:
            raise self.mistake(
                f"{what} {word[:20]} is out of range: it must be a whole number from {lowest} to {highest}."
            )
        return int(value)

    def number(self, what: str) -> float:
        word = self.take(what)
        if word in ("+", "-") and self.peek().isalpha():
            word += self.take(what)
        if not _IS_NUMBER(word) or not abs(value := float(word.translate(_PLAIN))) <= LARGEST_NUMBER:
            raise self.mistake(f"{what} must be a finite number, not {word[:20]!r}.")
        return value

    def place(self, what: str) -> Place:
        layer, _, index = self.take(what).partition(",")
        try:
            return int(layer), int(index)
        except ValueError:
            raise self.mistake(f"{what} must be a layer and a node, such as 0,1.") from None

    def end(self) -> None:
        if self.peek():
            raise self.mistake(f"unexpected {self.take('')[:20]!r}. Comments go after the line with the *.")
