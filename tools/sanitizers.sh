# For `dev`: runs the tests under the sanitizers.

test_under_thread_sanitizer() {
  local tree=$folder/threads
  logged cmake -S . -B "$tree" -G Ninja -DSTILLFRAME_DEVELOPER=ON -DCMAKE_LINKER_TYPE=LLD \
    -DCMAKE_C_COMPILER="clang-$LLVM" -DCMAKE_CXX_COMPILER="clang++-$LLVM" \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=thread"
  logged cmake --build "$tree" --target stillframe_runtime_tests
  # It needs memory where a kernel may have put something at random.
  TSAN_OPTIONS="halt_on_error=1 die_after_fork=0" setarch --addr-no-randomize \
    "$tree/tests/stillframe_runtime_tests" --gtest_brief=1 --gtest_repeat=20
}

test_under_sanitizers() {
  venv=$ROOT/.venvs/sanitized-$version group=test folder=build/sanitized-$version
  apt_install "libclang-rt-$LLVM-dev"
  # Without `vptr`, which needs type information that LLVM's libraries keep to themselves,
  # and `function`, which looks for a signature in front of generated code.
  build_settings=(-C cmake.define.CMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF -C install.strip=false
    -C cmake.define.CMAKE_CXX_FLAGS="-fsanitize=address,undefined -fno-sanitize=vptr,function \
      -fno-sanitize-recover=all -shared-libsan -gline-tables-only -fno-omit-frame-pointer"
    -C cmake.define.CMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG")
  build stillframe_{runtime,codegen,tiering}_tests
  test_under_thread_sanitizer

  local runtime reports=$ROOT/$folder/reports status=0
  runtime=$("clang-$LLVM" -print-file-name=libclang_rt.asan-x86_64.so)
  # LLVM's libraries are not instrumented, so they would not undo what their headers poison.
  export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:log_path=$reports/report
  export UBSAN_OPTIONS=print_stacktrace=1:log_path=$reports/report
  rm -rf "$reports" && mkdir "$reports"
  LD_LIBRARY_PATH=${runtime%/*} run_google_tests || status=1
  # CPython leaks by design as it ends.
  ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 LD_PRELOAD="$runtime libstdc++.so.6" PYTHONMALLOC=malloc \
    run_pytest "$@" || status=1
  # Those of child processes too.
  ! grep -r -A 25 -E 'ERROR|runtime error' "$reports" && return "$status"
}

# Its seeds are the manifests and graphs of the tests' packages.
fuzz_packages() {
  local tree=build/fuzzing
  build
  apt_install "libclang-rt-$LLVM-dev"
  logged cmake -S . -B "$tree" -G Ninja -DSTILLFRAME_DEVELOPER=ON -DCMAKE_LINKER_TYPE=LLD \
    -DCMAKE_C_COMPILER="clang-$LLVM" -DCMAKE_CXX_COMPILER="clang++-$LLVM" -DSTILLFRAME_FUZZERS=ON \
    -DCMAKE_CXX_FLAGS="-O1 -DNDEBUG -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
      -fno-sanitize-recover=all"
  logged cmake --build "$tree" --target stillframe_package_fuzzer
  PYTHONPATH=tests/python:bench python -m fuzz.package_seeds "$tree/corpus"
  "$tree/tests/stillframe_package_fuzzer" "$tree/corpus" -max_total_time="${1:-1800}" \
    -max_len=32768 -timeout=20 -artifact_prefix="$tree/" -print_final_stats=1 "${@:2}"
}
