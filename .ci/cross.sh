# What the scripts here share: installing packages, and toolchains for other systems.

rust_version=1.94.0

# Installs those of Debian's packages that are missing.
need() {
  local missing=() sudo=()
  for package in "$@"; do
    dpkg -s "$package" >/dev/null 2>&1 || missing+=("$package")
  done
  [ ${#missing[@]} != 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The usual toolchain serves if it has the target's library. Otherwise conda-forge has one, with this package for the target.
use_toolchain_for() {
  local target=$1 package=$2 part=${3:-$1} verb=create
  ! compgen -G "$(rustc --print sysroot)/lib/rustlib/$target/lib/libstd-*" >/dev/null || return 0
  toolchain=${PERIGORD_CROSS_TOOLCHAIN:-${XDG_CACHE_HOME:-$HOME/.cache}/perigord/rust-$rust_version-cross}
  if [ ! -d "$toolchain/lib/rustlib/$part" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "Run 'rustup target add $target', or install micromamba." >&2
      exit 1
    fi
    [ ! -d "$toolchain" ] || verb=install
    micromamba $verb -q -y -p "$toolchain" -c conda-forge "rust=$rust_version" "$package=$rust_version"
  fi
  export PATH=$toolchain/bin:$PATH
  export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
  # Two compilers in one directory would keep rebuilding each other's build scripts and macros.
  export CARGO_BUILD_BUILD_DIR=${CARGO_TARGET_DIR:-target}/cross-build
}

# Type-checks and lints the workspace.
lint_for() {
  use_toolchain_for "$1" "rust-std-$1"
  cargo clippy --locked --workspace --all-targets --all-features --target "$1" -- -D warnings
}
