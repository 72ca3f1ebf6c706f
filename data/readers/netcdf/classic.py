"""The size that a NetCDF-3 file must have. The library reads zeros past the end of a truncated one."""

import math
from pathlib import Path

_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))


def _padded(size: int) -> int:
    return size + -size % 4


def expected_size(path: Path) -> int:
    """Where the last value ends, by the header (the NetCDF classic, 64-bit offset and CDF-5 specifications)."""
    with path.open("rb") as file:
        version = file.read(4)[3]
        count_bytes = 8 if version == 5 else 4

        def number(size: int = count_bytes) -> int:
            if len(octets := file.read(size)) < size:
                raise OSError("its header is incomplete")
            return int.from_bytes(octets, signed=True)

        def skip(item_bytes: int = 1) -> None:
            file.seek(_padded(number() * item_bytes), 1)

        def entries() -> range:
            number(4)  # the list's tag
            return range(number())

        def skip_attributes() -> None:
            for _ in entries():
                skip()
                skip(_TYPE_BYTES[number(4)])

        records, lengths = number(), []
        for _ in entries():
            skip()
            lengths.append(number())
        skip_attributes()
        fixed, by_record = [], []
        for _ in entries():
            skip()
            shape = [lengths[number()] for _ in range(number())]
            skip_attributes()
            size = _TYPE_BYTES[number(4)] * math.prod(length or 1 for length in shape)
            number()  # the stored size, which overflows for large variables
            begin = number(4 if version == 1 else 8)
            if shape[:1] == [0]:
                by_record.append((begin, size))
            else:
                fixed.append(begin + size)
    stride = sum(size if len(by_record) == 1 else _padded(size) for _, size in by_record)
    return max([0, *fixed, *(begin + (records - 1) * stride + size for begin, size in by_record if records > 0)])
