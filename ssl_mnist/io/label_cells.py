"""Interpret single cells of a label table: image names, booleans, lists and mojibake."""

import ast
import json
import re
from functools import lru_cache
from pathlib import PurePath

from ssl_mnist.io.image_files import get_image_suffixes
from ssl_mnist.io.labels import parse_integer

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_LIST_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d++(?:\.\d*+)?"""
_LIST = re.compile(  # JSON, Python, NumPy (no commas), or Label Studio's {"choices": [...]}
    rf'(?:\{{"choices":\s*)?\[((?:\s*+(?:{_LIST_ITEM})\s*+,?)*+)\s*\]\}}?'
)
_STRUCTURE = re.compile(r"""\{\s*["']|\[\s*[\[{"']""")
# Mac Roman's lowercase accented letters and Shift-JIS's lead bytes lie in 0x80–0x9F, where
# Windows-1252 has typographic symbols and a few rare letters. These are their regular uses.
_WINDOWS_1252_USAGE = re.compile(
    r"""[€…™•–—](?=[ -?]|$) | (?<=\w)–(?![aeo]) | [“„‘][\w ]+[”“’]
    | (?<=[cdjlmnstuCDJLMNOST])’ | ’(?=[st]\b)
    | [œŒ](?=[iuIU]) | \b[Šš](?=[a-z]) | (?<=[aeiou])[šž] | [šž](?=[aeiou]) | \bŽ(?=[aeiou])""",
    re.VERBOSE,
)
_MOJIBAKE = re.compile(
    "["
    + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore")
    + r"\x80-\x9f]"
    + r"|[ÂÃ][\xa0-\xbf]"  # UTF-8
    + r"|[\xa1-\xff]{4}|^[\xa1-\xff]{3}$"  # non-Latin scripts, such as Windows-1251 and GBK
)


def is_image_name(value: object) -> bool:
    """Return whether `value` ends with the extension of a supported image format."""
    return PurePath(str(value).strip()).suffix.lower() in get_image_suffixes()


def is_structured(cell: str) -> bool:
    """Return whether `cell` is a serialized list or object, and therefore not a class name."""
    return bool(_STRUCTURE.match(cell) or _LIST.fullmatch(cell))


@lru_cache(maxsize=64)
def parse_boolean(cell: str) -> bool | None:
    """Parse true/false, yes/no or 1/0 in any case and notation. Return None for other text."""
    if (number := parse_integer(cell)) in (0, 1):
        return bool(number)
    return _BOOLEANS.get(cell.casefold())


def parse_list(cell: str) -> list[str] | None:
    """Return the distinct items of a cell such as `["cat"]`, or None if it is not a list."""
    if not (match := _LIST.fullmatch(cell)):
        return None
    return list(dict.fromkeys(map(_parse_item, re.findall(_LIST_ITEM, match[1]))))


def is_mojibake(text: str) -> bool:
    """Return whether `text`, decoded as Windows-1252, was evidently written in another encoding.

    Statistical detectors are no alternative: on a few class names they misidentify a quarter or
    more of the valid Windows-1252 files (measured with charset-normalizer 3.5).
    """
    return bool(_MOJIBAKE.search(_WINDOWS_1252_USAGE.sub(" ", text)))


def _parse_item(item: str) -> str:
    try:
        return str(ast.literal_eval(item) if item.startswith("'") else json.loads(item))
    except SyntaxError, ValueError:  # an invalid escape, or a zero-padded number
        return item.strip("'\"")
