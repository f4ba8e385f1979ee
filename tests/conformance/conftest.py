"""playgate against tools that others wrote. `scripts/conformance` installs them and runs this."""

import http.server
import json
import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
BINARY = os.environ["PLAYGATE_TEST_BINARY"]
ANSIBLE = os.environ["PLAYGATE_TEST_ANSIBLE"]
# In place of an index.
WHEELS = f"{CACHE}/wheels {CACHE}/wheel"

# The default Ansible needs a newer Python than the machine may have.
NEW_PYTHON = CACHE / "python/bin"

SITE = """
- hosts: all
  gather_facts: false
  tasks:
    - name: Write
      copy: {content: "{{ text | default('one') }}\\n", dest: "{{ state }}/{{ inventory_hostname }}"}
"""
CONFIG = """
inventory: hosts.ini
playbooks:
  site: {path: site.yml, converge: true}
  note: {path: note.yml, inputs: {text: {required: true}}}
"""
WITH_EXTRAS = """
inventory: hosts.ini
playbooks:
  site: {path: site.yml, converge: true, release_marker: true, release_marker_dir: "{{ state }}/markers"}
  note: {path: note.yml, on: noted}
"""
TRIES = """
inventory: hosts.ini
gate: {require_try: staging}
environments:
  staging: {allow_try: true}
  live: {branch: main}
"""


def pytest_sessionstart():
    # Several of these tools call out unless they cannot.
    names = [name for _, name in socket.if_nameindex()]
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert "lo" in names and all(route.startswith("lo") for route in routes), "run scripts/conformance"


class Project:
    def __init__(self, scratch):
        self.scratch, self.dir, self.state = scratch, scratch / "project", scratch / "state"
        for folder in (self.dir, self.state, scratch / "home"):
            folder.mkdir()
        tools = [ANSIBLE, CACHE / "forges/bin", CACHE / "checks/bin", CACHE / "npm/node_modules/.bin"]
        self.env = {
            "PATH": ":".join(map(str, [*tools, "/usr/bin", "/bin"])),
            "HOME": str(scratch / "home"),
            "ANSIBLE_REMOTE_TMP": str(scratch / "home/remote"),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "PYTHONWARNINGS": "ignore",
        }
        variables = (
            f"ansible_connection=local\nansible_python_interpreter={ANSIBLE}/python\nstate={self.state}"
        )
        self.write("hosts.ini", f"a\nb\n[all:vars]\n{variables}\n")
        self.write("playgate.yml", CONFIG)
        self.write("site.yml", SITE)
        self.write("note.yml", SITE)

    def write(self, name, text):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / name).write_text(text)

    def run(self, *command, code=0, **env):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.dir,
            env={**self.env, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert code in (None, done.returncode), done.stdout
        return done.stdout

    def playgate(self, *args, **options):
        return self.run(BINARY, *args, **options)

    def commit(self):
        if not (self.dir / ".git").exists():
            self.run("git", "init", "-qb", "main")
            self.run("git", "remote", "add", "origin", "https://forge.test/o/r.git")
            self.run("git", "config", "user.name", "test")
            self.run("git", "config", "user.email", "test@example.test")
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "work", "--allow-empty")
        self.run("git", "update-ref", "refs/remotes/origin/main", "HEAD")
        self.run("git", "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")

    def github(self, event, payload, **more):
        """The variables of a GitHub job."""
        (self.scratch / "event.json").write_text(json.dumps(payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.scratch / "event.json"),
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_REF": "refs/heads/main",
            **more,
        }


@pytest.fixture
def project(tmp_path):
    yield Project(tmp_path)
    # Some hold copies of the binary, which is large.
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def serve():
    """Serves `answer(method, path, body) -> (status, bytes)` on loopback, and returns its address."""
    servers = []

    def start(answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply = answer(self.command, self.path, body)
                self.send_response(status)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_PATCH = do_PUT = do_GET

        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture
def forge(project, serve):
    """The address of an API for either forge, which only says that the checkout is the branch's head."""

    def answer(_, path, __):
        head = project.run("git", "rev-parse", "HEAD").strip()
        return (200, json.dumps({"commit": {"id": head}}).encode()) if "/branches/" in path else (404, b"{}")

    return serve(answer)
