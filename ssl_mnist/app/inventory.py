"""The images of a session, whose indices stay valid while files are added and removed."""

import hashlib
import os
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ssl_mnist.app.worker import Worker
from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.label_file import LabelFile

MIN_SCAN_INTERVAL = 2.0  # in seconds
MAX_SCAN_LOAD = 0.02  # the fraction of the time that is spent listing a large directory


@dataclass(frozen=True, eq=False)
class Inventory:
    """Every image that the session has seen. `missing` holds the indices of those with no file."""

    collection: ImageCollection
    missing: frozenset[int] = frozenset()

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the images that are not missing."""
        return frozenset(self.collection.names[index] for index in self.random_order)

    @cached_property
    def random_order(self) -> list[int]:
        """The indices in the order in which images are sampled for embedding and labeling."""
        return self._shuffle_indices(b"labels")

    @cached_property
    def audit_order(self) -> list[int]:
        """The indices in an independent random order, of which the audit is a prefix."""
        return self._shuffle_indices(b"audit")

    def with_listing(self, listing: ImageCollection) -> Inventory:
        """Return the inventory of a newer listing of the directory. New images are appended."""
        positions = {name: position for position, name in enumerate(listing.names)}
        old = self.collection
        matches = [positions.pop(name, None) for name in old.names]
        for index in (index for index, match in enumerate(matches) if match is None):
            found = listing.name_index.find_indices(old.names[index])  # as a label file would
            if len(found) == 1:  # the file was moved
                matches[index] = positions.pop(listing.names[found[0]], None)
        matches += positions.values()
        rows = [
            (old.names[index], "", old.get_item(index))
            if match is None
            else (listing.names[match], listing.labels[match], listing.get_item(match))
            for index, match in enumerate(matches)
        ]
        names, labels, paths = map(list, zip(*rows, strict=True))
        missing = frozenset(index for index, match in enumerate(matches) if match is None)
        return Inventory(replace(old, names=names, labels=labels, pixels=paths), missing)

    def with_deleted_images(self, source: Path, label_files: Iterable[LabelFile]) -> Inventory:
        """Append a missing image for each labeled row whose file is not in the directory `source`.

        If no row matches an image, the labels are those of other images, and nothing is appended.
        """
        old = self.collection
        files = {row.file for file in label_files for row in file.list_entries() if row.label}
        deleted = sorted(name for name in files if name and not old.name_index.find_indices(name))
        if len(deleted) in (0, len(files)):
            return self
        collection = replace(
            old,
            names=[*old.names, *deleted],
            labels=[*old.labels, *[""] * len(deleted)],
            pixels=[*map(old.get_item, range(len(old))), *(str(source / x) for x in deleted)],
        )
        return Inventory(collection, self.missing | set(range(len(old), len(collection))))

    def count_audit_backlog(self, labels: Sequence[str], audit_labels: Sequence[str]) -> int:
        """Count the unlabeled images that precede an audited one in `audit_order`.

        Such images were added or skipped, and the audit is not uniform until they are labeled.
        An audit that extends past the middle of the order is taken to be sampled elsewhere.
        """
        order = self.audit_order
        end = max((rank for rank, index in enumerate(order) if audit_labels[index]), default=0)
        prefix = order[:end] if 2 * end < len(order) else []
        return sum(not (labels[index] or audit_labels[index]) for index in prefix)

    def _shuffle_indices(self, salt: bytes) -> list[int]:
        """Sort by a hash of the name, so that added images do not reorder the others."""
        keys = [hashlib.sha256(salt + os.fsencode(x)).digest() for x in self.collection.names]
        return sorted(set(range(len(keys))) - self.missing, key=keys.__getitem__)


class DirectoryWatcher(Worker):
    """Lists a directory periodically. `listing` is replaced only when its content changes."""

    def __init__(self, directory: Path, listing: ImageCollection) -> None:
        super().__init__()
        self.directory, self.listing = directory, listing
        self._interval, self._lock = MIN_SCAN_INTERVAL, threading.Lock()
        self.request_update()

    def update(self) -> None:
        while self.directory.is_dir() and not self._is_closed.wait(self._interval):
            self.scan_directory()

    def scan_directory(self) -> None:
        """List the directory now. If it is empty or unreadable, the last listing remains."""
        with self._lock, suppress(UserError, OSError):
            start = time.thread_time()
            listing = open_collection(self.directory) if self.directory.is_dir() else self.listing
            if (listing.names, listing.labels) != (self.listing.names, self.listing.labels):
                self.listing = listing
            self._interval = max(MIN_SCAN_INTERVAL, (time.thread_time() - start) / MAX_SCAN_LOAD)
