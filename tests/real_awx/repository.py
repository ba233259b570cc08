"""The working tree as a Git repository on loopback, behind a password, on a branch that is not the default."""

import base64
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from lab.programs import ROOT

BRANCH, USER, PASSWORD = "stable", "git-reader", "git-secret"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}":
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        self.end_headers()

    def log_message(self, *_arguments):
        pass


class Repository:
    def __init__(self, folder):
        self.folder = folder / "clone"
        shutil.copytree(
            ROOT, self.folder, symlinks=True, ignore=shutil.ignore_patterns(".*", "vks-runs", "tests", "__pycache__")
        )
        self._git("init", "--initial-branch=main")
        self._git("commit", "--allow-empty", "-m", "Nothing")
        self._git("checkout", "-b", BRANCH)
        self.add({})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=self.folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}/.git"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def add(self, files):
        self._git("symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self._git("add", "--all")
        self._git("commit", "-m", "Files")
        self._git("symbolic-ref", "HEAD", "refs/heads/main")
        self._git("repack", "-ad")
        self._git("update-server-info")

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)
