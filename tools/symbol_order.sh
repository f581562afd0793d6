# For `dev`: lists the functions of LLVM that a program's first compilations run.
#
# The linker puts them side by side. Linux maps a library in blocks of 64 KiB, so while they are
# scattered, nearly all of LLVM counts as the program's memory. A stale list only loses some of that
# saving, so it needs renewing only for a new major version of LLVM.

symbols_run_by() {
  local profile=$folder/callgrind.out
  STILLFRAME_CACHE_SIZE=0 logged valgrind --tool=callgrind --demangle=no --compress-strings=no \
    --separate-recs=1 --callgrind-out-file="$profile" python bench/first_compilations.py "$1"
  awk '/^ob=/ { is_ours = /stillframe\/_native/ } is_ours && sub(/^fn=/, "") && !/stillframe|^0x/' \
    "$profile" | LC_ALL=C sort -u
}

write_symbol_order() {
  command -v valgrind >/dev/null || fail "this needs valgrind: apt-get install valgrind"
  # Debian's Valgrind cannot read Clang's debugging information.
  objcopy --strip-debug "$(python -c 'import stillframe._native as n; print(n.__file__)')"
  symbols_run_by simplest >"$folder/symbols"
  symbols_run_by all >>"$folder/symbols"
  awk '!seen[$0]++' "$folder/symbols" >third_party/llvm_symbol_order.txt
}
