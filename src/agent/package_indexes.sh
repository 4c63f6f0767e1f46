# shellcheck shell=sh
# Prints the URLs that the system's package managers download from. One that is absent prints nothing.
cd / || exit
export HOME=/nonexistent

python3 -I - <<'PYTHON' &
import glob, sys, sysconfig
# Without a system-wide pip, a new venv gets one of these.
for folder in "/usr/share/python-wheels", sysconfig.get_path("stdlib") + "/ensurepip/_bundled":
    sys.path += glob.glob(folder + "/pip-*.whl")
from pip._internal.configuration import Configuration
from pip._internal.models.index import PyPI

config = Configuration(isolated=False)
config.load()
settings = {}
for key, value in config.items():
    # Newer versions group the settings by file.
    settings.update(value if isinstance(value, dict) else {key: value})
named = lambda *names: [url for key, urls in settings.items() if key.split(".")[-1] in names for url in urls.split()]
urls = (named("index-url") or [PyPI.simple_url]) + named("extra-index-url", "find-links")
sys.stdout.write("".join(url + "\n" for url in urls + ["https://" + PyPI.file_storage_domain]))
PYTHON
npm config list --long | sed -n 's/^\(@.*:\)\?registry = "\(.*\)".*/\2/p' &
# shellcheck disable=SC2016 # apt expands it
apt-get indextargets --no-release-info --format '$(REPO_URI)' | sort -u &
gem sources &
go env GOPROXY | tr ',|' '\n' &
wait
