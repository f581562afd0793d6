// Describes the object that `functools.lru_cache` returns, whose layout is in no header of CPython.
#pragma once

#include <array>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Only the first fields are here.
struct LruCache {
  PyObject head;
  std::array<void*, 6> unused;
  int is_typed;
  PyObject* entries;  // A dict. Its values are the results if the cache is unbounded.
  Py_ssize_t hits;
  PyObject* function;
  Py_ssize_t most_entries;  // It is -1 if there is no bound.
};

// Returns null if a sample does not have this layout.
const PyTypeObject* LruCacheType();

}  // namespace stillframe::cpython
