"""A Raspberry Pi 3 in QEMU, with a card that the image was flashed to."""

import json
import socket
import subprocess
import time
import urllib.error
import urllib.request

import websocket

CARD_SIZE = 4 << 30
BOOT_OFFSET = 4 << 20

# The guest's address for the scripted model. It can reach nothing else.
PROVIDER = "10.0.2.100"

# QEMU's model of the watchdog resets the board as soon as it is armed. Emulation is slow, and slower
# still when four cores wait for each other on a busy host.
FOR_QEMU = "modprobe.blacklist=bcm2835_wdt isolcpus=1-3 systemd.default_timeout_start_sec=900 systemd.default_device_timeout_sec=900"

PATIENCE = 900

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, **options).stdout


def wait_until(what, check, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(2)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Box:
    def __init__(self, folder, provider_port):
        self.folder, self.provider_port = folder, provider_port
        self.card, self.key = folder / "card.img", folder / "key"
        self.ports = {guest: free_port() for guest in (22, 80, 8765, 5353)}
        self.qemu, self.cookie, self.user = None, "", "admin"

    def flash(self, image):
        with self.card.open("wb") as card:
            subprocess.run(["xz", "--decompress", "--stdout", image], stdout=card, check=True)
            card.truncate(CARD_SIZE)
        if not self.key.exists():
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)

    def mtools(self, program, *arguments, **options):
        return run(program, "-i", f"{self.card}@@{BOOT_OFFSET}", *arguments, **options)

    def boot_file(self, name):
        return self.mtools("mtype", f"::{name}")

    def write_boot_file(self, name, data):
        self.mtools("mcopy", "-o", "-", f"::{name}", input=data)

    def power_on(self):
        """QEMU does not run the Pi's firmware, so this does its part: it loads what is on the boot partition."""
        for name in ("vmlinuz", "initrd.img", "bcm2837-rpi-3-b.dtb"):
            (self.folder / name).write_bytes(self.boot_file(name))
        line = self.boot_file("cmdline.txt").decode().strip().replace("serial0", "ttyS1").replace("console=tty1", "")
        forwards = [f"hostfwd={'udp' if guest == 5353 else 'tcp'}:127.0.0.1:{host}-:{guest}" for guest, host in self.ports.items()]
        provider = f"guestfwd=tcp:{PROVIDER}:80-cmd:nc -N 127.0.0.1 {self.provider_port}"
        self.qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "qemu-system-aarch64", "-M", "raspi3b", "-display", "none"]
            + ["-kernel", "vmlinuz", "-initrd", "initrd.img", "-dtb", "bcm2837-rpi-3-b.dtb", "-append", f"{line} {FOR_QEMU}"]
            + ["-drive", "if=sd,format=raw,file=card.img", "-qmp", "unix:qmp,server,nowait"]
            + ["-chardev", "file,id=console,path=console.log,append=on", "-serial", "null", "-serial", "chardev:console"]
            + ["-netdev", ",".join(["user,id=lan,restrict=on", *forwards, provider]), "-device", "usb-net,netdev=lan"],
            cwd=self.folder,
        )
        wait_until("the page answers", self.is_up)

    def pull_plug(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def is_up(self):
        assert self.qemu.poll() is None, "QEMU ended"
        try:
            return self.http("/healthz", timeout=5)[0] == 200
        except OSError:
            return False

    def monitor(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.folder / "qmp"))
            for message in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments}):
                connection.sendall(json.dumps(message).encode())
            replies = (reply for reply in map(json.loads, connection.makefile()) if reply.keys() & {"return", "error"})
            _, reply = next(replies), next(replies)
        assert "return" in reply, reply
        return reply["return"]

    def http(self, path, body=None, port=80, headers=(), timeout=PATIENCE):
        """As a browser at http://aibox.local would ask. Returns the status and the body."""
        site = "aibox.local" if port == 80 else f"aibox.local:{port}"
        usual = {"Host": site, "Origin": f"http://{site}", "Cookie": self.cookie, "X-Aibox": "1", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.ports[port]}{path}", data, usual | dict(headers))
        try:
            response = DIRECT.open(request, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            self.cookie = response.headers.get("Set-Cookie", self.cookie).split(";")[0]
            return response.status, response.read().decode()

    def ssh(self, script, check=True):
        """Runs a script as root, and returns its output."""
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "LogLevel=ERROR", "StrictHostKeyChecking=accept-new"]
        options += [f"UserKnownHostsFile={self.folder}/known_hosts", "HostKeyAlias=box", "ConnectTimeout=120", "ServerAliveInterval=60"]
        ran = subprocess.run(
            ["ssh", "-F", "none", "-i", self.key, "-p", str(self.ports[22]), *(f"-o{option}" for option in options)]
            + [f"{self.user}@127.0.0.1", 'sudo bash -euo pipefail -c "$(cat)"'],
            input=script, capture_output=True, text=True, timeout=2 * PATIENCE,
        )
        assert ran.returncode == 0 or not check, f"{script[:2000]}\nended with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
        return ran.stdout.strip()


class Chat:
    """A conversation, over the WebSocket on port 80."""

    def __init__(self, box, conversation=""):
        connection = socket.create_connection(("127.0.0.1", box.ports[80]), PATIENCE)
        self.socket = websocket.create_connection(
            f"ws://aibox.local/ws?conversation={conversation}", PATIENCE, socket=connection, cookie=box.cookie
        )
        self.id = self.until("connection_ack")["conversation"]

    def next(self):
        text = self.socket.recv()
        if not text:
            raise ConnectionError("the box closed the socket")
        return json.loads(text)

    def until(self, kind):
        while (frame := self.next())["type"] != kind:
            assert frame["type"] not in ("error", "card"), frame
        return frame

    def send(self, text):
        self.socket.send(json.dumps({"type": "message", "content": text}))

    def say(self, text):
        self.send(text)
        return self.until("complete")["content"]

    def call(self, tool, **arguments):
        """Has the scripted model call a tool, and returns the result that the model saw."""
        return self.say(script(tool, **arguments))


def script(tool, **arguments):
    return f"CALL {tool} {json.dumps(arguments)}"
