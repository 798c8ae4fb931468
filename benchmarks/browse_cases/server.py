"""A quiet loopback HTTP server, for a folder of files or for a site that renders its pages."""

import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Redirect(str):
    """An answer that sends the browser to this address."""


class Quiet:
    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a browser may leave mid-page
            super().handle_error(request, client_address)


def files(folder):
    class Handler(Quiet, SimpleHTTPRequestHandler):
        pass

    return partial(Handler, directory=folder)


def pages(site):
    """Answers `GET /cart` with `site.get_cart(fields)`, and `/` with `site.get_home(fields)`."""

    class Handler(Quiet, BaseHTTPRequestHandler):
        def answer(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            view = f"{self.command.lower()}_{url.path.strip('/') or 'home'}"
            try:
                page = getattr(site, view)(dict(parse_qsl(f"{url.query}&{sent}")))
            except (AttributeError, LookupError, ValueError):
                self.send_error(404)
                return
            if isinstance(page, Redirect):
                self.send_response(303)
                self.send_header("Location", page)
                page = ""
            else:
                self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page.encode())

        do_GET = do_POST = answer

    return Handler


@contextmanager
def listening(handler):
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
