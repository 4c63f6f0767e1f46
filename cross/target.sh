# shellcheck shell=bash disable=SC2154 # $cache is set by scripts/common.sh
# Installs what a musl target needs: a C compiler and Rust's standard library.

# need_c_compiler ARCH: the compiler and linker that .cargo/config.toml names.
need_c_compiler() {
  local debian_arch=arm64
  [[ $1 == x86_64 ]] && debian_arch=amd64
  have "$1-linux-musl-gcc" && have "$1-linux-gnu-gcc" && return

  if [[ $1 != "$(uname -m)" ]]; then
    as_root dpkg --add-architecture "$debian_arch"
    apt_install "gcc-${1/_/-}-linux-gnu"
  fi
  apt_install "musl-dev:$debian_arch"
}

# build_libunwind ARCH SOURCE OUT. Debian's libgcc_eh.a is no substitute: it needs glibc.
build_libunwind() (
  local source=$2/src/llvm-project/libunwind
  local cc=("$1-linux-musl-gcc" -c -O2 -fPIC -funwind-tables -fvisibility=hidden -w
    -DNDEBUG -D_LIBUNWIND_IS_NATIVE_ONLY -I "$source/include")
  cd "$3" || exit
  "${cc[@]}" -std=c99 -fexceptions "$source"/src/UnwindLevel1{,-gcc-ext}.c
  "${cc[@]}" "$source"/src/UnwindRegisters{Save,Restore}.S
  "${cc[@]}" -nostdinc++ -fno-exceptions -fno-rtti "$source/src/libunwind.cpp"
  "$1-linux-gnu-ar" rcs libunwind.a ./*.o
  rm ./*.o
)

# copy_c_runtime ARCH OUT: the files that rustc links into every static program.
copy_c_runtime() {
  local gcc_dir
  gcc_dir=$(dirname "$("$1-linux-gnu-gcc" -print-libgcc-file-name)")
  cp "/usr/lib/$1-linux-musl"/{*crt*.o,libc.a} "$gcc_dir"/crt{begin,end}*.o "$2"
}

# compile_std TARGET SOURCE WORK: Cargo builds std only as a crate's dependency, so this
# builds an empty crate. The libraries land in WORK/lib.
compile_std() (
  cd "$3" || exit
  mkdir src
  touch src/lib.rs
  printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >Cargo.toml
  # Bitcode is what lets link-time optimisation reach into std.
  local flags=(-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -L "$3/lib/self-contained")
  RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$2/library \
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
    cargo build --release --target "$1" --target-dir target \
    -Zbuild-std=std,panic_unwind,panic_abort,test >&2
  cp "target/$1/release/deps"/*.{rlib,rmeta} lib
  rm lib/libempty-*
)

# install_std_from_source TARGET LIBDIR: does what `rustup target add` would have done.
install_std_from_source() {
  local arch=${1%%-*} work=$cache/std-$1 version source install=()
  version=$(rust_version)
  source=$cache/rust-src-$version/lib/rustlib/src/rust

  say "Building Rust's standard library for $1"
  if [[ $arch == "$(uname -m)" ]]; then
    apt_install g++
  else
    apt_install "g++-${arch/_/-}-linux-gnu"
  fi
  conda_install "rust-src-$version" --no-deps "rust-src==$version"
  rm -rf "$work"
  mkdir -p "$work/lib/self-contained"
  build_libunwind "$arch" "$source" "$work/lib/self-contained"
  copy_c_runtime "$arch" "$work/lib/self-contained"
  compile_std "$1" "$source" "$work"

  [[ -w $(rustc --print sysroot)/lib/rustlib ]] || install=(as_root)
  "${install[@]}" mkdir -p "$2"
  "${install[@]}" cp -r "$work/lib/." "$2"
  rm -rf "$work"
}

need_std() {
  local libdir
  libdir=$(rustc --print target-libdir --target "$1")
  compgen -G "$libdir/libstd-*.rlib" >/dev/null && return
  # rustup can succeed on a toolchain that is not the one on PATH, so look again.
  have rustup && rustup target add "$1" >&2 &&
    compgen -G "$libdir/libstd-*.rlib" >/dev/null && return
  install_std_from_source "$1" "$libdir"
}
