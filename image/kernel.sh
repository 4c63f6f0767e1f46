# shellcheck shell=bash disable=SC2154 # $work is set by image/build
# Puts an unpacked Debian kernel in the image. Debian's own hooks would do this under emulation,
# and make an initramfs many times the size.

release_of() { basename "$1"/usr/lib/modules/*; }

# copy_modules KERNEL ROOT: copies the modules whose paths come on standard input, and those that they need.
copy_modules() (
  local release target
  release=$(release_of "$1")
  target=$2/usr/lib/modules/$release
  cd "$1/usr/lib/modules/$release" || exit
  mkdir -p "$target"
  awk -F'[: ]+' 'NR == FNR { wanted[$0]; next } $1 in wanted { for (i = 1; i <= NF; i++) if ($i) print $i }' \
    - modules.dep | sort -u | xargs cp --parents -t "$target" modules.{builtin,builtin.modinfo,order}
)

all_modules() {
  local list
  list=$1/usr/lib/modules/$(release_of "$1")/modules.dep
  [[ -f $list ]] || depmod --basedir "$1/usr" "$(release_of "$1")"
  cut -d: -f1 "$list"
}

# install_modules KERNEL ROOT
install_modules() {
  local folders all unused kept
  folders=$(words_of image/modules-unused | tr ' ' '\n')
  all=$(all_modules "$1")
  unused=$(grep -v '^+' <<<"$folders" | paste -sd'|')
  kept=$(sed -n 's/^+//p' <<<"$folders" | paste -sd'|')
  { grep -Ev "^kernel/($unused)/" <<<"$all" && grep -E "^kernel/($kept)" <<<"$all"; } | copy_modules "$1" "$2"
  depmod --basedir "$2/usr" "$(release_of "$1")"
}

# make_initramfs KERNEL: writes it to standard output.
make_initramfs() {
  local tree=$work/initramfs
  mkdir -p "$tree"/{bin,dev,proc,sys,root}
  ln -s usr/lib "$tree/lib"
  cp "$(firmware)/usr/bin/busybox" "$tree/bin"
  cp image/init "$tree"
  all_modules "$1" | grep -E "/($(words_of image/modules-early | tr ' ' '|'))\.ko" | copy_modules "$1" "$tree"
  find "$tree" -name '*.ko.xz' -exec unxz {} +
  depmod --basedir "$tree/usr" "$(release_of "$1")"
  (cd "$tree" && find . | cpio --quiet --create --format=newc) | gzip
}

# install_kernel KERNEL BOOT_FOLDER
install_kernel() {
  find "$1" -type f -name 'vmlinuz*' -exec cp {} "$2/vmlinuz" \;
  find "$1" -type f -name 'bcm2*-rpi-*.dtb' -exec cp -t "$2" {} +
  make_initramfs "$1" >"$2/initrd.img"
}
