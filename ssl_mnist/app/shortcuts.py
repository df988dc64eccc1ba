"""The shortcut key of each class."""

import re
import string
import unicodedata
from collections.abc import Mapping, Sequence

DIGITS, LETTERS = "1234567890", string.ascii_lowercase


def assign_shortcuts(names: Sequence[str], previous: Mapping[str, str]) -> dict[str, str]:
    """Return the keys by class name. With more classes than keys, some classes have none.

    A class keeps its key in `previous`, unless another class is named by that character. A class
    that is no longer in `names` keeps its entry until the key is reassigned.

    >>> assign_shortcuts(["Residential", "River", "7"], {"River": "r"})
    {'7': '7', 'River': 'r', 'Residential': 'e'}
    """
    shortcuts = {name: name for name in names if re.fullmatch("[0-9a-zA-Z]", name)}
    for name in names:
        if name in previous and previous[name] not in shortcuts.values():
            shortcuts.setdefault(name, previous[name])
    used_keys = {key.lower() for key in shortcuts.values()}
    for list_keys in lambda name: _list_letters(name)[:1], _list_letters, _list_fallback_keys:
        for name in (name for name in names if name not in shortcuts):
            if key := next((key for key in list_keys(name) if key not in used_keys), None):
                shortcuts[name] = key
                used_keys.add(key)
    return {name: key for name, key in previous.items() if key not in used_keys} | shortcuts


def _list_letters(name: str) -> str:
    """Return the initials of the words in `name`, followed by all its letters."""
    initials = "".join(re.findall("(?<![a-zA-Z])[a-z]|[A-Z]", name))
    return re.sub("[^a-z]", "", unicodedata.normalize("NFD", initials + name).lower())


def _list_fallback_keys(name: str) -> str:
    """A numeric name gets no digit: class 12 must not take the key of a later class 1."""
    return LETTERS if name.isdecimal() else DIGITS + LETTERS
