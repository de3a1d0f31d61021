"""A loopback model hub with one repository, whose commits are folders."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "owner/model"
OLD, NEW = "a" * 40, "b" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self, commits=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.main, self.down, self.asked = commits, OLD, False, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path):
        if asked := re.fullmatch(rf"/api/models/{NAME}(?:/revision/(\w+))?", path):
            commit = self.main if asked[1] in (None, "main") else asked[1]
            if commit in (OLD, NEW):
                return 200, json.dumps({"id": NAME, "sha": commit}).encode(), {}
        if asked := re.fullmatch(rf"/{NAME}/resolve/(\w+)/(.+)", path):
            commit = self.main if asked[1] == "main" else asked[1]
            if (file := self.commits[commit] / asked[2]).is_file():
                content = file.read_bytes()
                return 200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}
            return 404, b"", {"X-Repo-Commit": commit, "X-Error-Code": "EntryNotFound"}
        return 404, b"", {"X-Error-Code": "EntryNotFound" if "/tree/" in path else "RepoNotFound"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked += 1
        if self.server.down:
            return  # hangs up
        status, content, headers = self.server.answer(self.path.partition("?")[0])
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass
