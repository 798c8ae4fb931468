"""Reads request bodies, compressed or not, within the limits."""

import asyncio
import gzip
import io
import sys
import zlib
from base64 import b64encode
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import create_form_parser
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request

from adjudge.content import (
    MAX_BYTES,
    MAX_VALUES,
    Record,
    count_marks,
    parse_json,
    printable,
    validate,
)
from adjudge.errors import BadEncoding, InvalidInput, TooLarge, UnsupportedMedia
from adjudge.server.memory import Share

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}  # 8 MiB
MAX_PARTS = 1000
MAX_SILENCE_SECONDS = 30  # or a sender that stalls would keep its share of memory
COPIES, BYTES_PER_VALUE = 3, 128  # what parsing, checking and rendering take
_TOO_LARGE = f"The body is larger than {MAX_BYTES // 2**20} MiB"


async def receive(request: Request, share: Share, most: int = MAX_BYTES) -> bytes:
    too_large = _TOO_LARGE if most == MAX_BYTES else f"The body is larger than {most:,} bytes"
    if int(request.headers.get("content-length", 0)) > most:
        raise TooLarge(f"{too_large}.")
    body = bytearray()
    try:
        async with asyncio.timeout(MAX_SILENCE_SECONDS) as silence:
            async for chunk in request.stream():
                silence.reschedule(asyncio.get_running_loop().time() + MAX_SILENCE_SECONDS)
                share.take(len(chunk))
                body += chunk
                if len(body) > most:
                    raise TooLarge(f"{too_large}.")
    except TimeoutError:
        raise InvalidInput(f"No more of the body came for {MAX_SILENCE_SECONDS} seconds.") from None
    except ClientDisconnect:
        raise InvalidInput("The connection closed before the body was complete.") from None
    return bytes(body)


def is_small(headers: Headers, most: int) -> bool:
    """Whether parsing it is too little work to be worth a thread."""
    is_plain = "content-encoding" not in headers and not is_multipart(headers)
    return is_plain and int(headers.get("content-length", most + 1)) <= most


def is_multipart(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/")


def parse(kind: type[Record], body: bytes, headers: Headers, share: Share) -> Record:
    body = _decompress(body, ",".join(headers.getlist("content-encoding")).strip().lower(), share)
    share.take(COPIES * len(body) + BYTES_PER_VALUE * min(count_marks(body), MAX_VALUES))
    if not is_multipart(headers):
        return validate(kind, parse_json(body))
    if "assets" not in kind.model_fields:
        raise UnsupportedMedia("Send JSON: only /v1/systemone takes a multipart body.")
    return validate(kind, _with_images(body, headers["content-type"]))


def _with_images(body: bytes, content_type: str) -> Any:
    """The JSON in the part named `request`, with each asset's part written into it."""
    try:
        parts = _parts(body, content_type)
        request = parse_json(parts["request"])
        for asset in (request.get("assets") or {}).values():
            if name := asset.pop("part", None):
                image = parts.pop(name)  # or one part could be multiplied without limit
                asset["format"] = "png" if image.startswith(b"\x89PNG") else "jpeg"
                asset["data_base64"] = b64encode(image).decode()
    except KeyError as error:
        raise InvalidInput(f"The multipart body has no part {printable(str(error))}.") from None
    except (FormParserError, AttributeError, TypeError, UnicodeError) as error:
        raise InvalidInput(f"The multipart body is malformed: {printable(str(error))}") from None
    return request


def _parts(body: bytes, content_type: str) -> dict[str, bytes]:
    if body.count(b"\r\n--") > MAX_PARTS:
        raise TooLarge(f"The multipart body has more than {MAX_PARTS:,} parts.")
    parts = {}

    def take(part: Any) -> None:
        data = part.file_object.getvalue() if hasattr(part, "file_object") else part.value
        parts[part.field_name.decode()] = data or b""

    headers = {"Content-Type": content_type.encode("latin-1")}
    parser = create_form_parser(headers, take, take, config={"MAX_MEMORY_FILE_SIZE": MAX_BYTES})
    parser.write(body)
    parser.finalize()
    return parts


def _decompress(body: bytes, encoding: str, share: Share) -> bytes:
    reader: io.BufferedIOBase
    if encoding in ("", "identity"):
        return body
    if encoding in ("gzip", "x-gzip"):
        reader = gzip.GzipFile(fileobj=io.BytesIO(body))
    elif encoding == "zstd":
        reader = zstd.ZstdFile(io.BytesIO(body), options=_ZSTD_OPTIONS)
    else:
        raise UnsupportedMedia(f"Content-Encoding {encoding!r} is not supported: use gzip or zstd.")
    plain = bytearray()
    try:
        with reader:
            while len(plain) <= MAX_BYTES and (chunk := reader.read(2**18)):
                share.take(len(chunk))
                plain += chunk
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise BadEncoding(f"The body is not valid {encoding}: {error}") from None
    if len(plain) > MAX_BYTES:
        raise TooLarge(f"{_TOO_LARGE} once decompressed.")
    return bytes(plain)
