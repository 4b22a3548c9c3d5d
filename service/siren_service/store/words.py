"""A title as the words that search compares: no case, accents or punctuation."""

import re
import unicodedata

# Letters that Unicode does not take apart, and apostrophes, which join: "Schindler's" is one word.
_PLAIN = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "þ": "th", "æ": "ae"}
_PLAIN |= {"œ": "oe", "'": "", "’": "", "ʼ": ""}
# Scripts that put no space between words. Each of their letters counts as a word.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*]")


class _Folding(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        decomposed = unicodedata.normalize("NFKD", chr(code)).casefold()
        self[code] = folded = "".join(map(_fold, decomposed))
        return folded


def _fold(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if unicodedata.combining(character) or category == "Cf" or name.startswith("VARIATION"):
        return ""
    if category == "So" or name.startswith(_UNSPACED):  # "So" holds emoji
        return f" {character} "
    return character if category[0] in "LMN" else " "


_FOLDING = _Folding()


def words_of(text: str) -> list[str]:
    return text.translate(_FOLDING).split()


def name_and_asides(title: str) -> tuple[list[str], list[str]]:
    """The words outside brackets, and those inside, such as the year in "Up (2009)"."""
    name, asides = (
        words_of(_BRACKETED.sub(" ", title)),
        words_of(" ".join(_BRACKETED.findall(title))),
    )
    return (name, asides) if name else (asides, [])


def is_unspaced(word: str) -> bool:
    """Whether it is a letter that always stands alone, and so is never part of a longer word."""
    return word.translate(_FOLDING) != word
