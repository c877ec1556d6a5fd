"""A tiny web service that any target can build and run."""

DOCKERFILE = 'FROM python:3-slim\nCOPY . .\nCMD ["python3", "app.py"]\n'

_APP = """
import os, socketserver
{before}

class Page(socketserver.StreamRequestHandler):
    served = 0

    def handle(self):
        if not (request := self.rfile.readline().split()):
            return
        while self.rfile.readline().strip():
            pass
        Page.served += 1
        path = request[1].decode()
        body = os.environ.get(path[5:], "unset") if path.startswith("/env/") else {name!r}
        status = 500 if {fails} else 200
        self.wfile.write(f"HTTP/1.0 {{status}} X\\r\\nContent-Length: {{len(body)}}\\r\\n\\r\\n{{body}}".encode())

socketserver.ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
"""


def shop(name, fails="False", before=""):
    """It answers with its name, and /env/NAME with a variable. `fails` and `before` are Python."""
    return {"app.py": _APP.format(name=name, fails=fails, before=before), "Dockerfile": DOCKERFILE}
