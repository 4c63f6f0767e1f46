"""The steps of image/test. Each returns what it saw."""

import hashlib
import json
import random
import re
import shlex
import socket
import struct
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import provider
import websocket
from box import CARD_SIZE, PROVIDER, Box, Chat, run, script, wait_until
from samples import IMAGER_COMMAND_LINE, filled_in, imager_script

HERE = Path(__file__).parent
PASSWORD = "the page's first password"
WIFI_NAME, WIFI_PASSWORD = "Café #1 家", 'a "long" #pass'


def guest_python(name, *arguments):
    return shlex.join(["python3", "-c", (HERE / name).read_text(), *map(str, arguments)])


def unit(box, name, of="aibox"):
    return box.ssh(f"systemctl show --value -p {name} {of}")


def ask(box, **request):
    """One of the page's requests."""
    status, body = box.http("/api", request)
    assert status == 200 and json.loads(body)["status"] == 0, body
    return json.loads(body)["json"]


def has(text, part):
    assert part in text, f"{part!r} is not in {text!r}"


def answers_mdns(box):
    """QEMU's closed network lets no datagram out, so the answer is read off the guest's wire."""
    name, capture = b"\5aibox\5local\0", box.folder / "capture"
    box.monitor("object-add", id="tap", netdev="lan", file=str(capture), **{"qom-type": "filter-dump"})
    with socket.socket(type=socket.SOCK_DGRAM) as phone:
        phone.sendto(struct.pack("!6H", 1, 0, 1, 0, 0, 0) + name + b"\0\1\0\1", ("127.0.0.1", box.ports[5353]))
        time.sleep(5)
    box.monitor("object-del", id="tap")
    return re.search(name + b".{,20}\0\4" + re.escape(socket.inet_aton("10.0.2.15")), capture.read_bytes(), re.DOTALL)


def offers_ssh(box):
    with socket.create_connection(("127.0.0.1", box.ports[22]), 30) as connection:
        try:
            return connection.recv(4) == b"SSH-"
        except (ConnectionError, TimeoutError):
            return False


def approved(chat, tool, **arguments):
    chat.send(script(tool, **arguments))
    card = chat.until("card")
    chat.socket.send(json.dumps({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": True}))
    return chat.until("complete")["content"]


def claim(box, password):
    status, body = box.http("/api/claim", {"password": password})
    assert status == 200, body


def first_boot(box):
    """An untouched card, with nothing but the network to reach it by."""
    began = time.monotonic()
    box.power_on()
    took = time.monotonic() - began
    wait_until("aibox.local resolves", lambda: answers_mdns(box), 120)
    assert box.http("/healthz", port=8765)[0] == 200
    assert box.http("/healthz", headers={"Host": "stranger.test"})[0] == 403
    claim(box, PASSWORD)
    assert box.http("/api/claim", {"password": "a second comer's password"})[0] != 200
    ask(box, save_model={"api_url": f"http://{PROVIDER}/v1", "model": "scripted", "key": provider.KEY})
    chat = Chat(box)
    has(chat.say("Hello"), "Hello from the script")
    result = chat.call("run_command", command="uname -m; id -un; cat ../keys.env", timeout=300)
    has(result, "aarch64\naibox\n")
    has(result, "No such file")
    for port in (80, 8765):
        has(chat.call("web", url=f"http://10.0.2.15:{port}/healthz"), "own port")
    assert not offers_ssh(box)
    box.pull_plug()
    return f"up in {took:.0f} s, found by mDNS, claimed, chatted and ran a confined command; SSH is off"


def settings(box):
    """Imager's settings, and over them aibox.txt in Notepad's UTF-16, with a password reset."""
    key = box.key.with_suffix(".pub").read_text().strip()
    imager_key = "ab" * 32
    calls = [["set_hostname", "imager"], ["enable_ssh", "-k", key], ["userconf", "pi", ""], ["set_timezone", "Asia/Tokyo"]]
    box.write_boot_file("firstrun.sh", imager_script(*calls, ["set_wlan", "Other", imager_key, "NO"]))
    line = box.boot_file("cmdline.txt").strip()
    box.write_boot_file("cmdline.txt", line + IMAGER_COMMAND_LINE.encode())
    typed = dict(hostname="Aibox", wifi_name=WIFI_NAME, wifi_password=WIFI_PASSWORD, reset_password="yes")
    box.write_boot_file("aibox.txt", filled_in(box.boot_file("aibox.txt").decode(), **typed).encode("utf-16"))
    box.user = "pi"
    box.power_on()

    assert box.http("/api/login", {"password": PASSWORD})[0] != 200
    claim(box, "the page's second password")
    has(Chat(box).say("Hello"), "Hello from the script")
    wait_until("SSH answers", lambda: offers_ssh(box))
    assert box.ssh("hostname; date +%Z; ls /run/imager-ran 2>/dev/null || true") == "aibox\nJST"
    assert box.boot_file("cmdline.txt").strip() == line
    assert not re.search(rb"firstrun|problems", box.mtools("mdir", "-b", "::"), re.IGNORECASE)
    assert re.search(r"^reset_password = *\r$", box.boot_file("aibox.txt").decode("utf-16"), re.MULTILINE)
    with box.card.open("rb") as card:
        boot_partition = card.read(256 << 20)
    assert WIFI_PASSWORD.encode("utf-16-le") not in boot_partition and imager_key.encode() not in boot_partition
    return "both are applied, no block of the boot partition holds a secret, and the reset kept the model"


def system(box):
    assert box.ssh("systemctl is-system-running --wait || systemctl --failed") == "running"
    box.ssh("""
        [[ $(findmnt -no FSTYPE /) == squashfs && -z $(swapon --show) && ! -e /var/log/journal && -z $(findmnt /boot/firmware) ]]
        aibox exec --timeout 900 'set -e; curl -V; jq -V; git -v; ssh -V; pdftotext -v; python3 -m venv v; v/bin/pip -V; rm -r v'""")
    has(approved(Chat(box), "run_command", command="ping -c 1 127.0.0.1", direct_network=True, timeout=300), "1 received")
    assert unit(box, "RuntimeWatchdogUSec", of="") == "15s"
    size = int(box.ssh("df -B1 --output=size /data | tail -n 1"))
    assert size > 0.9 * (CARD_SIZE - (1 << 30))
    exposure = re.search(r"level for aibox.service: ([\d.]+)", box.ssh("systemd-analyze security aibox"))[1]
    assert float(exposure) <= 4
    return f"no unit failed, the tools run, the data partition grew to {size >> 20} MiB; exposure {exposure}"


def sandbox(box):
    doctor = box.ssh("aibox doctor", check=False)
    has(doctor, "Landlock ABI")
    has(box.ssh("aibox exec --timeout 600 'python3 -c \"bytearray(300 << 20)\"' 2>&1", check=False), "memory limit")
    return box.ssh(guest_python("boundary.py", (HERE / "../../tests/e2e/sandbox.json").read_text()))


def grants(box):
    """QEMU has the Pi's GPIO controller. Its I2C buses have nothing on them, so opening one has to do."""
    commands = {"gpioget -c 0 17": '"17"=', "i2cdetect -F 1": "SMBus", "journalctl -q -u ssh --grep listening": "port 22"}
    chat = Chat(box)
    for command, sign in commands.items():
        assert sign not in box.ssh(f"aibox exec --timeout 300 '{command}'", check=False), command
    ask(box, configure={"sandbox": {"devices": ["gpio", "i2c"], "read": ["/run/log/journal"]}})
    for command, sign in commands.items():
        has(chat.call("run_command", command=command, timeout=300), sign)
    ask(box, configure={"sandbox": None})
    return "GPIO, I2C and the journal are closed until they are granted, and then work"


def wifi(box):
    """Two simulated radios. The second is the access point."""
    network = f'network={{\nmode=2\nfrequency=2412\nssid="{WIFI_NAME}"\nproto=RSN\npairwise=CCMP\nkey_mgmt=WPA-PSK\npsk="{WIFI_PASSWORD}"\n}}'
    box.ssh(f"""modprobe mac80211_hwsim radios=2
        echo {shlex.quote(network)} >/run/access-point.conf
        systemd-run --quiet --unit access-point wpa_supplicant -i wlan1 -c /run/access-point.conf""")
    wait_until("it joins", lambda: "Key negotiation completed" in box.ssh("journalctl -u aibox-wifi"), 300)
    box.ssh("systemctl stop access-point aibox-wifi; modprobe -r mac80211_hwsim")
    return "joined a simulated WPA2 network with the name and password from aibox.txt"


def usb(box):
    stick = box.folder / "stick.img"
    stick.unlink(missing_ok=True)
    run("mkfs.vfat", "-C", stick, 32 << 10)
    box.monitor("blockdev-add", driver="file", filename=str(stick), **{"node-name": "stick"})
    box.monitor("device_add", driver="usb-storage", drive="stick", id="stick")
    wait_until("it is mounted", lambda: box.ssh("findmnt /media/usb", check=False))
    ask(box, configure={"sandbox": {"write": ["/media/usb"]}})
    box.ssh("aibox exec --timeout 300 'echo saved > /media/usb/note && sync /media/usb/note /media/usb'")
    box.monitor("device_del", id="stick")
    wait_until("it is unmounted", lambda: not box.ssh("findmnt /media/usb", check=False))
    box.monitor("blockdev-del", **{"node-name": "stick"})
    ask(box, configure={"sandbox": None})
    assert run("mtype", "-i", stick, "::note") == b"saved\n"
    return "a FAT stick was mounted when plugged in, written from the service, and unmounted when pulled"


def ask_for_time(box, text):
    """Writes as the daemon does, and returns the clock once the request is dealt with."""
    return int(box.ssh(f"""
        runs() {{ systemctl show --value -p ExecMainExitTimestampMonotonic aibox-set-time; }}
        before=$(runs)
        setpriv --reuid aibox sh -c 'echo {text} > /run/aibox/set-time'
        while [[ $(runs) == "$before" || $(runs) == 0 ]]; do sleep 1; done
        date +%s"""))


def clock(box):
    day = 86400
    now = int(time.time())
    ask(box, set_time=now + 30 * day)
    for wrong in ("soon", "-5", 1000, 9 * 10**9, 10**30):
        assert 0 <= ask_for_time(box, wrong) - now - 30 * day < day, wrong
    # It stays, so that the idle step includes time sync at work.
    box.ssh(f"""systemd-run --quiet --expand-environment=no {guest_python("time_server.py", now + 60 * day)}
        printf '[Time]\\nNTP=127.0.0.1\\n' >>/etc/systemd/timesyncd.conf
        systemctl restart systemd-timesyncd""")
    wait_until("the synced time is kept", lambda: int(box.ssh("stat -c %Y /data/system/clock")) >= now + 60 * day)
    assert ask_for_time(box, now) >= now + 60 * day
    return "the page can set it until a time server has, and five wrong requests were refused"


def watchdog(box):
    before = unit(box, "MainPID")
    box.ssh(f"kill -STOP {before}")
    began = time.monotonic()
    wait_until("it is restarted", lambda: box.is_up() and unit(box, "MainPID") != before)
    took = time.monotonic() - began
    has(box.ssh("journalctl -u aibox"), "Watchdog timeout")
    has(Chat(box).say("Hello"), "Hello from the script")
    return f"a stopped daemon was serving again after {took:.0f} s"


def idle(box):
    """QEMU keeps no count for an SD card, but any write changes the date of its file."""

    def last_write():
        return box.card.stat().st_mtime_ns

    at_first = last_write()
    Chat(box).say("Hello")
    # The conversation is put away, and the kernel writes out what it holds.
    time.sleep(120)
    before = last_write()
    assert before != at_first, "a write went unseen"
    time.sleep(600)
    assert last_write() == before, "the card was written to"
    figures = box.ssh(f"cat /proc/meminfo /proc/{unit(box, 'MainPID')}/status; stat -c 'Binary: %s' /usr/bin/aibox")
    figure = {name: int(value) for name, value in re.findall(r"^(\w+):\s+(\d+)", figures, re.MULTILINE)}
    used = (figure["MemTotal"] - figure["MemAvailable"]) / 1024
    assert used < 128, f"the system uses {used:.0f} MiB"
    daemon = f"RSS {figure['VmRSS'] / 1024:.1f} MiB, {figure['RssAnon'] / 1024:.1f} anonymous, binary {figure['Binary']} bytes"
    return f"0 bytes written in ten minutes; the system uses {used:.0f} MiB; aibox: {daemon}"


def write_until_cut(chat, label, messages, memos):
    """Notes each message and memo as soon as the box has acknowledged it."""
    try:
        while True:
            title = f"{label}-{len(messages)}-end"
            chat.send(script("memo", action="add", title=title))
            chat.until("accepted")
            messages.append(title)
            assert chat.until("tool_finished")["ok"]
            memos.append(title)
            chat.until("complete")
    except (OSError, websocket.WebSocketException):
        pass


def power_cuts(box):
    ask(box, configure={"rate_limit": {"enabled": False}})
    identity = "cat /etc/machine-id /data/system/ssh_host_key.pub /etc/wpa_supplicant/aibox.conf"
    before, began, memos, total = box.ssh(identity), int(box.ssh("date +%s")), [], 0
    for cut in range(10):
        chats = {Chat(box): [] for _ in range(2)}
        writers = [
            threading.Thread(target=write_until_cut, args=(chat, chat.id, messages, memos)) for chat, messages in chats.items()
        ]
        for writer in writers:
            writer.start()
        wait_until("both have written", lambda: all(len(messages) > 2 for messages in chats.values()))
        time.sleep(random.uniform(0, 3))
        assert all(writer.is_alive() for writer in writers)
        box.pull_plug()
        for writer in writers:
            writer.join()

        box.power_on()
        for chat, messages in chats.items():
            history = json.dumps(Chat(box, chat.id).until("history"))
            assert not (lost := [title for title in messages if title not in history]), f"cut {cut} lost the messages {lost}"
            total += len(messages)
        listed = []
        while page := ask(box, memos={"offset": len(listed)})["memos"]:
            listed += [memo["title"] for memo in page]
        assert not (lost := [title for title in memos if title not in listed]), f"cut {cut} lost the memos {lost}"
        print(f"    cut {cut + 1}: nothing lost", flush=True)
    wait_until("SSH answers", lambda: offers_ssh(box))
    assert int(box.ssh("aibox audit verify >/dev/null; date +%s")) > began, "the clock went back"
    assert box.ssh(identity) == before
    return f"ten cuts kept all {total} messages and {len(memos)} memos, the session, the time and the audit chain"


def release_files(image):
    size = image.stat().st_size
    assert size <= 300e6, f"the image has {size} bytes"
    run("sha256sum", "--check", f"{image.name}.sha256", cwd=image.parent)
    manifest = json.loads((image.parent / "aibox.rpi-imager-manifest").read_text())
    (entry,) = (entry for entry in manifest["os_list"] if entry["url"].endswith(image.name))
    assert entry["image_download_sha256"] == hashlib.sha256(image.read_bytes()).hexdigest()
    return f"{size / 1e6:.0f} MB, with the right checksum and manifest"


OPTIONAL = {step.__name__: step for step in (system, sandbox, grants, wifi, usb, clock, watchdog, idle, power_cuts)}


def passes(step, box):
    try:
        print(f"ok    {step.__name__}: {step(box)}", flush=True)
        return True
    except Exception:
        console = (box.folder / "console.log").read_text(errors="replace")[-1000:]
        journal = box.ssh("journalctl -n 30", check=False)
        print(f"FAIL  {step.__name__}", traceback.format_exc(), console, journal, sep="\n", flush=True)
        return False


def main(image, *names):
    if unknown := set(names) - OPTIONAL.keys():
        sys.exit(f"error: there is no step {', '.join(unknown)}. There are: {', '.join(OPTIONAL)}")
    print(f"ok    release_files: {release_files(Path(image))}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        box = Box(Path(folder), provider.start())
        box.flash(image)
        try:
            is_set_up = passes(first_boot, box) and passes(settings, box)
            return is_set_up and all([passes(OPTIONAL[name], box) for name in names or OPTIONAL])
        finally:
            box.pull_plug()


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
