"""The boot partition's settings, with a folder for the card. scripts/test runs these."""

import base64
import sys
import tempfile
import unittest
from pathlib import Path

from samples import IMAGER_COMMAND_LINE, filled_in, imager_script

IMAGE = Path(__file__).parent.parent
sys.path.insert(0, str(IMAGE / "root/usr/lib/aibox"))

from bootsettings import card

TEMPLATE = (IMAGE / "boot/aibox.txt").read_text()
KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32))).decode()

# The example in IEEE 802.11: the network "IEEE" with the password "password".
WIFI = {"ssid": b"IEEE".hex(), "key": "f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"}
TYPED = filled_in(
    TEMPLATE, wifi_name="IEEE", wifi_password="password", wifi_country="uk", hostname="Kitchen.local",
    timezone="america/new york", ssh_key=f"{KEY} me@laptop",
)
MEANT = {"wifi": WIFI, "wifi_country": "GB", "hostname": "kitchen", "timezone": "America/New_York", "ssh_key": [KEY]}


class Settings(unittest.TestCase):
    def setUp(self):
        self.card = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.store = Path(self.enterContext(tempfile.TemporaryDirectory())) / "settings.json"
        self.resets = 0

    def reset(self):
        self.resets += 1
        return True

    def boot(self, text=None, name="aibox.txt"):
        if text is not None:
            (self.card / name).write_bytes(text.encode() if isinstance(text, str) else text)
        intake = card.take_in(self.card, self.store, self.reset)
        self.edits = card.changes(self.card, intake)
        card.write(self.card, self.edits)
        return intake.settings

    def problems(self):
        return (card.contents(self.card / "aibox-problems.txt") or b"").decode()

    def test_the_untouched_file_sets_and_writes_nothing(self):
        self.assertEqual((self.boot(TEMPLATE), self.edits, self.resets), ({}, {}, 0))

    def test_every_way_of_saving_means_the_same_and_loses_only_its_password(self):
        for encoding, mark in [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]:
            for end in ("\n", "\r\n", "\r"):
                with self.subTest(encoding=encoding, mark=mark, end=end):
                    self.store.unlink(missing_ok=True)
                    text = mark + TYPED.replace("\n", end)
                    self.assertEqual(self.boot(text.encode(encoding)), MEANT)
                    wiped = text.replace("wifi_password = password", "wifi_password =" + " " * 9)
                    self.assertEqual((self.card / "aibox.txt").read_bytes(), wiped.encode(encoding))
                    self.assertEqual((self.boot(), self.edits), (MEANT, {}))

    def test_ways_of_typing(self):
        for text in (
            "WiFi Name: IEEE\nWI-FI-PASSWORD=password",
            "  wifi_name\u00a0=\t“IEEE”  \n\n\nwifi_password ＝ ‘password’",
            f'ssid="IEEE"\nwifi_password={WIFI["key"].upper()}',
        ):
            self.store.unlink(missing_ok=True)
            self.assertEqual((self.boot(text, "aibox.txt.txt"), self.problems()), ({"wifi": WIFI}, ""), text)

    def test_a_password_is_taken_as_it_stands_and_kept_nowhere(self):
        keys = set()
        for password in ("a#b=c: d'é", "a#b=c: d'è", '" spaces around "', "spaces around"):
            text = f"wifi_name = 家 #1\nwifi_password = {password}\nhostname = box # mine\n"
            settings = self.boot(text)
            keys.add(settings["wifi"]["key"])
            self.assertEqual((bytes.fromhex(settings["wifi"]["ssid"]).decode(), settings["hostname"]), ("家 #1", "box"))
            left = (self.card / "aibox.txt").read_bytes()
            self.assertEqual(len(left), len(text.encode()))
            self.assertNotIn(password.encode(), left + self.store.read_bytes())
        self.assertEqual((len(keys), self.store.stat().st_mode & 0o777), (4, 0o600))

    def test_a_mistake_is_named_and_leaves_the_box_as_it_was(self):
        self.boot(TYPED)
        good = (self.card / "aibox.txt").read_text()
        for text, cause in [
            (filled_in(good, hostname="my box"), "cannot be a host name"),
            (filled_in(good, timezone="../../etc/passwd"), "not a known time zone"),
            (filled_in(good, wifi_country="Norway"), "two letters"),
            (filled_in(good, ssh_key=KEY[:-8]), "not a whole public key"),
            (filled_in(good, ssh_key="-----BEGIN OPENSSH PRIVATE KEY-----"), "not a whole public key"),
            (filled_in(good, wifi_password="hunter2"), "8 to 63"),
            (filled_in(good, wifi_name="Another"), "needs a wifi_password"),
            (filled_in(good, wifi_name="x" * 33), "32 bytes"),
            (filled_in(good, wifi_name="", wifi_password="hunter2hunter2"), "wifi_name is needed"),
            (filled_in(good, reset_password="please"), "yes or no"),
            (good + "hostname = other\n", "set twice"),
            ("hunter2\n" + good, "line 1: expected a name"),
            (good.replace("wifi_name", "wifi_nmae"), "expected a name"),
            ("{\\rtf1\\ansi hostname = x}", "rich text"),
            ("wifi_name = Café".encode("cp1252"), "UTF-8"),
            ("hostname = x".encode("utf-16-le"), "UTF-8"),
            ("#" * 70000, "64 KiB"),
        ]:
            with self.subTest(cause):
                self.assertEqual(self.boot(text), MEANT)
                self.assertIn(cause, self.problems())
                self.assertNotIn("hunter2", self.problems())
                self.assertEqual((self.boot(), self.edits), (MEANT, {}))
        self.assertEqual((self.boot(good), self.problems(), self.resets), (MEANT, "", 0))

    def test_emptying_a_value_undoes_it_but_losing_the_file_does_not(self):
        self.boot(TYPED)
        (self.card / "aibox.txt").unlink()
        self.assertEqual(self.boot(), MEANT)
        self.assertEqual(self.boot(TEMPLATE), {})

    def test_an_old_name_of_a_time_zone(self):
        self.assertEqual(self.boot("timezone = Asia/Calcutta"), {"timezone": "Asia/Kolkata"})

    def test_an_open_network_has_to_be_asked_for(self):
        self.assertEqual(self.boot("wifi_name = a"), {})
        self.assertEqual(self.boot("wifi_name = a\nwifi_password = None"), {"wifi": {"ssid": "61", "key": ""}})

    def test_a_reset_happens_once_and_a_failed_one_is_tried_again(self):
        self.reset, working = lambda: False, self.reset
        self.boot("reset_password = YES")
        self.assertIn("could not be reset", self.problems())
        self.reset = working
        self.boot()
        self.boot()
        self.assertEqual((self.resets, self.problems()), (1, ""))

    def test_imagers_settings_last_and_the_file_overrides_them(self):
        (self.card / "cmdline.txt").write_text(f"quiet{IMAGER_COMMAND_LINE} last")
        script = imager_script(
            ["set_hostname", "pi"], ["enable_ssh", "-k", f"{KEY} it's mine"], ["userconf", "me", "$y$j9T$a$b"],
            ["set_wlan", "-h", "IEEE", WIFI["key"], "DE"], ["set_keymap", "de"], ["set_timezone", "Europe/Berlin"],
        )
        meant = {"hostname": "pi", "ssh_key": [KEY], "user": "me", "password_hash": "$y$j9T$a$b", "wifi": WIFI}
        meant |= {"wifi_country": "DE", "timezone": "Europe/Berlin"}
        self.assertEqual(self.boot(script, "firstrun.sh"), meant)
        self.assertEqual([path.read_text().strip() for path in self.card.iterdir()], ["quiet last"])
        self.assertEqual(self.boot(TEMPLATE), meant)
        changed = {"hostname": "box", "ssh_key": [], "ssh_password": False}
        self.assertEqual(self.boot("hostname = box\nssh_key = off"), meant | changed)

    def test_imagers_rarer_forms(self):
        script = imager_script(["enable_ssh"], ["set_wlan", "a", "", ""], ["set_hostname", "no_good"])
        self.assertEqual(self.boot(script, "firstrun.sh"), {"ssh_password": True, "wifi": {"ssid": "61", "key": ""}})
        self.assertIn("Imager", self.problems())
        script = f"network={{\n\tssid=hex:ff41\n\tkey_mgmt=WPA-PSK SAE\n\tpsk={WIFI['key']}\n}}\n"
        self.assertEqual(self.boot(script, "firstrun.sh"), {"wifi": WIFI | {"ssid": "ff41"}})
