// Describes the table of a dict's keys, which CPython declares in a header that is not valid C++.
#pragma once

#include <cstdint>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

struct DictKeys {
  // In a table whose keys are not all strings, the hash comes before these two.
  struct Entry {
    PyObject* key;
    PyObject* value;
  };

  Py_ssize_t references;
  uint8_t log2_size;
  uint8_t log2_index_bytes;
  uint8_t kind;
  uint32_t version;
  Py_ssize_t usable;
  Py_ssize_t entry_count;

  const Entry* entries() const {
    return reinterpret_cast<const Entry*>(reinterpret_cast<const char*>(this + 1) +
                                          (size_t{1} << log2_index_bytes));
  }
};

// The kind of the keys of a dict that has its own, all of which are strings.
constexpr uint8_t kCombinedStrings = 1;

}  // namespace stillframe::cpython
