"""The on-disk cache of a pretrained encoder's raw features."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 2 << 30  # about 85,000 images in both default encoders
_SCHEMA = "create table if not exists vectors (key blob unique, value blob)"


def get_cache_directory() -> Path:
    """Return `SSL_MNIST_CACHE`, or else the user's cache directory."""
    root = os.environ.get("SSL_MNIST_CACHE") or platformdirs.user_cache_dir("ssl-mnist")
    return Path(root).expanduser()


def get_cache_path() -> Path:
    """Return the database's path."""
    return get_cache_directory() / "vectors.sqlite"


def fetch_values(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """Return the values that are cached and match their checksums."""
    values: dict[bytes, bytes] = {}

    def select_rows(database: sqlite3.Connection) -> None:
        placeholders = ",".join("?" * len(keys))
        rows = database.execute(f"select * from vectors where key in ({placeholders})", keys)
        values.update((key, x[4:]) for key, x in rows if x[:4] == _compute_checksum(x[4:]))

    _run_transaction(select_rows)
    return values


def store_values(values: Mapping[bytes, bytes]) -> None:
    """Cache the values, and evict the oldest beyond `MAX_BYTES`."""

    def insert_rows(database: sqlite3.Connection) -> None:
        # A row's id is the number of bytes written up to its end, since rows differ in size.
        end = "(select coalesce(max(rowid), 0) from vectors)"
        database.executemany(
            f"insert or replace into vectors (rowid, key, value) values ({end} + ?, ?, ?)",
            [(len(x) + 4, key, _compute_checksum(x) + x) for key, x in values.items()],
        )
        database.execute(f"delete from vectors where rowid <= {end} - ?", [MAX_BYTES])

    if values:
        _run_transaction(insert_rows)


def _run_transaction(action: Callable[[sqlite3.Connection], None]) -> None:
    """Run `action`, ignoring failures: the cache is only an optimization."""
    path = get_cache_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("pragma synchronous = off")  # the checksums catch a torn write
            database.execute(_SCHEMA)
            action(database)
    except sqlite3.OperationalError, OSError:
        pass
    except sqlite3.DatabaseError:  # the file is corrupt
        with suppress(OSError):
            path.unlink()


def _compute_checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)
