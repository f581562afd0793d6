# For `dev`: runs one build under another patch release of its CPython, as a wheel has to.

# They use the frame hook, frames, thread states, monitoring and the layouts of objects.
readonly TESTS_OF_LAYOUTS=(
  layouts accelerated_functions breaks classes generators hand_back interruptions recursion
)

# The build is for the newest release or for the machine's, so the first is the furthest from it.
test_patch_release() {
  local release=${RELEASE:-$version.0}
  local prefix=$ROOT/.venvs/cpython-$release other=$ROOT/.venvs/$release
  build
  conda_install "$prefix" "python=$release"
  # The other interpreter gets the packages of the build's environment, and the build among them.
  "$prefix/bin/python" -m venv --clear --without-pip "$other"
  echo "import site; site.addsitedir('$(<"$folder/installed")')" \
    >"$other/lib/python$version/site-packages/build.pth"
  say "testing the build for $(python --version) under CPython $release"
  local files=("${TESTS_OF_LAYOUTS[@]/#/tests/python/test_}")
  "$other/bin/python" -m pytest "${files[@]/%/.py}" "$@"
}
