"""Who may call what."""

import asyncio
import hmac
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import urlsplit

from starlette.requests import Request

from adjudge.content import is_loopback, suggest
from adjudge.errors import Forbidden, LedgerError, Unauthorized
from adjudge.ledger.keys import PREFIX, ROLES, Keys, hashed, new_secret
from adjudge.ledger.store import Ledger
from adjudge.project import Project
from adjudge.records import Verdict, VerdictFilter, VerdictPage
from adjudge.server.rates import OTHERS, Rates

log = logging.getLogger("adjudge")

Shown = TypeVar("Shown", bound=Verdict)

CALLER, REVIEWER, OWNER = ROLES
KEYLESS = "local"  # the name of a caller on loopback who needs no key
CSRF_HEADER = "x-csrf-token"
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    digest: str = ""  # of its key
    session: str = ""  # the cookie's value

    @property
    def is_owner(self) -> bool:
        return self.role == OWNER

    @property
    def csrf(self) -> str:
        return _signed(self.session, "csrf")

    @property
    def holder(self) -> str:
        """Two people who share a key still get different cases."""
        return hashed(self.session) if self.session else self.name

    def sees(self, verdict: Shown) -> Shown:
        return verdict.blinded() if self.role == REVIEWER else verdict

    def sees_page(self, page: VerdictPage, wanted: VerdictFilter) -> VerdictPage:
        """An open audit's place in a list by outcome would give its answer away."""
        tells = wanted.outcome and not self.is_owner
        shown = [self.sees(each) for each in page.verdicts if not (tells and each.is_open_audit)]
        return VerdictPage(verdicts=shown, before=page.before)


class Access:
    def __init__(self, project: Project, host: str, ledger: Ledger):
        self.stored: dict[str, bool] = {}  # keys kept in the project; true if made just now
        found = {}
        for name, needed in (("admin", True), ("api", not is_loopback(host))):
            if key := os.environ.get(f"ADJUDGE_{name.upper()}_KEY", "").strip():
                found[name] = key
            elif needed:
                found[name], self.stored[name] = _stored_key(project, name)
        self.admin_key = found["admin"]
        self.api_key = found.get("api")  # None only on loopback, where a program needs no key
        roles = {"admin": OWNER, "api": CALLER}
        self._built_in = {n: Identity(n, roles[n], hashed(key)) for n, key in found.items()}
        self._keys: Keys = ledger.keys
        self._hosts = {name.lower() for name in project.settings.hosts}
        self._limits = project.settings.rate_limits
        self.rates = Rates(self._limits)
        # Browsers share cookies between the ports of one host.
        self.cookie = f"adjudge_{ledger.keyed_hash('cookie')[:8]}"

    def warn_of_unknown_keys(self) -> None:
        """Not an error, as the key may be made later."""
        known = [OTHERS, KEYLESS, *self._built_in, *(key["name"] for key in self._keys.all())]
        for name in sorted(self._limits.keys() - set(known)):
            log.warning("`rate_limits` names %r, which is no key. %s", name, suggest(name, known))

    async def require(self, request: Request, role: str) -> Identity:
        """For the API, which takes a bearer key and never a cookie."""
        token = _bearer(request)
        identity = await self._identify(token)
        if not identity and role == CALLER and not self.api_key:
            if not _is_local(request):
                raise Unauthorized(
                    "This request came through a proxy, from another site's page or under another "
                    "host name, so it needs a key. Set ADJUDGE_API_KEY for the server, and send it."
                )
            return self._admitted(Identity(KEYLESS, CALLER), role)
        if not identity:
            problem = "The key is wrong" if token else "No key was sent"
            kind = "API" if role == CALLER else "admin"
            raise Unauthorized(f"{problem}. Send the {kind} key as `Authorization: Bearer KEY`.")
        # A server that is set up for other machines cannot know every name that they call it by.
        self.check_site(request, any_host=bool(self.api_key))
        return self._admitted(identity, role)

    async def in_console(self, request: Request) -> Identity:
        self.check_site(request)
        identity = await self._identify(_bearer(request))
        identity = identity or await asyncio.to_thread(self._by_session, request)
        if not identity:
            raise Unauthorized("Sign in with a reviewer's or an owner's key.")
        sent = request.headers.get(CSRF_HEADER, "")
        if identity.session and request.method != "GET" and not _same(sent, identity.csrf):
            raise Forbidden("This page is out of date, or is not the console's. Reload it.")
        return self._admitted(identity, REVIEWER)

    def sign_in(self, request: Request, key: str) -> str:
        """The session's cookie. It ends when its key does."""
        self.check_site(request)
        if not (identity := self._by_key(key.strip())):
            raise Unauthorized("That key is wrong.")
        _allowed(identity, REVIEWER)
        token = new_secret()
        self._keys.open_session(token, identity.name, _signed(token, identity.digest))
        return token

    def check_site(self, request: Request, *, any_host: bool = False) -> None:
        """Another site's page can send requests here, or point its own name at this address."""
        host = request.headers.get("host", "localhost").lower()
        name = _hostname(f"//{host}")
        if not (any_host or name in self._hosts or name == "localhost" or _is_address(name)):
            raise Forbidden("This host name is not among the `hosts` in adjudge.yaml.")
        for origin in request.headers.getlist("origin"):
            if origin.lower().partition("://")[2] != host and _hostname(origin) not in self._hosts:
                raise Forbidden("This request comes from another site's page.")

    def _admitted(self, identity: Identity, role: str) -> Identity:
        self.rates.admit(identity.name)
        return _allowed(identity, role)

    async def _identify(self, token: str) -> Identity | None:
        """The ledger is read off the event loop, or a stalled one would stall every route."""
        found = self._by_built_in_key(token)
        if found or not token.startswith(PREFIX):
            return found
        return await asyncio.to_thread(self._by_key, token)

    def _by_built_in_key(self, token: str) -> Identity | None:
        digest = hashed(token)
        return next((each for each in self._built_in.values() if _same(digest, each.digest)), None)

    def _by_key(self, token: str) -> Identity | None:
        if found := self._by_built_in_key(token):
            return found
        if (key := self._keys.find(token)) and key.revoked:
            raise Unauthorized("That key has been revoked.")
        return Identity(key.name, key.role, key.digest) if key else None

    def _by_session(self, request: Request) -> Identity | None:
        token = request.cookies.get(self.cookie, "")
        if not token or not (session := self._keys.session(token)):
            return None
        key = self._built_in.get(session.name) or self._keys.named(session.name)
        holds = key and _same(session.binding, _signed(token, key.digest))
        if not holds or getattr(key, "revoked", None):
            return None
        return Identity(key.name, key.role, key.digest, token)


def _stored_key(project: Project, name: str) -> tuple[str, bool]:
    try:
        return project.stored_key(name)
    except OSError as error:
        raise LedgerError(f"Cannot keep a key in {project.private}: {error.strerror}.") from None


def _allowed(identity: Identity, role: str) -> Identity:
    if ROLES.index(identity.role) < ROLES.index(role):
        raise Forbidden(
            f"This needs the admin key or the role {role}, not a {identity.role}'s key."
        )
    return identity


def _is_local(request: Request) -> bool:
    """A web page can reach loopback too, but cannot hide its own Origin or Host."""
    headers = request.headers
    sites = [f"//{headers.get('host', 'localhost')}", *headers.getlist("origin")]
    is_direct = not any(name in headers for name in _PROXY_HEADERS)
    return is_direct and all(is_loopback(_hostname(each)) for each in sites)


def _hostname(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def _is_address(host: str) -> bool:
    """No other site can be served from under it."""
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _signed(token: str, text: str) -> str:
    return hmac.digest(token.encode(errors="replace"), text.encode(), "sha256").hex()


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode())
