# shellcheck shell=bash
# Helpers shared by the project's scripts. Sourcing this moves to the repository's root.
# Every helper writes to stderr, so that a script's stdout holds only its result.

cache=$(realpath -m "${AIBOX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/aibox}")
mkdir -p "$cache"
export AIBOX_CACHE=$cache

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "sudo is not installed. Run this as root, then try again: $*"
  fi
}

# apt_install PACKAGE...: asks for root only when a package is missing.
apt_install() {
  have apt-get || {
    say "This is not Debian. Continuing as if these were installed: $*"
    return
  }
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || have sudo ||
    die "packages are missing and sudo is not installed. As root, run: apt-get install ${missing[*]}"

  say "Installing ${missing[*]}"
  # One broken third-party source fails the update, yet Debian's own lists are usable.
  as_root apt-get -qq update >&2 || say "Some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    install --no-install-recommends "${missing[@]}" >&2 </dev/null ||
    die "could not install ${missing[*]}"
}

# download URL FILE: resumes a broken download, and FILE appears only when it is whole.
download() {
  [[ -f $2 ]] && return
  mkdir -p "$(dirname "$2")"
  curl --fail --location --progress-bar --retry 2 --connect-timeout 20 \
    --speed-limit 1000 --speed-time 300 --continue-at - --output "$2.part" "$1" >&2 &&
    mv "$2.part" "$2"
}

need_micromamba() {
  have micromamba && return
  local platform=linux-64
  [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
  apt_install ca-certificates curl
  download "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" \
    "$cache/bin/micromamba" ||
    die "could not download micromamba. Put it on PATH and try again: https://mamba.readthedocs.io/en/stable/installation/micromamba-installation.html"
  chmod +x "$cache/bin/micromamba"
  PATH=$PATH:$cache/bin
}

# conda_install NAME SPEC...: makes the environment $cache/NAME from conda-forge, once.
conda_install() {
  local prefix=$cache/$1
  [[ -f $prefix/.complete ]] && return
  say "Installing $1 from conda-forge"
  shift
  need_micromamba
  rm -rf "$prefix"
  # Its --quiet would hide the cause of a failure too.
  micromamba create --yes --root-prefix "$cache/mamba" --prefix "$prefix" \
    --override-channels -c conda-forge "$@" &>"$prefix.log" || {
    tail -n 20 "$prefix.log" >&2
    die "could not install $* from conda-forge"
  }
  touch "$prefix/.complete"
}

rust_version() { rustc --version 2>/dev/null | cut -d' ' -f2; }

rust_is_at_least() {
  have cargo && printf '%s\n' "$1" "$(rust_version)" | sort --version-sort --check=quiet
}

# Leaves the user's default toolchain and shell profile alone.
install_rust_with_rustup() {
  if ! have rustup; then
    download https://sh.rustup.rs "$cache/rustup-init.sh" &&
      sh "$cache/rustup-init.sh" -y --no-modify-path --profile minimal --default-toolchain "$1" >&2
    return
  fi
  RUSTUP_TOOLCHAIN=$1 rustc --version &>/dev/null ||
    rustup toolchain install "$1" --profile minimal --no-self-update >&2 || return
  export RUSTUP_TOOLCHAIN=$1
}

# Puts a C compiler, and a Rust as new as Cargo.toml asks for, on PATH.
need_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  apt_install ca-certificates curl gcc libc6-dev
  rust_is_at_least "$wanted" && return

  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  rust_is_at_least "$wanted" && return

  if [[ ! -f $cache/rust-$wanted/.complete ]]; then
    say "Installing Rust $wanted"
    install_rust_with_rustup "$wanted" && return
    say "rustup could not install it"
  fi
  conda_install "rust-$wanted" "rust=$wanted"
  PATH=$cache/rust-$wanted/bin:$PATH
}

# Cargo's output folder, which the environment or a Cargo config can move.
target_dir() {
  cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

version() { sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml; }

# Where the files of a release go.
dist_dir() { mkdir -p target/dist && realpath target/dist; }

# Reads the kernel's tables, so as not to connect to someone else's server.
port_in_use() {
  grep -Eqs "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
}

# Below the range from which the kernel picks ports for outgoing connections.
free_port() {
  local port
  while port=$((20000 + RANDOM % 10000)) && port_in_use "$port"; do :; done
  echo "$port"
}

# spawn COMMAND...: starts it in the background, with its id in $!. It ends when this
# script does, even by SIGKILL. Its own process group lets its children be ended with it.
spawn() {
  setsid setpriv --pdeathsig TERM env --default-signal "$@" </dev/null &
  trap stop_spawned EXIT
}

stop_spawned() {
  local pid
  for pid in $(jobs -pr); do
    kill -- "-$pid" 2>/dev/null || true
  done
  wait
}

# wait_for_url URL PID: succeeds once URL does; fails if PID ends or five minutes pass.
wait_for_url() {
  local deadline=$((SECONDS + 300))
  until curl --fail --silent --noproxy '*' --max-time 5 --output /dev/null "$1"; do
    kill -0 "$2" 2>/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}
