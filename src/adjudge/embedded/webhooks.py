"""Delivers the outbox, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
from pydantic_core import to_json

from adjudge.embedded.workspace import Workspace
from adjudge.errors import ConfigError
from adjudge.ledger import outbox, queries
from adjudge.project import Webhook

log = logging.getLogger("adjudge")

AT_ONCE = 8
TIMEOUT_SECONDS = 10


def secret_of(hook: Webhook) -> bytes:
    text = os.environ.get(hook.secret_env, "").strip()
    try:
        secret = base64.b64decode(text[6:]) if text.startswith("whsec_") else text.encode()
    except binascii.Error:
        secret = b""
    if len(secret) < 16:
        raise ConfigError(f"Set {hook.secret_env} to a webhook secret of at least 16 bytes.")
    return secret


class Courier:
    def __init__(self, space: Workspace, hook: Webhook):
        self._database, self._hook, self._secret = space.ledger.database, hook, secret_of(hook)
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def deliver(self) -> None:
        while rows := outbox.take_due(self._database, self._hook.id, AT_ONCE):
            with ThreadPoolExecutor(AT_ONCE) as pool:
                delivered = list(pool.map(self._send, rows))
            outbox.settle(self._database, list(zip(rows, delivered, strict=True)))
            if not any(delivered):
                return

    def _send(self, row: Any) -> bool:
        # As it stands now, so that a late retry never undoes a newer message.
        with self._database.reading() as connection:
            verdict = queries.current(connection, row.verdict_id)
        body, sent = to_json({"type": row.kind, "data": verdict}), str(int(time.time()))
        mac = hmac.digest(self._secret, f"{row.event_id}.{sent}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": row.event_id,
            "webhook-timestamp": sent,
            "webhook-signature": f"v1,{base64.b64encode(mac).decode()}",
        }
        try:
            with self._client.stream(
                "POST", self._hook.url, content=body, headers=headers
            ) as reply:
                cause = None if reply.is_success else f"HTTP {reply.status_code}"
        except httpx.HTTPError as error:
            cause = type(error).__name__
        if cause:
            fields = {
                "host": httpx.URL(self._hook.url).host,
                "cause": cause,
                "tries": row.tries + 1,
            }
            log.warning("A webhook was not delivered", extra={"fields": fields})
        return not cause
