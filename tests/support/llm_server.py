"""A loopback server for OpenAI's chat completions and Anthropic's messages, which misbehaves to order."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    number: int  # from 0, in order of arrival
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def text(self):
        return self.body["messages"][-1]["content"]

    def part(self, name):
        """The text that the judge's question has between the tags of this name, or None."""
        seal = re.search(r"tags that end in (\w+)", self.text)[1]
        found = re.search(rf"<{name}-{seal}>\n(.*)\n</{name}-{seal}>", self.text, re.S)
        return found and found[1]


@dataclass(frozen=True)
class Raw:
    """Sent as it is. A body of None hangs up."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def failure(status, message="no", *, type="error", code=None, headers=None):
    return Raw(status, {"error": {"message": message, "type": type, "code": code}}, headers or {})


def completion(content, finish_reason="stop", usage=(100, 10), **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    body = {"model": "served", "choices": [choice | {"finish_reason": finish_reason}]}
    counts = {"usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}} if usage else {}
    return Raw(200, body | counts)


def message(text, stop_reason="end_turn"):
    blocks = [{"type": "thinking", "thinking": "Perhaps [[TIE]]."}, {"type": "text", "text": text}]
    usage = {"input_tokens": 100, "output_tokens": 10}
    return Raw(200, {"model": "served", "content": blocks, "stop_reason": stop_reason, "usage": usage})


def prefers(value):
    """An answer that picks the response of the higher `value(text)`."""

    def answer(request):
        a, b = (value(request.part(f"response-{side}")) for side in "AB")
        return f"I weighed both. [[{'A' if a > b else 'B' if b > a else 'TIE'}]]"

    return answer


class LLMServer(ThreadingHTTPServer):
    """`answer(request)` gives the reply's text, or a Raw. It runs in the request's own thread."""

    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests = []
        self.most_at_once = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self._open = 0
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def judge(self, **settings):
        return {"kind": "openai", "base_url": self.url, "model": "judge"} | settings

    def reply_to(self, path, headers, body):
        with self._lock:
            request = Request(len(self.requests), path, headers, body, time.monotonic())
            self.requests.append(request)
            self._open += 1
            self.most_at_once = max(self.most_at_once, self._open)
        try:
            reply = self.answer(request)
        finally:
            with self._lock:
                self._open -= 1
        if isinstance(reply, Raw):
            return reply
        return message(reply) if path.endswith("/messages") else completion(reply)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client timed out or was killed
            self.close_connection = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.reply_to(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        if reply.body is None:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
