"""Takes in what the boot partition says, and wipes the secrets from it once they are stored."""

import json
import os
from dataclasses import dataclass, field

from . import imager, textfile, values

PLAIN = ("hostname", "timezone", "wifi_country", "ssh_key")


@dataclass
class Intake:
    """`edits` has new contents for files on the card, with None for one to delete."""

    imager: dict = field(default_factory=dict)
    file: dict = field(default_factory=dict)
    problems: list = field(default_factory=list)
    edits: dict = field(default_factory=dict)

    @property
    def settings(self):
        settings = self.imager | self.file
        if "off" in settings.get("ssh_key", ()):
            return settings | {"ssh_key": [], "ssh_password": False}
        return settings


def take_in(card, store, reset_password):
    """`store` keeps the settings between boots. `reset_password` is called if asked for, and says if it worked."""
    stored = store.read_bytes() if store.exists() else b"{}"
    intake = Intake(**json.loads(stored))
    read_imager(card, intake)
    read_text_file(card, intake, reset_password)
    new = json.dumps({"imager": intake.imager, "file": intake.file}, sort_keys=True).encode()
    if new != stored:
        replace(store, new)
    return intake


def read_imager(card, intake):
    script, command_line = contents(card / "firstrun.sh"), contents(card / "cmdline.txt")
    # A blank one is left by a power cut between wiping and deleting it.
    if script and script.strip():
        intake.imager, problems = imager.read(script.decode(errors="replace"))
        intake.problems += [f"Raspberry Pi Imager's settings: {problem}" for problem in problems]
    if script is not None:
        intake.edits["firstrun.sh"] = None
    if command_line and b"systemd.run" in command_line:
        intake.edits["cmdline.txt"] = imager.clean_command_line(command_line.decode()).encode().ljust(len(command_line))


def read_text_file(card, intake, reset_password):
    # Windows hides the ending, so a file that is made anew tends to get it twice.
    name = "aibox.txt.txt" if (card / "aibox.txt.txt").exists() else "aibox.txt"
    data = contents(card / name)
    if data is None:
        return
    try:
        file = textfile.read(data)
    except textfile.Unreadable as why:
        intake.problems.append(f"{name} was not read: {why}")
        return
    before = intake.file
    good = {key: value for key, value in file.found.items() if key not in file.faulty}
    # A mistake leaves that setting as it was, so that a typo does not take a working box off the network.
    unsure = file.faulty | (set(textfile.CHECKS) - set(good) if file.problems else set())
    intake.file = {key: (before if key in unsure else good).get(key) for key in PLAIN}
    intake.file["wifi"], used = choose_wifi(good, unsure, intake, before.get("wifi"), file.problems)
    intake.file = {key: value for key, value in intake.file.items() if value}
    if good.get("reset_password"):
        if reset_password():
            used.append("reset_password")
        else:
            file.problems.append("reset_password: the password could not be reset")
    if used:
        intake.edits[name] = file.erased(used)
    intake.problems += [f"{name}, {problem}" for problem in file.problems]


def choose_wifi(good, unsure, intake, before, problems):
    """Returns the network, and a list with the password's name if that was used."""
    if "wifi_name" not in good:
        if "wifi_password" in good and "wifi_name" not in unsure:
            problems.append("wifi_password: wifi_name is needed too")
        return (before if "wifi_name" in unsure or "wifi_password" in good else None), []
    ssid = good["wifi_name"].encode()
    if "wifi_password" in good:
        return {"ssid": ssid.hex(), "key": values.wifi_key(ssid, good["wifi_password"])}, ["wifi_password"]
    for known in (before, intake.imager.get("wifi")):
        if known and known["ssid"] == ssid.hex():
            return known, []
    problems.append("wifi_name: this network needs a wifi_password. If it has none, write: none")
    return before, []


def changes(card, intake):
    """The edits, with the report of problems if that differs from the one on the card."""
    report = "".join(f"{problem}.\r\n" for problem in intake.problems).encode() or None
    is_same = report == contents(card / "aibox-problems.txt")
    return intake.edits | ({} if is_same else {"aibox-problems.txt": report})


def write(card, edits):
    """Files are written over in place. That wipes their old blocks, and FAT is not safe to rearrange."""
    for name, data in edits.items():
        path = card / name
        with open(os.open(path, os.O_RDWR | os.O_CREAT), "r+b") as file:
            file.write(b" " * path.stat().st_size if data is None else data)
            file.truncate()
            file.flush()
            os.fsync(file)
        if data is None:
            path.unlink()


def contents(path):
    try:
        with path.open("rb") as file:
            return file.read(textfile.LARGEST + 1)
    except FileNotFoundError:
        return None


def replace(path, data):
    new = path.with_suffix(".new")
    with open(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file)
    new.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
