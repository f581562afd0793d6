# For `dev`: installs what is missing, and builds for CPython $version in $venv and $folder.

readonly LLVM=22
readonly PACKAGES=(
  "llvm-$LLVM-dev" "clang-$LLVM" "lld-$LLVM" "clang-format-$LLVM" "clang-tidy-$LLVM"
  libabsl-dev libsleef-dev libgtest-dev libgmock-dev libbenchmark-dev zlib1g-dev libzstd-dev
  nlohmann-json3-dev libzip-dev libssl-dev libopenblas-dev libdlpack-dev qemu-user openmpi-bin
)

readonly COMPILER=(
  -C build.targets=_native -C cmake.define.CMAKE_LINKER_TYPE=LLD
  -C cmake.define.CMAKE_C_COMPILER="clang-$LLVM" -C cmake.define.CMAKE_CXX_COMPILER="clang++-$LLVM"
)
build_settings=(-C cmake.define.CMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG")

say() {
  echo "dev: $*" >&2
}

fail() {
  say "$@"
  exit 1
}

# Shows a command's output only if it fails.
logged() {
  local log=$folder/$1.log
  mkdir -p "$folder"
  "$@" >"$log" 2>&1 || { tail -n 60 "$log" >&2; fail "$1 failed; see $log"; }
}

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

apt_install() {
  local missing=() package
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null || ((EUID != 0)); then
    fail "these Debian packages are needed, and installing them takes root and apt:
  sudo apt-get install ${missing[*]}"
  fi
  say "installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
  # It may have replaced system headers that these were made from.
  [[ ! -d build ]] || find build -name '*.pch' -delete
}

# Prints the first CPython 3.11 that can make a virtual environment and has its headers.
find_python() {
  local candidate
  for candidate in ${PYTHON:-python3.11 python3 /usr/bin/python3.11}; do
    "$candidate" - 2>/dev/null <<'PYTHON' && return 0
import ensurepip, os, sys, sysconfig
assert sys.version_info[:2] == (3, 11)
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(sys.executable)
PYTHON
  done
  return 1
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1
  shift
  [[ $(cat "$prefix/installed" 2>/dev/null) != "$*" ]] || return 0
  command -v micromamba >/dev/null ||
    fail "this needs $* from conda-forge, and micromamba is not on the PATH.
Install it, or keep to what needs none, such as ./dev test $DEFAULT"
  say "installing $* from conda-forge"
  rm -rf "$prefix"
  logged micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/installed"
}

make_venv() {
  local python
  if [[ $version == "$DEFAULT" ]]; then
    find_python >/dev/null || apt_install python3.11-dev python3.11-venv
    python=$(find_python) || fail "CPython 3.11 was not found; name it in PYTHON"
  else
    conda_install "$ROOT/.venvs/cpython-$version" "python=$version"
    python=$ROOT/.venvs/cpython-$version/bin/python
  fi
  # Even over conda-forge's prefix, whose libraries CMake would otherwise prefer to Debian's.
  "$python" -m venv "$venv"
}

set_up() {
  apt_install "${PACKAGES[@]}"
  [[ -x $venv/bin/python && -x $venv/bin/pip ]] || make_venv
  export PATH="$venv/bin:/usr/lib/llvm-$LLVM/bin:$PATH"

  if ! cmp -s pyproject.toml "$venv/installed-pyproject.toml"; then
    say "installing the Python tools into ${venv#"$ROOT/"}"
    pip install -qq --upgrade 'pip>=25.1'
    pip install -qq --no-compile --group "$group"
    rm -f "$folder/installed"
    cp pyproject.toml "$venv/installed-pyproject.toml"
  fi
}

# The first build goes through scikit-build-core; later ones reuse the folder that it configured.
build() {
  set_up
  if [[ -f $folder/installed ]]; then
    flock "$folder" cmake --build "$folder" --target _native "$@" -- --quiet >&2
    cmake --install "$folder" --prefix "$(<"$folder/installed")" >/dev/null
    python -m compileall -q python/stillframe
    return
  fi
  say "building for CPython $version (a few minutes, the first time)"
  logged pip install -v --no-build-isolation --editable . -C build-dir="$folder" "${COMPILER[@]}" \
    -C cmake.define.STILLFRAME_DEVELOPER=ON "${build_settings[@]}"
  python -c 'import sysconfig; print(sysconfig.get_path("platlib"))' >"$folder/installed"
  (($# == 0)) || build "$@"
}
