"""Checks that a log is whole before PyDarshan, which crashes or falls silent on one that is not, sees it."""

import bz2
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from motifdeck_deck import Error

_MAGIC = 6567223
_BYTE_ORDERS = {_MAGIC.to_bytes(8, "little"): "<", _MAGIC.to_bytes(8, "big"): ">"}
# For each format: where the (offset, length) pairs of the name table and the modules begin, and how many there are.
_MAPS = {"3.00": (24, 17), "3.10": (24, 17), "3.20": (24, 17), "3.21": (24, 17), "3.41": (32, 65)}
_ZLIB, _BZIP2 = 0, 1
_READ_BYTES = 1 << 14


def is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16)[8:] in _BYTE_ORDERS or path.suffix.lower() == ".darshan"


def logs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == ".darshan" and path.name[0] != ".")


def damaged(path: Path, why: str) -> Error:
    return Error(f"{path}: this Darshan log is damaged ({why}); copy it again from where it was written")


@dataclass(frozen=True)
class Header:
    version: str
    data: bytes
    order: str
    """The byte order, as `struct` writes it."""
    compression: int
    parts: dict[int, tuple[int, int]]
    """The offset and length of each part in the file's order, by where the header says so. The job's is not said: 0."""

    @property
    def is_bzip2(self) -> bool:
        return self.compression == _BZIP2


def check(path: Path) -> Header:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(2048)
        if head.startswith((b"\x1f\x8b", b"BZh", b"2.0")):
            raise Error(f"{path}: Darshan 2 logs cannot be read; if this is a later log in an archive, unpack it first")
        if head[8:16] not in _BYTE_ORDERS:
            raise damaged(path, "it is cut short" if size < 16 else "it does not begin as a log does")
        order, version = _BYTE_ORDERS[head[8:16]], head[:8].partition(b"\0")[0].decode("ascii", "replace")
        if version not in _MAPS:
            raise Error(f"{path}: Darshan format {version!r} is unknown; formats {', '.join(_MAPS)} can be read")
        start, count = _MAPS[version]
        # Each module's version follows the pairs.
        header_bytes = start + 16 * count + 4 * (count - 1)
        if size < header_bytes:
            raise damaged(path, "it is cut short")
        pairs = list(struct.iter_unpack(f"{order}QQ", head[start : start + 16 * count]))
        end = max(offset + length for offset, length in pairs)
        if end != size:
            raise damaged(path, f"it has {size} bytes, and its header says {end}")
        (compression,) = struct.unpack_from(f"{order}i", head, 16)
        places = sorted((pair, start + 16 * k) for k, pair in enumerate(pairs) if pair[1] > 0)
        parts = {0: (header_bytes, pairs[0][0] - header_bytes)} | {place: pair for pair, place in places}
        file.seek(header_bytes)
        for offset, length in parts.values():
            if offset != file.tell() or length <= 0:
                raise damaged(path, "its header does not match its parts")
            try:
                deque(_unpacked(file, length, compression) if compression in (_ZLIB, _BZIP2) else (), maxlen=0)
            except (zlib.error, OSError, EOFError):
                raise damaged(path, f"the part at byte {offset} fails its checksum") from None
            file.seek(offset + length)
    return Header(version, head[:header_bytes], order, compression, parts)


def write_with_zlib(path: Path, header: Header, out: IO[bytes]) -> None:
    """Copies a bzip2 log. Darshan's library reads bzip2 only if it was built to, and PyDarshan's own is not."""
    head = bytearray(header.data)
    struct.pack_into(f"{header.order}i", head, 16, _ZLIB)
    out.seek(len(head))
    with path.open("rb") as file:
        for place, (offset, length) in header.parts.items():
            file.seek(offset)
            start, packer = out.tell(), zlib.compressobj(1)
            out.writelines(map(packer.compress, _unpacked(file, length, _BZIP2)))
            out.write(packer.flush())
            if place:
                struct.pack_into(f"{header.order}QQ", head, place, start, out.tell() - start)
            else:
                # The name table's offset marks the end of the job's part, even if the table is empty.
                struct.pack_into(f"{header.order}Q", head, _MAPS[header.version][0], out.tell())
    out.seek(0)
    out.write(head)
    out.flush()


def _unpacked(file: BinaryIO, length: int, compression: int) -> Iterator[bytes]:
    """A part is one compressed stream for each rank that wrote to it."""
    stream = None
    for done in range(0, length, _READ_BYTES):
        data = file.read(min(_READ_BYTES, length - done))
        while data:
            stream = stream or (zlib.decompressobj() if compression == _ZLIB else bz2.BZ2Decompressor())
            yield stream.decompress(data)
            data = stream.unused_data
            stream = None if stream.eof else stream
    if stream is not None:
        raise EOFError
