# shellcheck shell=bash
# Makes and enters the conda-forge environments, which live in a cache that all checkouts share.

export ENGINE_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/libengine

fail() {
  printf '%s\n' "dev: $1" "${@:2}" >&2
  exit 1
}

conda_platform() {
  case $(uname -sm) in
    "Linux x86_64") echo linux-64 ;;
    "Linux aarch64") echo linux-aarch64 ;;
    "Linux ppc64le") echo linux-ppc64le ;;
    *) fail "libengine builds on Linux for x86_64, aarch64 or ppc64le, and this is $(uname -sm)." ;;
  esac
}

# Prints the path of a program that can create environments.
find_installer() {
  type -P micromamba || type -P mamba || type -P conda
}

# Prints the prefix of the environment that the file $1 describes, and creates it if need be. The prefix is named after
# its pins, so checkouts with different pins do not disturb each other.
environment_prefix() {
  local platform packages prefix
  platform=$(conda_platform) || exit
  mapfile -t packages < <(sed -n "/^dependencies:/,\$ { s/linux-64/$platform/; s/^ *- \([^ ]*\).*/\1/p }" "$1")
  prefix=$ENGINE_CACHE/$(basename "$1" .yml)-$(echo "${packages[*]}" | sha256sum | cut -c1-12)
  [[ -e $prefix/.complete ]] || create_environment "$prefix" "${packages[@]}" >&2 || exit
  echo "$prefix"
}

# An environment cannot be moved, so it is built in place, under a lock, and marked once it is whole.
create_environment() (
  local prefix=$1 installer
  mkdir -p "$ENGINE_CACHE" && exec 9>"$ENGINE_CACHE/install.lock" ||
    fail "cannot write to $ENGINE_CACHE. Set XDG_CACHE_HOME to a folder of yours."
  flock --nonblock 9 || { echo "Waiting for another ./dev to finish installing." && flock 9; } || exit
  [[ -e $prefix/.complete ]] && exit
  installer=$(find_installer) || exit
  echo "Installing packages into $prefix. This happens once."
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" ||
    fail "$installer could not create the environment. Check the network and the disk space, then run this again."
  touch "$prefix/.complete"
)

# Puts the programs of the environment file $1 first on PATH.
use_environment() {
  local prefix
  prefix=$(environment_prefix "$1") || exit
  PATH=$prefix/bin:$PATH
}

# Enters the build environment of the checkout $1. `micromamba run` would wait for Bazel's server to end.
use_build_environment() {
  CONDA_PREFIX=$(environment_prefix "$1/environment.yml") || exit
  export CONDA_PREFIX JAVA_HOME=$CONDA_PREFIX/lib/jvm
  PATH=$1/tools/bin:$CONDA_PREFIX/bin:$PATH
}
