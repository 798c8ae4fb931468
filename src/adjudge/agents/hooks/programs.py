"""Runs a real host program in a temporary home, against the mock model and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from adjudge.agents.hooks.mock import MockModel

PROGRAMS = {"claude-code": "claude", "codex": "codex", "pi": "pi"}
TIMEOUT = 120

_CODEX = """\
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access" # so that only the gate can be what stopped a write
web_search = "disabled"
check_for_update_on_startup = false
cli_auth_credentials_store = "ephemeral"
mcp_oauth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
model_catalog_lookup = false
shell_snapshot = false
unbounded_connection_retries = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"

[mcp_servers.scratch]
command = {command}
args = {args}
required = true
default_tools_approval_mode = "approve"
"""


@dataclass
class Stage:
    host: str
    home: Path
    scratch: Path
    model: MockModel

    def run(self, prompt: str, *options: str) -> str:
        """What the host printed."""
        prepare = {"claude-code": self._claude, "codex": self._codex, "pi": self._pi}[self.host]
        return self._start(*prepare(), *options, prompt)

    def version(self) -> str:
        return self._start("--version").strip().rpartition("\n")[2]

    def environment(self) -> dict[str, str]:
        (self.home / "tmp").mkdir(parents=True, exist_ok=True)
        # The mock refuses to proxy, which stops any traffic that the switches miss.
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), self.model.url)
        return proxies | {
            "NO_PROXY": "127.0.0.1",
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "MOCK_KEY": "dummy",
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",
            "PI_OFFLINE": "1",
            "PI_TELEMETRY": "0",
            "DO_NOT_TRACK": "1",
        }

    def _server(self) -> dict[str, Any]:
        script = Path(__file__).with_name("scratch_mcp.py")
        return {"command": sys.executable, "args": ["-I", str(script), str(self.scratch)]}

    def _claude(self) -> list[str]:
        servers = json.dumps({"mcpServers": {"scratch": self._server()}})
        return [
            "--allowedTools=Bash,Read,Write,Edit,NotebookEdit,Monitor,Agent,mcp__scratch",
            *(f"--mcp-config={servers}", "--strict-mcp-config"),
            *("--permission-mode=default", "--setting-sources=user", "--print"),
        ]

    def _codex(self) -> list[str]:
        server = {k: json.dumps(value, ensure_ascii=False) for k, value in self._server().items()}
        self._write(".codex/config.toml", _CODEX.format(url=self.model.url, **server))
        return ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]

    def _pi(self) -> list[str]:
        provider = {"baseUrl": f"{self.model.url}/v1", "api": "openai-completions"}
        models = {"mock": {**provider, "apiKey": "dummy", "models": [{"id": "mock"}]}}
        servers = {"scratch": {**self._server(), "exposure": "direct"}}
        self._write(".pi/agent/models.json", json.dumps({"providers": models}))
        self._write(".pi/agent/mcp.json", json.dumps({"mcpServers": servers}))
        return ["--model", "mock/mock", "--tools", "+codemode", "--print"]

    def _write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text, "utf-8")

    def _start(self, *arguments: str) -> str:
        program = shutil.which(PROGRAMS[self.host]) or PROGRAMS[self.host]
        environment, log = self.environment(), self.home / "output.log"
        with log.open("wb") as output:  # not a pipe, which a host's children could hold open
            try:
                process = subprocess.Popen(
                    [Path(program).absolute(), *arguments],
                    cwd=self.scratch,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
            except OSError as error:
                return str(error)
        try:
            process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            return f"{program} did not finish in {TIMEOUT} s"
        finally:
            if process.poll() is None:
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.Error):
                        each.kill()
                process.wait()
        return log.read_text("utf-8", "replace")
