"""The settings in the firstrun.sh that Raspberry Pi Imager writes. The script is read, never run."""

import re
import shlex

from . import values

CALL = re.compile(r"^\s*/usr/lib/\S+/(?:imager_custom|(?=userconf ))(.*)$", re.MULTILINE)

# The only place where Imager puts a network's name that is not UTF-8.
RAW_NETWORK = re.compile(r"^\tssid=hex:([0-9a-f]+)$(?:.*?^\tpsk=(\w+)$)?", re.MULTILINE | re.DOTALL)


def read(script):
    """Returns the settings and a list of problems."""
    settings, problems = {}, []
    if network := RAW_NETWORK.search(script):
        settings["wifi"] = {"ssid": network[1], "key": network[2] or ""}
    for call in CALL.findall(script):
        try:
            settings |= read_call(shlex.split(call))
        except ValueError as error:
            problems.append(str(error))
    return settings, problems


def read_call(words):
    match words:
        case ["set_hostname", name]:
            return {"hostname": values.hostname(name)}
        case ["set_timezone", zone]:
            return {"timezone": values.timezone(zone)}
        case ["enable_ssh"]:
            return {"ssh_password": True}
        case ["enable_ssh", "-k", *keys]:
            return {"ssh_key": [values.ssh_key(key) for key in keys]}
        case ["userconf", name, password_hash]:
            return {"user": values.user(name), "password_hash": password_hash}
        # A hidden network's -h needs no heed: every network is asked for by name.
        case ["set_wlan", *_, name, password, country]:
            ssid = values.wifi_name(name).encode()
            wifi = {"ssid": ssid.hex(), "key": values.wifi_key(ssid, values.wifi_password(password or "none"))}
            return {"wifi": wifi} | ({"wifi_country": values.country(country)} if country else {})
    return {}


def clean_command_line(line):
    return re.sub(r" systemd\.(run\w*=\S+|unit=kernel-command-line\.target)", "", line)
