"""The boot partition is mounted only while this runs, and for writing only if it has to change."""

import subprocess
from pathlib import Path

from . import card, system

CARD = Path("/boot/firmware")
STORE = Path("/data/system/settings.json")

# If it cannot be mounted the folder is empty, and the stored settings hold.
is_mounted = subprocess.run(["mount", "-t", "vfat", "-o", "ro,umask=077", "/run/boot-partition", CARD]).returncode == 0
try:
    intake = card.take_in(CARD, STORE, system.reset_password)
    intake.problems += system.apply(intake.settings)
    for problem in intake.problems:
        print(problem)
    if is_mounted and (edits := card.changes(CARD, intake)):
        subprocess.run(["mount", "-o", "remount,rw", CARD], check=True)
        card.write(CARD, edits)
finally:
    if is_mounted:
        subprocess.run(["umount", CARD], check=True)
