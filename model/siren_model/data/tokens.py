"""From an item's text to TF-IDF features, in any language."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.text import ItemText

STEM = 5  # letters. A longer word also counts as its start, which most inflections share
DESCRIPTION_CHARACTERS = 1_000
DESCRIPTION_WEIGHT, TAG_WEIGHT = 0.4, 2.0  # a word of the title has 1
# Thai to Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_find_runs = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)").findall


class Tokens(NamedTuple):
    """Columns of [tokens], for a list of texts. A token comes once for each text."""

    owners: Ints  # ascending places in the list
    hashes: Ints
    weights: Floats


class _Letters(dict[int, str]):
    """For `str.translate`: drops accents, and turns all but letters and digits into spaces."""

    def __missing__(self, code: int) -> str:
        is_accent = 0x300 <= code < 0x370
        is_letter = unicodedata.category(chr(code))[0] in "LMN"
        self[code] = "" if is_accent else chr(code) if is_letter else " "
        return self[code]


_letters = _Letters()


def tokenise(texts: Sequence[ItemText]) -> Tokens:
    counts: list[int] = []
    hashes: list[int] = []
    weights: list[float] = []
    for title, description, tags in texts:
        found = dict.fromkeys(_words(description[:DESCRIPTION_CHARACTERS]), DESCRIPTION_WEIGHT)
        found |= dict.fromkeys(_words(title), 1.0)
        found |= dict.fromkeys(map(str.casefold, tags), TAG_WEIGHT)
        counts.append(len(found))
        hashes += [zlib.crc32(token.encode()) for token in found]
        weights += found.values()
    owners = np.repeat(np.arange(len(texts)), counts)
    return Tokens(owners, np.array(hashes, np.uint32), np.array(weights, np.float32))


def tf_idf(tokens: Tokens, vocabulary: Ints, idf: Floats) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and values of a matrix [texts, vocabulary] whose rows have length 1.

    `vocabulary` holds ascending hashes. Other tokens are left out.
    """
    columns = vocabulary.searchsorted(tokens.hashes).clip(max=len(vocabulary) - 1)
    known = vocabulary[columns] == tokens.hashes
    rows, columns = tokens.owners[known], columns[known]
    values = tokens.weights[known] * idf[columns]
    return rows, columns, (values / np.sqrt(np.bincount(rows, values**2))[rows]).astype(np.float32)


def _words(text: str) -> Iterator[str]:
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_letters)
    for unspaced, word in _find_runs(plain):
        if unspaced:
            yield from unspaced
            yield from map("".join, pairwise(unspaced))
        else:
            yield word
            if len(word) > STEM:
                yield word[:STEM]
