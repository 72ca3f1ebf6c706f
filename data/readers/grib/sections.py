"""Finds the fields of a GRIB file from its section headers (WMO Manual on Codes, FM 92), skipping their data.

This is some fifty times faster than opening each of a GFS file's 600 messages with ecCodes. It also separates the
fields of a message that packs several, which ecCodes does only under a process-wide switch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ....core.errors import KMCastError

Span = tuple[int, int]  # offset and length in the file
_END = b"7777"
_SEARCHED_BYTES = 4096  # padding and bulletin headers between messages are shorter


@dataclass(frozen=True, slots=True)
class Field:
    """Where one field is: a whole GRIB 1 message, or sections 1 and 3 to 7 of a GRIB 2 message."""

    edition: int
    discipline: int
    spans: tuple[Span, ...]

    @property
    def length(self) -> int:
        """Of its message. GRIB 2 adds an opening and a closing section."""
        return sum(length for _, length in self.spans) + (20 if self.edition == 2 else 0)

    def message(self, file: BinaryIO) -> bytes:
        """The field as a message of its own."""
        body = b"".join(read_span(file, span) for span in self.spans)
        if self.edition == 1:
            return body
        return b"GRIB\0\0" + bytes([self.discipline, 2]) + self.length.to_bytes(8) + body + _END


def read_span(file: BinaryIO, span: Span) -> bytes:
    file.seek(span[0])
    return file.read(span[1])


def damaged(path: Path, cause: str) -> KMCastError:
    return KMCastError(f"{path} is truncated or damaged: {cause}. Copy or download it again.")


def fields_of(file: BinaryIO, path: Path) -> Iterator[Field]:
    position = 0
    while window := read_span(file, (position, _SEARCHED_BYTES)):
        if (found := window.find(b"GRIB")) < 0:
            if window in (b"G", b"GR", b"GRI"):
                raise damaged(path, f"the message at byte {position:,} is incomplete")
            position += _SEARCHED_BYTES - 3
            continue
        position += found
        start = read_span(file, (position, 16)).ljust(16, b"\0")
        edition = start[7]
        length = int.from_bytes(start[4:7] if edition == 1 else start[8:])
        fits = 20 <= length <= path.stat().st_size - position
        if edition not in (1, 2) or not fits or read_span(file, (position + length - 4, 4)) != _END:
            raise damaged(path, f"the message at byte {position:,} is incomplete")
        if edition == 1:
            yield Field(1, 0, ((position, length),))
        else:
            yield from _packed_fields(file, path, start[6], position + 16, position + length - 4)
        position += length


def _packed_fields(file: BinaryIO, path: Path, discipline: int, position: int, end: int) -> Iterator[Field]:
    """Each data section ends a field, whose other sections are the latest of their kinds."""
    latest: dict[int, Span] = {}
    bitmap = None
    while position < end:
        start = read_span(file, (position, 6))
        length, number = int.from_bytes(start[:4]), start[4]
        if not 5 <= length <= end - position or (number == 7 and not {1, 3, 4, 5, 6} <= latest.keys()):
            raise damaged(path, f"the section at byte {position:,} is malformed")
        latest[number] = position, length
        if number == 6 and start[5] == 0:
            bitmap = latest[6]
        elif number == 6 and start[5] == 254 and bitmap:  # "as in the field before"
            latest[6] = bitmap
        elif number == 7:
            yield Field(2, discipline, tuple(latest[section] for section in (1, 3, 4, 5, 6, 7)))
        position += length
