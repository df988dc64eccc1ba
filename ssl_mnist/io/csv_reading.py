"""Text decoding and heading lookup, shared by label files and pixel tables."""

import re
from collections.abc import Sequence

BYTE_ORDER_MARK = "\ufeff"
MAX_HEADER_LINE = 30  # a title may precede the header
AMBIGUOUS_LABEL_HEADINGS = ("digit", "character", "letter", "y")  # also plausible class names
LABEL_HEADINGS = (  # normalized, in order of precedence
    *("label", "labels", "class", "classname", "classlabel", "labelname", "category", "choice"),
    *("target", "classid", "labelid", "categoryid", "groundtruth", "species"),
    *AMBIGUOUS_LABEL_HEADINGS,
)


def decode_text(content: bytes) -> tuple[str, str]:
    """Return the text, including any byte order mark, and an encoding that round-trips it."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    encoding = decoded.original_encoding or "utf-8"
    return content.decode(encoding), encoding


def normalize_heading(cell: str) -> str:
    """Drop case and separators, so that `File name`, `file_name` and `FileName` are equal."""
    return re.sub(r"[\W_]", "", cell.casefold())


def find_column(headings: Sequence[str], candidates: Sequence[str]) -> int | None:
    """Return the index in `headings` of the first of `candidates` that it contains, or None."""
    return next((headings.index(name) for name in candidates if name in headings), None)
