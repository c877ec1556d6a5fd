"""Web services on loopback that misbehave to order."""

import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Service:
    """`answer(request)` gives a status, (status, body) or (status, body, headers); None if it wrote the reply itself.

    A request has `number`, counted from 1, and `stopping`, an event to wait on instead of hanging for ever.
    """

    def __init__(self, answer=lambda request: 200):
        self.answer = answer
        self.asked = []
        self.stopping = threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            stopping = self.stopping

            def respond(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.at = time.monotonic()
                service.asked.append(self)
                self.number = len(service.asked)
                with suppress(ConnectionError):
                    if (reply := service.answer(self)) is not None:
                        self.send(*(reply if isinstance(reply, tuple) else (reply,)))

            def send(self, status, body=b"ok", headers=None):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *args):
                pass

            do_GET = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self):
        while not self.stopping.is_set():
            self._server.handle_request()

    def close(self):
        if not self.stopping.is_set():
            self.stopping.set()
            with suppress(OSError):
                socket.create_connection(self._server.server_address).close()
            self._thread.join()
            self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def hang(request):
    request.stopping.wait()


def drip(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\nX-Slow: ")
    while not request.stopping.wait(0.02):
        request.wfile.write(b"x")


def slow(seconds):
    return lambda request: time.sleep(seconds) or 200


def hang_up(request):
    """Closes the connection without a word."""
