"""Checks each setting's value. A ValueError's text is for the owner, and never holds a secret."""

import base64
import hashlib
import re
from pathlib import Path

ZONES = Path("/usr/share/zoneinfo")


def hostname(text):
    name = text.lower().removesuffix(".local")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name) or name == "localhost":
        raise ValueError(f"`{text}` cannot be a host name. Use up to 63 letters, digits and hyphens")
    return name


def country(text):
    if not re.fullmatch(r"[A-Za-z]{2}", text):
        raise ValueError(f"`{text}` is not a country code. Use two letters, such as US or DE")
    return {"UK": "GB"}.get(text.upper(), text.upper())


def timezone(text):
    rows = (line.split() for line in (ZONES / "tzdata.zi").read_text().splitlines())
    # Debian has no files for old names such as Asia/Calcutta, so a link's row gives the present one.
    zones = {row[2 if row[0] == "L" else 1].lower(): row[1] for row in rows if row[0] in ("Z", "L")}
    if zone := zones.get(text.replace(" ", "_").lower()):
        return zone
    raise ValueError(f"`{text}` is not a known time zone. Name a region and a city, such as Europe/Oslo")


def yes_or_no(text):
    if text.lower() not in ("yes", "y", "true", "on", "1", "no", "n", "false", "off", "0"):
        raise ValueError(f"write yes or no, not `{text}`")
    return text.lower() in ("yes", "y", "true", "on", "1")


def wifi_name(text):
    if len(text.encode()) > 32:
        raise ValueError("a Wi-Fi network's name has at most 32 bytes")
    return text


def wifi_password(text):
    if text.lower() != "none" and not 8 <= len(text.encode()) <= 63 and not is_wifi_key(text):
        raise ValueError("a Wi-Fi password has 8 to 63 characters. If the network has none, write: none")
    return text


def is_wifi_key(text):
    return re.fullmatch(r"[0-9a-fA-F]{64}", text) is not None


def wifi_key(ssid, password):
    """What WPA2 derives from a password, in hex, so that the password itself is kept nowhere."""
    if password.lower() == "none":
        return ""
    if is_wifi_key(password):
        return password.lower()
    return hashlib.pbkdf2_hmac("sha1", password.encode(), ssid, 4096, 32).hex()


def ssh_key(text):
    """The key without its comment. A key that was cut short in pasting has fields that overrun it."""
    try:
        kind, encoded = text.split()[:2]
        rest, fields = base64.b64decode(encoded, validate=True), []
        while len(rest) >= 4 + (length := int.from_bytes(rest[:4])):
            fields.append(rest[4 : 4 + length])
            rest = rest[4 + length :]
        if not rest and len(fields) > 1 and fields[0] == kind.encode():
            return f"{kind} {encoded}"
    except ValueError:
        pass
    raise ValueError("that is not a whole public key. Paste the one line of a file such as id_ed25519.pub")


def user(text):
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", text):
        raise ValueError(f"`{text}` cannot be a user name")
    return text
