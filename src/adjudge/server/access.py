"""Who may call what."""

import hmac
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request

from adjudge.content import is_loopback
from adjudge.errors import Forbidden, Unauthorized
from adjudge.project import Project

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


@dataclass(frozen=True)
class Access:
    admin_key: str
    api_key: str | None  # None only on loopback, where a local program needs no key
    stored: dict[str, bool]  # the keys kept in the project, and whether each was made just now

    @classmethod
    def for_server(cls, project: Project, host: str) -> "Access":
        keys, stored = {}, {}
        for name, needed in (("admin", True), ("api", not is_loopback(host))):
            if key := os.environ.get(f"ADJUDGE_{name.upper()}_KEY", "").strip():
                keys[name] = key
            elif needed:
                keys[name], stored[name] = project.stored_key(name)
        return cls(keys["admin"], keys.get("api"), stored)

    def require_caller(self, request: Request) -> None:
        token = _bearer(request)
        if _same(token, self.api_key) or _same(token, self.admin_key):
            return
        if self.api_key:
            raise Unauthorized(_refusal(token, "API"))
        if not _is_local(request):
            raise Unauthorized(
                "This request came through a proxy, from another site's page or under another "
                "host name, so it needs a key. Set ADJUDGE_API_KEY for the server, and send it."
            )

    def require_admin(self, request: Request, *, link_key: str = "") -> None:
        token = _bearer(request) or link_key
        if _same(token, self.api_key) and not _same(token, self.admin_key):
            raise Forbidden("This route needs the admin key, not the API key.")
        if not _same(token, self.admin_key):
            raise Unauthorized(_refusal(token, "admin"))


def _is_local(request: Request) -> bool:
    """A web page can reach loopback too, but cannot hide its own Origin or Host."""
    headers = request.headers
    if any(name in headers for name in _PROXY_HEADERS):
        return False
    try:
        hosts = [urlsplit(f"//{headers.get('host', 'localhost')}").hostname]
        hosts += [urlsplit(origin).hostname for origin in headers.getlist("origin")]
    except ValueError:
        return False
    return all(map(is_loopback, hosts))


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _same(token: str, key: str | None) -> bool:
    return key is not None and hmac.compare_digest(token.encode(), key.encode())


def _refusal(token: str, kind: str) -> str:
    problem = "The key is wrong" if token else "No key was sent"
    return f"{problem}. Send the {kind} key as `Authorization: Bearer KEY`."
