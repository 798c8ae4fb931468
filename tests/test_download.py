"""Downloads, from a stand-in for the Hub on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import adjudge, damage


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file = self.server.folder / self.path.partition("/resolve/")[2].partition("/")[2]
        body = file.read_bytes() if file.is_file() else b""
        if self.path.startswith("/api/"):
            files = [{"rfilename": each.name} for each in self.server.folder.glob("*")]
            body = json.dumps({"id": "a/b", "siblings": files}).encode()
        self.send_response(200 if body else 403)  # as some mirrors do for a missing file
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        cut = self.server.drops_weights and self.path.endswith(".safetensors")
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.drops_weights = tiny_model(), True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(hub, tmp_path):
    (tmp_path / "adjudge.yaml").write_text("models: {local: {model: a/b, embedder: a/b}}")
    env = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_DISABLE_XET": "1",
    }

    return lambda: adjudge("ask", "a", "--options", "x,y", "--dir", tmp_path, env=env)


def test_damaged_files_are_downloaded_again(hub, ask, tmp_path):
    hub.drops_weights = False
    answer = ask().stdout
    for name in ("model.safetensors", "tokenizer.json"):
        damage(*tmp_path.glob(f"hub/**/{name}"))
    shutil.rmtree(tmp_path / "cache")  # or the weights would not be read
    files, hub.folder = hub.folder, tmp_path / "gone"
    failed = ask()
    assert (failed.returncode, "whose copy here is damaged" in failed.stderr) == (1, True)
    hub.folder = files
    mended = ask()
    assert (mended.stdout, mended.stderr.count("is damaged")) == (answer, 2)


def test_a_broken_download_says_what_to_do_and_the_next_try_works(hub, ask, tmp_path):
    failed = ask()
    assert (failed.returncode, "run the command again" in failed.stderr) == (1, True)
    assert "Traceback" not in failed.stderr
    assert not list(tmp_path.glob("hub/**/model.safetensors"))
    hub.drops_weights = False
    assert ask().returncode == 0
    hub.folder = tmp_path / "gone"
    assert ask().returncode == 0
