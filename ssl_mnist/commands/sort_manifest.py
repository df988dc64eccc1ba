"""The manifest of a sorted directory: the input that each copy came from, and where the copy is.

A location is a POSIX path relative to the sorted directory. Locations in the manifest are only
compared with those of a directory scan, so a damaged manifest cannot reach any other file.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename, dirname
from typing import Self

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError

MANIFEST_NAME = ".ssl-mnist-manifest.json"
FORMAT_VERSION = 1
EMPTY_DIGEST = hashlib.sha256().hexdigest()


@dataclass
class CopyRecord:
    """The copy of one input image."""

    file: str  # the input, as the `file` column of `predict` names it
    source: str | None  # absolute path of the input; None for an image of an array
    sha256: str  # of the copy as it was written
    sorted_location: str | None = None  # where `predict` last put it; None if that is unknown
    location: str | None = None  # where it was last seen; None before it is written
    pending_location: str | None = None  # target of a copy or move that may not have completed
    is_pinned: bool = False  # the user moved or edited it, or may have, so it is never moved

    @property
    def is_moved(self) -> bool:
        """Whether the user has moved the copy out of the directory that it was sorted into."""
        origin = self.sorted_location
        return origin is not None and dirname(origin) != dirname(self.location or "")


@dataclass
class Manifest:
    """The copies in a sorted directory, and the locations of all other files in it."""

    copies: list[CopyRecord] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)  # class names, by directory name

    @classmethod
    def read(cls, root: Path) -> Self:
        """Read the manifest of `root`, which is empty if there is no manifest file.

        Raises:
            UserError: The file is damaged or has another format version.
        """
        if not (path := root / MANIFEST_NAME).exists():
            return cls()
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] != FORMAT_VERSION:
                raise ValueError(f"format_version is not {FORMAT_VERSION}")
            copies = [CopyRecord(**item) for item in content["copies"]]
            return cls(copies, content["other_files"], content["classes"])
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(
                f"Cannot read the manifest {path}: {error}. Pass another --sort-into, or delete "
                f"the manifest, after which no file that is already in {root} is moved."
            ) from error

    def write(self, root: Path) -> None:
        """Replace the manifest file of `root` atomically."""
        copies = [vars(copy) for copy in self.copies if copy.location or copy.pending_location]
        content = {"format_version": FORMAT_VERSION, **vars(self), "copies": copies}
        write_atomically(root / MANIFEST_NAME, json.dumps(content).encode())

    def locate_copies(self, root: Path) -> dict[str, str]:
        """Update the records from the files in `root`.

        A copy that was moved or edited becomes pinned. The record of a deleted copy is dropped.

        Returns:
            The SHA-256 digest of each file that is not a recorded copy, by location.
        """
        files = _hash_files(root)
        missing = []
        for copy in self.copies:
            expected = [name for name in (copy.pending_location, copy.location) if name]
            if location := next((name for name in expected if files.get(name) == copy.sha256), ""):
                del files[location]
                copy.location = location
                copy.sorted_location = copy.sorted_location if copy.is_pinned else location
            else:
                missing.append(copy)

        # From the strongest evidence to the weakest: moved, edited, then both moved and edited.
        missing = _match_copies(missing, files, files, files.__getitem__, lambda copy: copy.sha256)
        # An empty file is not an edit, but a copy that a power failure truncated.
        candidates = [location for location, digest in files.items() if digest != EMPTY_DIGEST]
        missing = _match_copies(missing, files, candidates, str, lambda copy: copy.location)
        missing = _match_copies(missing, files, candidates, str, lambda copy: copy.pending_location)
        new_files = sorted(set(candidates) - set(self.other_files))
        missing = _match_copies(
            missing, files, new_files, basename, lambda copy: basename(copy.location or "")
        )
        for copy in missing:
            copy.location = None
        for copy in self.copies:
            copy.pending_location = None
        self.copies = [copy for copy in self.copies if copy.location]
        return files


def _match_copies(
    copies: Iterable[CopyRecord],
    files: dict[str, str],
    candidates: Iterable[str],
    get_file_key: Callable[[str], Hashable],
    get_copy_key: Callable[[CopyRecord], Hashable],
) -> list[CopyRecord]:
    """Pin each copy to a candidate location with an equal key, which is removed from `files`.

    Returns:
        The copies without a match.
    """
    locations_by_key = defaultdict(list)
    for location in candidates:
        if location in files:
            locations_by_key[get_file_key(location)].append(location)
    unmatched = []
    for copy in copies:
        if locations := locations_by_key[get_copy_key(copy)]:
            copy.sorted_location = copy.sorted_location or copy.pending_location or copy.location
            copy.location, copy.is_pinned = locations.pop(), True
            del files[copy.location]
        else:
            unmatched.append(copy)
    return unmatched


def _hash_files(root: Path) -> dict[str, str]:
    """Hash the files under `root`, except hidden ones. Links and unreadable files map to ""."""
    digests = {}
    for directory, subdirectories, names in root.walk():
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        prefix = "".join(f"{part}/" for part in directory.relative_to(root).parts)
        for name in sorted(name for name in names if not name.startswith(".")):
            digests[prefix + name], path = "", directory / name
            if path.is_file(follow_symlinks=False):
                with suppress(OSError), path.open("rb") as file:
                    digests[prefix + name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
