# shellcheck shell=bash
# Makes the root file system: the base system, a kernel's modules, the package and image/root.

enabled_units=(aibox.service aibox-settings.service aibox-set-time.path aibox-save-time.timer aibox-last-time.service
  aibox-synced.path aibox-wifi.service systemd-networkd.service systemd-resolved.service ssh.service)

# What these would update is read-only, or in RAM and made afresh at each boot.
masked_units=(ldconfig.service systemd-{hwdb-update,journal-catalog-update,sysusers,update-done,firstboot}.service
  systemd-{machine-id-commit,random-seed,pstore,remount-fs,networkd-wait-online,binfmt}.service sshd-keygen.service
  dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service wpa_supplicant.service)
# An idle box leaves its card alone.
masked_units+=(fstrim.timer)

# The first would run Imager's script, which is only read here. The second would offer SSH unasked.
masked_generators=(systemd-{run,ssh,gpt-auto,sysv,hibernate-resume,tpm2,rc-local,system-update}-generator)

# inside ROOT COMMAND...: shows its output only if it fails.
inside() {
  local output
  output=$(chroot "$@" 2>&1) || die "${*:2} failed in the image: $output"
}

# make_root KERNEL PACKAGE ROOT
make_root() {
  local root=$3 base generator
  base=$(base_system)
  cp -a "$base" "$root"
  install_modules "$1" "$root"
  install_wifi_firmware "$root"
  cp -r "$1/usr/share/doc"/linux-image-* "$root/usr/share/doc"
  cat "$1/versions" "$(firmware)/versions" >"$root/usr/share/doc/unpacked-packages"
  dpkg-deb --fsys-tarfile "$2" | tar -x --no-overwrite-dir -C "$root"
  tar -c --owner=0 --group=0 --mode=u+rw,go=rX --exclude=__pycache__ -C image/root . | tar -x -C "$root"

  mkdir -p "$root"/{data,boot/firmware,media/usb,var/lib/aibox,etc/systemd/system-generators}
  ln -s /data/etc "$root/etc/aibox"
  ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
  for generator in "${masked_generators[@]}"; do ln -s /dev/null "$root/etc/systemd/system-generators/$generator"; done
  need_emulator
  inside "$root" systemd-sysusers
  inside "$root" systemctl enable "${enabled_units[@]}"
  inside "$root" systemctl mask "${masked_units[@]}"
  inside "$root" python3 -m compileall /usr/lib/aibox

  # Nothing that should be one box's own, and nothing of the machine that built it.
  rm -rf "$root"/{etc/ssh/ssh_host_*,var/lib/dbus/machine-id,var/lib/systemd/random-seed,var/log/*,var/cache/*,etc/apt}
  : >"$root/etc/machine-id"
  echo aibox >"$root/etc/hostname"
  # The clock never starts before this file's date.
  touch "$root/usr/lib/clock-epoch"
}

install_wifi_firmware() (
  cd "$(firmware)" || exit
  cp -a --parents usr/lib/firmware/{brcm,cypress}/*fmac434[35][056]-sdio.* usr/share/doc/firmware-brcm80211/copyright "$1"
)
