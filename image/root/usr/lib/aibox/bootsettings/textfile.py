"""aibox.txt, as an editor on any system saves it."""

import codecs
import re
from dataclasses import dataclass, field

from . import values

LARGEST = 64 << 10

CHECKS = {
    "wifi_name": values.wifi_name,
    "wifi_password": values.wifi_password,
    "wifi_country": values.country,
    "hostname": values.hostname,
    "timezone": values.timezone,
    "ssh_key": lambda text: "off" if text.lower() == "off" else values.ssh_key(text),
    "reset_password": values.yes_or_no,
}
SPELLINGS = {name.replace("_", ""): name for name in CHECKS} | {"ssid": "wifi_name", "wifissid": "wifi_name"}

# A "#" in these is part of the value.
VERBATIM = ("wifi_name", "wifi_password")

# TextEdit curls quotes as they are typed.
QUOTED = re.compile(r"""["“”„](.*)["“”]|['‘’](.*)['‘’]""")


class Unreadable(Exception):
    pass


@dataclass
class TextFile:
    """`found` has each good value. `faulty` names the settings that have a bad one."""

    text: str
    encoding: str
    found: dict = field(default_factory=dict)
    faulty: set = field(default_factory=set)
    problems: list = field(default_factory=list)
    places: dict = field(default_factory=dict)

    def erased(self, names):
        """The file with those values blanked. Its length stays, so it can be written over itself."""
        text = self.text
        for start, end in sorted((place for name in names for place in self.places.get(name, ())), reverse=True):
            width = len(text[start:end].encode(self.encoding)) // len(" ".encode(self.encoding))
            text = text[:start] + " " * width + text[end:]
        return text.encode(self.encoding)


def read(data):
    if len(data) > LARGEST:
        raise Unreadable("it is larger than 64 KiB")
    if data.startswith(b"{\\rtf"):
        raise Unreadable("it was saved as rich text. In TextEdit, choose Format, Make Plain Text, and save it again")
    encoding = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")
    try:
        file = TextFile(data.decode(encoding), encoding)
    except UnicodeDecodeError:
        file = None
    if file is None or "\0" in file.text:
        raise Unreadable("it is not in UTF-8. Choose Save As, and pick UTF-8 as the encoding")

    for number, line in enumerate(re.finditer(r"\ufeff*([^\r\n]*)(?:\r\n?|\n|$)", file.text), 1):
        try:
            read_line(file, line[1], line.start(1))
        except ValueError as error:
            file.problems.append(f"line {number}: {error}")
    return file


def read_line(file, line, start):
    if not line.strip() or line.lstrip().startswith("#"):
        return
    # The line is never quoted, since it could be a password in the wrong place.
    parts = re.fullmatch(r"([^=:＝：]*)[=:＝：](.*)", line)
    name = parts and SPELLINGS.get(re.sub(r"[\s_-]", "", parts[1].lower()))
    if not name:
        raise ValueError(f"expected a name, `=` and a value. The names are {', '.join(CHECKS)}")
    text = (parts[2] if name in VERBATIM else parts[2].partition("#")[0]).strip()
    if quoted := QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex]
    if not text:
        return
    try:
        value = CHECKS[name](text)
        if name == "ssh_key":
            value = [*file.found.get(name, ()), value]
        elif file.found.get(name, value) != value:
            raise ValueError("it is set twice, to different values. Delete one")
    except ValueError as error:
        file.faulty.add(name)
        raise ValueError(f"{name}: {error}") from None
    file.found[name] = value
    file.places.setdefault(name, []).append((start + parts.start(2), start + parts.end(2)))
