"""Turns settings into the system's own files. /etc is in RAM, so each boot starts from the defaults."""

import os
import pwd
import socket
import subprocess
from pathlib import Path

from . import values

DEFAULT_USER = "admin"


def apply(settings):
    """Returns a list of problems. One step's failure does not stop the others."""
    problems = []
    for step in (name_the_box, set_timezone, set_up_wifi, add_user):
        try:
            problems += step(settings) or []
        except subprocess.CalledProcessError as error:
            problems.append(f"{error.cmd[0]} failed with code {error.returncode}")
        except OSError as error:
            problems.append(str(error))
    return problems


def put(path, text, mode=0o644):
    Path(path).parent.mkdir(exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(text)


def name_the_box(settings):
    name = settings.get("hostname", "aibox")
    socket.sethostname(name)
    put("/etc/hostname", f"{name}\n")
    put("/etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {name}\n")


def set_timezone(settings):
    if zone := settings.get("timezone"):
        Path("/etc/localtime").unlink(missing_ok=True)
        Path("/etc/localtime").symlink_to(values.ZONES / zone)


def set_up_wifi(settings):
    if wifi := settings.get("wifi"):
        country = f"country={settings['wifi_country']}\n" if "wifi_country" in settings else ""
        key = f"psk={wifi['key']}" if wifi["key"] else "key_mgmt=NONE"
        put("/etc/wpa_supplicant/aibox.conf", f"{country}network={{\nssid={wifi['ssid']}\nscan_ssid=1\n{key}\n}}\n", 0o600)


def add_user(settings):
    """There is an account to log in to only if a key or a password was given."""
    keys, password = settings.get("ssh_key"), settings.get("password_hash")
    if not keys and not password:
        return []
    name, problems = settings.get("user", DEFAULT_USER), []
    if any(account.pw_name == name for account in pwd.getpwall()):
        problems.append(f"The user name `{name}` is the system's own, so log in as `{DEFAULT_USER}`")
        name = DEFAULT_USER
    account = ["--uid", "1000", "--gid", "users", "--groups", "systemd-journal", "--shell", "/bin/bash"]
    subprocess.run(["useradd", "--create-home", "--no-log-init", *account, "--password", password or "*", name], check=True)
    put("/etc/sudoers.d/owner", f"{name} ALL=(ALL:ALL) {'' if password else 'NOPASSWD: '}ALL\n", 0o440)
    if keys:
        put(f"/etc/ssh/authorized_keys/{name}", "".join(f"{key}\n" for key in keys))
    if keys or settings.get("ssh_password"):
        put("/etc/ssh/sshd_config.d/wanted.conf", f"PasswordAuthentication {'yes' if settings.get('ssh_password') else 'no'}\n")
    return problems


def reset_password():
    command = ["/usr/bin/aibox", "reset-password"]
    ran = subprocess.run(command, user="aibox", group="aibox", extra_groups=[], env={"AIBOX_HOME": "/var/lib/aibox"})
    return ran.returncode == 0
