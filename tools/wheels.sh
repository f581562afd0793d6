# For `dev`: builds what users install, and tries it as they would.

readonly MANYLINUX=$ROOT/.venvs/manylinux
readonly PLATFORM=manylinux_2_28_x86_64

# Leaves the wheel for CPython $version and the pure one in $WHEELS. With --unoptimised, the build
# takes half the time, and its wheels stay out of dist so that nobody ships them.
build_wheels() {
  venv=$ROOT/.venvs/wheel-$version group=wheel folder=build/wheel-$version
  export WHEELS=dist
  if [[ ${1:-} == --unoptimised ]]; then
    folder+=-unoptimised WHEELS=$folder/dist
    build_settings=(-C cmake.define.CMAKE_CXX_FLAGS_RELEASE="-O0 -DNDEBUG"
      -C cmake.define.CMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF)
  fi
  set_up
  conda_install "$MANYLINUX" "llvmdev=$LLVM.1" sysroot_linux-64=2.28 gxx_impl_linux-64=14 \
    libabseil-static nlohmann_json sleef zlib zstd patchelf
  say "building the wheels for CPython $version (a few minutes, the first time)"
  rm -rf "$folder/unrepaired" "$WHEELS"/*-"cp${version/./}"-*.whl "$WHEELS"/*-any.whl
  logged pip wheel -v --no-build-isolation --no-deps --wheel-dir "$folder/unrepaired" . \
    -C build-dir="$folder" "${COMPILER[@]}" "${build_settings[@]}" \
    -C cmake.define.STILLFRAME_MANYLINUX="$MANYLINUX" \
    -C cmake.define.CMAKE_TOOLCHAIN_FILE="$ROOT/third_party/manylinux.cmake"
  PATH=$PATH:$MANYLINUX/bin logged auditwheel repair --ldpaths "$MANYLINUX/lib" --plat "$PLATFORM" \
    --only-plat --wheel-dir "$WHEELS" "$folder"/unrepaired/*.whl
  logged pip wheel --no-build-isolation --no-deps --wheel-dir "$WHEELS" . -C wheel.cmake=false
}

# try_install NAME WHAT... installs into a new environment outside the checkout, and goes there.
try_install() {
  local python=$venv/bin/python
  [[ -v outside ]] || { outside=$(mktemp -d) && trap 'rm -rf "$outside"' EXIT; }
  "$python" -m venv --without-pip "$outside/$1"
  folder=$ROOT/build logged pip --python "$outside/$1/bin/python" install --no-compile "${@:2}"
  PATH=$outside/$1/bin:$PATH
  cd "$outside"
  timed stillframe bench --no-peers --seconds 0.05 wave edit_distance kalman_tracker
}

# Runs all the Python tests on the installed wheel, and those of the files themselves.
test_wheel() {
  build_wheels "${1:-}"
  [[ ${1:-} != --unoptimised ]] || shift
  try_install wheel "$ROOT/$WHEELS"/*-"cp${version/./}"-*.whl --group "$ROOT/pyproject.toml:test"
  cd "$ROOT"
  run_pytest -o testpaths="tests/wheels tests/python" "$@"
}

# Each builds afresh with the default compiler, so this takes long.
test_sources() {
  venv=$ROOT/.venvs/wheel-$version group=wheel folder=build/wheel-$version
  set_up
  rm -f dist/*.tar.gz
  logged python -m build --sdist --no-isolation
  (try_install git "git+file://$ROOT")
  (try_install sdist "$ROOT"/dist/*.tar.gz)
}
