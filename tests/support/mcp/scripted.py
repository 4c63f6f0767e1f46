"""An MCP server that misbehaves on request. It speaks stdio, or HTTP if given a second argument.

The first argument is a folder. `plan.json` in it is read for each message, and each message is added to `log`.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

folder = Path(sys.argv[1])
sessions = []


def log(entry):
    with open(folder / "log", "a") as file:
        file.write(json.dumps(entry) + "\n")


def plan():
    return json.loads((folder / "plan.json").read_text())


def text(content):
    return {"content": [{"type": "text", "text": content}]}


def call(arguments):
    if "die" in arguments:
        print("last words", file=sys.stderr, flush=True)
        os._exit(3)
    if "shell" in arguments:
        return text(subprocess.getoutput(arguments["shell"]))
    time.sleep(arguments.get("sleep", 0))
    return arguments.get("result") or text("x" * arguments.get("bytes", 0) or json.dumps(arguments))


def answer(message):
    log(message)
    method, params, now = message.get("method"), message.get("params", {}), plan()
    reply = {"jsonrpc": "2.0", "id": message.get("id")}
    is_current = now.get("revision") == "2026-07-28"
    if method is None or "id" not in message:
        return None
    if method == "server/discover" and is_current:
        return reply | {"result": {"supportedVersions": ["2026-07-28"]}}
    if method == "server/discover" and now.get("discover") == "ignore":
        return None
    if method == "server/discover" and now.get("discover") == "die":
        os._exit(1)
    if method == "initialize" and not is_current:
        return reply | {"result": {"protocolVersion": now.get("revision", "2025-06-18")}}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 50)} if start + 50 < len(now["tools"]) else {}
        return reply | {"result": {"tools": now["tools"][start : start + 50]} | more}
    if method == "tools/call" and "error" in params["arguments"]:
        arguments = params["arguments"]
        return reply | {"error": {"code": arguments.get("code", -32602), "message": arguments["error"]}}
    if method == "tools/call":
        return reply | {"result": call(params["arguments"])}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = plan().get("token")
        if token and self.headers["Authorization"] != f"Bearer {token}":
            return self.respond(401)
        if message.get("method") == "initialize":
            sessions.append(f"{plan().get('epoch')}-{len(sessions)}")
        elif not self.headers.get("Mcp-Session-Id", "").startswith(f"{plan().get('epoch')}-"):
            return self.respond(404)
        if "hang_up" in message.get("params", {}).get("arguments", {}):
            return log(message)
        reply = answer(message)
        self.respond(200 if reply else 202, json.dumps(reply) if reply else "")

    def do_DELETE(self):
        log({"method": "DELETE"})
        self.respond(200)

    def respond(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Mcp-Session-Id", sessions[-1] if sessions else "")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def respond(line, writing=threading.Lock()):
    if reply := answer(json.loads(line)):
        with writing:
            print(json.dumps(reply), end="\r\n", flush=True)


if len(sys.argv) > 2:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()

log({"method": "started"})
time.sleep(plan().get("slow_start", 0))
print("A banner, which is no message")
print(json.dumps({"jsonrpc": "2.0", "id": "are-you-there", "method": "ping"}), flush=True)
for line in sys.stdin:
    if "sleep" in line:
        threading.Thread(target=respond, args=[line]).start()
    else:
        respond(line)
