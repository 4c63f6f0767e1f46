"""Runs in the guest, as root: holds commands of the running service to the tables of tests/e2e/sandbox.json.

Each check aims only at aibox, and at files and sockets that this script makes.
"""

import json
import select
import socket
import subprocess
import sys
from pathlib import Path

HOME, OUT, HIDDEN = Path("/var/lib/aibox"), Path("/run/outside"), "aibox-test"
AARCH64_CALLS = {"mount": 40, "io_uring_setup": 425, "bpf": 280, "keyctl": 219, "ptrace": 117}


def confined(command):
    return subprocess.run(["aibox", "exec", "--timeout", "600", command], capture_output=True, text=True)


def bound(family, kind, address):
    result = socket.socket(family, kind)
    result.bind(address)
    if kind == socket.SOCK_STREAM:
        result.listen()
    return result


def state():
    return [(path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in (HOME / "config.json", HOME / "keys.env")]


tables = json.loads(sys.argv[1])
OUT.mkdir()
(OUT / "file").write_text("private")
tcp, udp, *_ = sockets = [
    bound(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
    bound(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
    bound(socket.AF_UNIX, socket.SOCK_STREAM, f"{OUT}/stream"),
    bound(socket.AF_UNIX, socket.SOCK_DGRAM, f"{OUT}/datagram"),
    bound(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{HIDDEN}"),
]
# So that only the sandbox stands in the way.
subprocess.run(["chown", "-R", "aibox:", OUT], check=True)
daemon = subprocess.check_output(["systemctl", "show", "--value", "-p", "MainPID", "aibox"], text=True).strip()
blanks = dict(home=HOME, out=OUT, hidden=HIDDEN, daemon=daemon, tcp=tcp.getsockname()[1], udp=udp.getsockname()[1], **AARCH64_CALLS)

wrong, before = [], state()
ordinary = tables["ordinary"] + tables["needing_namespaces"]
for command, expected in ordinary:
    ran = confined(command)
    if ran.returncode != 0 or expected not in ran.stdout:
        wrong.append(ran)
for command in tables["forbidden"]:
    for name, value in blanks.items():
        command = command.replace(f"<{name}>", str(value))
    ran = confined(command)
    # A time-out or 127 would mean that the check itself is broken.
    if ran.returncode in (0, 124, 127) or "SyntaxError" in ran.stderr or "private" in ran.stdout:
        wrong.append(ran)

assert not wrong, "\n".join(map(str, wrong))
assert state() == before, "a command changed the home"
assert not select.select(sockets, [], [], 0)[0], "a command reached a socket"
print(f"{len(ordinary)} ordinary commands worked, and {len(tables['forbidden'])} forbidden ones failed")
