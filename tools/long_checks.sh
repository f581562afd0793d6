# For `dev`: runs the checks that are too long for CI.

# Each is a command of `dev`. `test` with a version includes the tests that are marked as long.
readonly LONG_CHECKS=(
  "test all" "test-wheel 3.15" "old-numpy" "same-bits" "sanitize" "language"
  "fuzz --count 5000" "fuzz --hand-backs --count 500" "fuzz --hot --count 500"
  "fuzz --nests --count 500" "fuzz --stores --count 500" "fuzz --aliases --count 500"
  "fuzz --gradients --count 500" "fuzz --npu --count 200" "fuzz --entries --count 2000"
)

# With arguments, it runs only the checks that have those commands. One failure stops no other check.
run_long_checks() {
  local check name failed=() commands=" ${LONG_CHECKS[*]%% *} "
  for name in "$@"; do
    [[ $commands == *" $name "* ]] || fail "$name is not one of the long checks"
  done
  apt_install libpython3.11-testsuite
  for check in "${LONG_CHECKS[@]}"; do
    (($# == 0)) || [[ " $* " == *" ${check%% *} "* ]] || continue
    say "running $check"
    # The check is a command followed by its arguments, so it is split into words.
    "$ROOT/dev" $check || failed+=("./dev $check;")
  done
  ((${#failed[@]} == 0)) || fail "these failed: ${failed[*]}"
  say "the long checks passed"
}
