"""Resolve the image names in a label file, as other tools spell them, to image indices."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ssl_mnist.io.csv_writing import escape_invalid_bytes
from ssl_mnist.io.labels import parse_integer

_UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)")  # added by Label Studio


def format_list(values: Iterable[object], max_count: int = 5) -> str:
    """Join the first `max_count` values for a message, and count the remainder."""
    texts = [escape_invalid_bytes(str(value)) for value in values]
    remainder = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + remainder


class NameIndex:
    """An index of image names. Lookups are cached: the app repeats them after each key press.

    Args:
        names: The name of each image.
        get_path: Returns the path of the image at an index, or None for an array row.
    """

    def __init__(self, names: Sequence[str], get_path: Callable[[int], Path | None]) -> None:
        self._keys, self._get_path = [_normalize_path(name) for name in names], get_path
        self._index_by_key = {key: index for index, key in enumerate(self._keys)}
        self._tables: dict[tuple[int | None, bool], dict[str, list[int]]] = {}
        self._cache: dict[str, list[int]] = {}

    def find_indices(self, name: str) -> list[int]:
        """Return the indices of the images that match `name` best."""
        if name not in self._cache:
            matches = (
                self._match_key(key, ignore_case)
                for ignore_case in (False, True)
                for key in _generate_keys(name)
            )
            self._cache[name] = next(filter(None, matches), [])
        return self._cache[name]

    def _match_key(self, key: str, ignore_case: bool) -> list[int]:
        """Match `key` exactly, as the tail of an image name, or minus leading directories."""
        if not ignore_case and key in self._index_by_key:
            return [self._index_by_key[key]]
        components = (_normalize_extension(key) if ignore_case else key).split("/")
        if indices := self._get_table(len(components), ignore_case).get("/".join(components)):
            return indices
        for start in range(1, len(components)):
            candidates = self._get_table(None, ignore_case).get("/".join(components[start:]), [])
            if indices := [
                index
                for index in candidates
                if (path := self._get_path(index))
                and not _is_other_file(path, components[start - 1 : -1])
            ]:
                return indices
        return []

    def _get_table(self, component_count: int | None, ignore_case: bool) -> dict[str, list[int]]:
        """Index the image files by their last path components, with and without the extension.

        Args:
            component_count: The number of trailing components, or None for the whole name.
            ignore_case: Whether to lowercase the extensions.
        """
        if (component_count, ignore_case) not in self._tables:
            table = self._tables[component_count, ignore_case] = defaultdict(list)
            for index in self._file_indices:
                tail = "/".join(self._keys[index].split("/")[-(component_count or 0) :])
                tail = _normalize_extension(tail) if ignore_case else tail
                for spelling in {tail, posixpath.splitext(tail)[0]}:
                    table[spelling].append(index)
        return self._tables[component_count, ignore_case]

    @cached_property
    def _file_indices(self) -> list[int]:
        return [index for index in range(len(self._keys)) if self._get_path(index)]


def _normalize_extension(key: str) -> str:
    stem, extension = posixpath.splitext(key)
    return stem + extension.lower()


def _normalize_path(name: str) -> str:
    """Normalize Windows separators, macOS's decomposed Unicode and redundant components."""
    text = unicodedata.normalize("NFC", escape_invalid_bytes(name)).strip()
    return posixpath.normpath(text.replace("\\", "/"))


def _generate_keys(name: str) -> Iterator[str]:
    """Yield `name` read as a path, a row index, a URL and a Label Studio upload, in that order."""
    yield _normalize_path(name)
    if (number := parse_integer(name)) is not None:
        yield str(number)
    yield (url_path := _normalize_path(unquote(name).replace("?d=", "").partition("?")[0]))
    yield _UPLOAD_PREFIX.sub(r"\1", url_path)


def _is_other_file(path: Path, directories: list[str]) -> bool:
    """Return whether `directories` lead to a sibling's file, as `test/1.png` does from `train/`."""
    absolute = Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would follow symlinks)
    if len(directories) >= len(absolute.parents):
        return False
    other = absolute.parents[len(directories)].joinpath(*directories, absolute.name)
    return other != absolute and os.path.isfile(other) and not other.samefile(path)  # noqa: PTH113
