"""The records of an Avro file as they are stored: a date stays an int, and a decimal stays bytes."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from stratoflow.errors import InputError, StratoflowError

_MAGIC = b"Obj\x01"
_MARKER_SIZE = 16
_CHECKSUM_SIZE = 4


def _from_snappy(data: bytes) -> bytes:
    digits = len(list(takewhile(lambda byte: byte >= 0x80, data))) + 1
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[:digits]))
    content: bytes = pa.decompress(data[:-_CHECKSUM_SIZE], size, "snappy", asbytes=True)
    if zlib.crc32(content).to_bytes(_CHECKSUM_SIZE) != data[-_CHECKSUM_SIZE:]:
        raise ValueError("a checksum is wrong")
    return content


_CODECS: dict[bytes, Callable[[bytes], bytes]] = {
    b"null": bytes,
    b"deflate": lambda data: zlib.decompress(data, -zlib.MAX_WBITS),
    b"snappy": _from_snappy,
    b"bzip2": bz2.decompress,
    b"xz": lzma.decompress,
    b"zstandard": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
}


def _plain_schema(text: str | bytes) -> Any:
    """A schema's JSON, without its logical types."""
    return json.loads(text, object_hook=lambda given: {k: v for k, v in given.items() if k != "logicalType"})


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except StratoflowError:
        raise
    except Exception as error:  # fastavro raises whatever the damage leads to
        raise InputError(f"{path} is cut short, damaged or not Avro: {error}") from None


class AvroFile:
    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file = file
        self._path = path
        with _reporting(path):
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError("it does not start as Avro files do")
            header = self._next({"type": "map", "values": "bytes"})
            self.schema = _plain_schema(header["avro.schema"])
            self._decompress = _CODECS[header.get("avro.codec", b"null")]
            self._marker = file.read(_MARKER_SIZE)

    def _next(self, schema: Any) -> Any:
        return fastavro.schemaless_reader(self._file, schema)

    def records(self) -> Iterator[Any]:
        with _reporting(self._path):
            schema = fastavro.parse_schema(self.schema)
            while self._file.peek(1):  # type: ignore[attr-defined]
                count, block = self._next("long"), io.BytesIO(self._decompress(self._next("bytes")))
                if self._file.read(_MARKER_SIZE) != self._marker:
                    raise ValueError("a block is not whole")
                for _ in range(count):
                    yield fastavro.schemaless_reader(block, schema)
