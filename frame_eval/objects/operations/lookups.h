// Provides functions for plain calls that stand for a built-in where it needs none of the user's
// code.
//
// Each raises, with no effect, in any other case. The references are borrowed.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::objects {

// `getattr`, for an instance.
PyObject* StoredAttributeFunction();

// Whether the type is that of what `functools.lru_cache` returns.
bool IsCacheType(const PyTypeObject* type);
// A call of such a cache, which is its first argument, if that has the result already.
PyObject* CachedResultFunction();

}  // namespace stillframe::objects
