"""A scripted model. It obeys a line `CALL TOOL ARGUMENTS`, repeats a tool's result, and else says hello."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-of-the-scripted-model"


def reply_to(message):
    if message["role"] == "tool":
        return {"content": message["content"]}, "stop"
    if calls := re.findall(r"CALL (\w+) (\{.*\})", message["content"]):
        function = dict(zip(("name", "arguments"), calls[-1]))
        return {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]}, "tool_calls"
    return {"content": "Hello from the script"}, "stop"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer("application/json", json.dumps({"data": [{"id": "scripted"}]}))

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        # A power cut can come in the middle of a request.
        if len(body) < length:
            return
        delta, reason = reply_to(json.loads(body)["messages"][-1])
        event = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        self.answer("text/event-stream", f"data: {event}\n\ndata: [DONE]\n\n")

    def answer(self, kind, body):
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.send_error(401)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def start():
    """Returns its port."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port
