"""Keeps a browser on the sites that it may visit."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from adjudge.content import split_web_url


def web_url(url: str) -> str:
    parts = split_web_url(url)
    if "@" in parts.netloc or "\\" in parts.netloc or " " in parts.netloc:
        raise ValueError("a URL's host cannot hold a password, a backslash or a space")
    return url


def site_of(address: str) -> str:
    """A host and any unusual port. `www.` and the scheme make no difference."""
    parts = urlsplit(web_url(address if "://" in address else f"http://{address}"))
    host = (parts.hostname or "").removeprefix("www.").encode("idna").decode()
    is_usual = parts.port in (None, 443 if parts.scheme == "https" else 80)
    return host if is_usual else f"{host}:{parts.port}"


class Fence:
    def __init__(self, sites: Iterable[str]):
        self._sites = set(sites)
        self.blocked: list[str] = []

    def allows(self, url: str) -> bool:
        try:
            return site_of(web_url(url)) in self._sites
        except ValueError:
            return False

    def admits(self, url: str, method: str, is_document: bool) -> bool:
        """Pictures, styles and scripts may come from anywhere, as on most sites they do."""
        is_asset = not is_document and method in ("GET", "HEAD") and url.startswith("http")
        if is_asset or self.allows(url):
            return True
        parts = urlsplit(url)
        self.blocked.append(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
        return False
