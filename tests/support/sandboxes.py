"""A checkout to run things in, and servers outside the sandbox for those things to try."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from locum.rules.mandate import Project
from locum.system.checkout import check_out
from locum.system.git import Git
from locum.system.sandbox import Sandbox


def a_checkout(repository, folder, files=None):
    commit = repository.commit(files or {"README": "hello\n"})
    return check_out(Git(repository.path / ".git"), commit, folder)


def python(checkout, code, *arguments, sandbox=None, **options):
    return (sandbox or Sandbox(Project())).run(checkout, ["python3", "-Sc", code, *map(str, arguments)], **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def outside_server(status=200):
    """On loopback. `asked` holds each request's first line and headers. It answers CONNECT without connecting."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.requestline, dict(self.headers)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"outside")

        def do_CONNECT(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.endpoint = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
