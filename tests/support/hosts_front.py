"""The loopback server in front of a forge, which counts API calls and makes chosen ones go wrong."""

import json
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Call:
    method: str
    target: str
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body) if self.body and "json" in self.headers.get("content-type", "") else {}


@dataclass
class Reply:
    """A body that is not bytes is sent as JSON."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


class Front:
    def __init__(self, answer):
        self.answer = answer
        self.calls = []
        self.pending = []
        self.last_call = 0
        self._count = 0
        self._crashes = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.front = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        assert not self._crashes, self._crashes[0]

    def inject(self, n, fault, times=1):
        due = n if callable(n) else lambda _, first=self._count + n: self._count >= first
        self.pending += [(due, fault)] * times

    def serve(self, call):
        """None hangs up."""
        try:
            return self._disturbed(call) if call.path.startswith("/api/") else self.answer(call)
        except Exception:
            self._crashes.append(traceback.format_exc())
            return Reply(500)

    def _disturbed(self, call):
        self.calls.append(call)
        self._count += 1
        struck = next((entry for entry in self.pending if entry[0](call)), None)
        if struck:
            self.pending.remove(struck)
        fault = struck and struck[1]
        if fault == "timeout":
            return None
        if fault in {"429", "500"}:
            return Reply(int(fault), {"message": "injected"}, {"Retry-After": "1"} if fault == "429" else {})
        if callable(fault) and isinstance(instead := fault(), Reply):
            return instead
        reply = self.answer(call)
        self.last_call = time.time()
        return None if fault == "lost" else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.front.serve(Call(self.command, self.path, headers, self._body()))
        # No connection is kept, because the next server may get the same port.
        self.close_connection = True
        if reply is None:
            return
        raw = isinstance(reply.body, bytes)
        body = reply.body if raw else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        own = {"Content-Length": len(body), "Connection": "close"} | (
            {} if raw else {"Content-Type": "application/json"}
        )
        for name, value in (reply.headers | own).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
