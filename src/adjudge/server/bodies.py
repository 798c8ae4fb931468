"""Reads request bodies, compressed or not, within the limits."""

import gzip
import io
import sys
import zlib

from starlette.requests import ClientDisconnect, Request

from adjudge.content import MAX_BYTES, Record, parse_json, validate
from adjudge.errors import BadEncoding, InvalidInput, TooLarge, UnsupportedMedia

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}  # 8 MiB
_TOO_LARGE = f"The body is larger than {MAX_BYTES // 2**20} MiB"


async def receive(request: Request) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise UnsupportedMedia(
            "Multipart bodies carry images; this server's models read text only."
        )
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise TooLarge(f"{_TOO_LARGE}.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise TooLarge(f"{_TOO_LARGE}.")
    except ClientDisconnect:
        raise InvalidInput("The connection closed before the body was complete.") from None
    return bytes(body)


def parse(kind: type[Record], body: bytes, encoding: str) -> Record:
    return validate(kind, parse_json(_decompress(body, encoding.strip().lower())))


def _decompress(body: bytes, encoding: str) -> bytes:
    reader: io.BufferedIOBase
    if encoding in ("", "identity"):
        return body
    if encoding in ("gzip", "x-gzip"):
        reader = gzip.GzipFile(fileobj=io.BytesIO(body))
    elif encoding == "zstd":
        reader = zstd.ZstdFile(io.BytesIO(body), options=_ZSTD_OPTIONS)
    else:
        raise UnsupportedMedia(f"Content-Encoding {encoding!r} is not supported: use gzip or zstd.")
    try:
        with reader:
            plain = reader.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise BadEncoding(f"The body is not valid {encoding}: {error}") from None
    if len(plain) > MAX_BYTES:
        raise TooLarge(f"{_TOO_LARGE} once decompressed.")
    return plain
