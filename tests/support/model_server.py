"""A stand-in for a server with OpenAI's chat interface, on loopback, which gives scripted replies."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from locum.rules.mandate import Agent

SILENCE = object()


def call(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": function}]}


def text(content):
    return {"content": content}


class ModelServer(ThreadingHTTPServer):
    """A reply is a message, an HTTP status, raw bytes or SILENCE. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests, self.keys = [], [], []
        self.over = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

    def agent(self, *replies, model="openai:example", **settings):
        self.replies = list(replies)
        return Agent(model=model, url=f"http://127.0.0.1:{self.server_port}/v1", **settings)

    @property
    def tool_results(self):
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.keys.append(self.headers["Authorization"])
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if reply is SILENCE:
            server.over.wait()
        elif isinstance(reply, int):
            self._send(reply, json.dumps({"error": {"message": f"No, {self.headers['Authorization']}"}}).encode())
        elif isinstance(reply, bytes):
            self._send(200, reply)
        else:
            message = json.loads(json.dumps(reply).replace('"id": "call"', f'"id": "call{len(server.requests)}"'))
            ending = "tool_calls" if "tool_calls" in reply else "stop"
            completion = {
                "id": "reply",
                "object": "chat.completion",
                "created": 1,
                "model": request["model"],
                "choices": [{"index": 0, "finish_reason": ending, "message": {"role": "assistant", **message}}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
            }
            self._send(200, json.dumps(completion).encode())

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
