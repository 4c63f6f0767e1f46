# shellcheck shell=bash disable=SC2154 # $cache is set by scripts/common.sh
# What the images take from Debian. Each part is made once and kept in the cache: delete
# $cache/image to take in Debian's updates.

suite=trixie
parts=$cache/image

words_of() { sed 's/#.*//' "$1" | xargs; }

# Packages' install scripts are arm64 programs, and the only ones that the build emulates.
need_emulator() {
  [[ $(uname -m) == aarch64 ]] && return
  local table=/proc/sys/fs/binfmt_misc
  apt_install qemu-user-static arch-test
  [[ -e $table/register ]] || mount -t binfmt_misc binfmt_misc "$table"
  [[ -e $table/qemu-aarch64 ]] || cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$table/register"
}

# Prints the folder of the base system.
base_system() {
  local packages folder
  packages=$(words_of image/packages)
  folder=$parts/base-$(cksum <<<"$suite $packages" | cut -d' ' -f1)
  if [[ ! -d $folder ]]; then
    say "Installing Debian $suite for arm64"
    need_emulator
    mkdir -p "$parts"
    rm -rf --one-file-system "$folder.part"
    mmdebstrap --arch=arm64 --variant=essential --include="$packages" \
      --dpkgopt='path-exclude=/usr/share/'{man,info,locale,doc}'/*' \
      --dpkgopt='path-include=/usr/share/doc/*/copyright' \
      "$suite" "$folder.part" >&2 </dev/null || die "could not install the base system"
    mv "$folder.part" "$folder"
  fi
  echo "$folder"
}

# Runs an apt program on Debian's arm64 lists, apart from this machine's own.
arm_apt() {
  local state=$parts/apt
  if [[ ! -f $state/config ]]; then
    mkdir -p "$state/lists/partial" "$state/none"
    # The base system's sources, with the firmware, and with backports in place of updates.
    sed "s/$/ non-free-firmware/; s/$suite-updates/$suite-backports/" "$(base_system)/etc/apt/sources.list" >"$state/sources.list"
    cat >"$state/config" <<CONFIG
APT { Architecture arm64; Architectures { arm64; }; Sandbox::User root; };
Dir::State { Lists "$state/lists"; status /dev/null; };
Dir::Etc { SourceList "$state/sources.list"; SourceParts "$state/none"; TrustedParts /usr/share/keyrings; };
Dir::Cache "$state";
Acquire::Languages none;
CONFIG
  fi
  APT_CONFIG=$state/config "$@"
}

# unpack NAME PACKAGE...: puts their files in $parts/NAME. No script of theirs runs.
unpack() (
  local folder=$parts/$1 file
  shift
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  cd "$folder.part" || exit
  arm_apt apt-get -qq download "$@" >&2
  for file in *.deb; do
    dpkg-deb --extract "$file" .
    dpkg-deb --show "$file" >>versions
    rm "$file"
  done
  mv "$folder.part" "$folder"
)

# Prints the folder of the Pi's boot and Wi-Fi firmware, and of busybox.
firmware() {
  if [[ ! -d $parts/firmware ]]; then
    arm_apt apt-get -qq update >&2
    unpack firmware raspi-firmware firmware-brcm80211 busybox-static
  fi
  echo "$parts/firmware"
}

# kernel BOARD: prints the folder of its kernel. The Pi 5's USB and Ethernet need the one from backports.
kernel() {
  local wanted=linux-image-arm64 release packages
  if [[ ! -d $parts/kernel-$1 ]]; then
    [[ $1 == pi5 ]] && wanted+=/$suite-backports
    arm_apt apt-get -qq update >&2
    release=$(arm_apt apt-cache depends "$wanted" | sed -n 's/.*Depends: linux-image-//p')
    # Newer kernels come in several packages.
    mapfile -t packages < <(arm_apt apt-cache depends "linux-image-$release" | sed -n 's/.*Depends: \(linux-.*-arm64\)$/\1/p')
    unpack "kernel-$1" "linux-image-$release" "${packages[@]}"
  fi
  echo "$parts/kernel-$1"
}
