#include "frame_eval/cpython/lru_cache.h"

#include <optional>

namespace stillframe::cpython {
namespace {

// The numbers are compared before any pointer is followed.
const PyTypeObject* CheckSample() {
  constexpr Py_ssize_t kSize = 77;
  PyRef type = FindInModule("_functools", "_lru_cache_wrapper");
  PyObject* function = AsObject(&PyFloat_Type);
  const PyRef sample = PyRef::Steal(
      type ? PyObject_CallFunction(type.get(), "OnOO", function, kSize, Py_False, Py_None)
           : nullptr);
  const PyRef key = PyRef::Steal(PyLong_FromLong(1));
  for (int call = 0; sample && call < 4; ++call)
    PyRef::Steal(PyObject_CallOneArg(sample.get(), key.get()));
  DropError();
  const auto* cache = reinterpret_cast<LruCache*>(sample.get());
  const bool is_as_expected = sample && cache->most_entries == kSize && cache->hits == 3 &&
                              cache->function == function && cache->is_typed == 0 &&
                              PyDict_CheckExact(cache->entries) &&
                              LookUp(cache->entries, key.get()) != nullptr;
  return is_as_expected ? AsType(type.release()) : nullptr;
}

}  // namespace

const PyTypeObject* LruCacheType() {
  static std::optional<const PyTypeObject*> type;
  if (!type.has_value()) type = CheckSample();
  return *type;
}

}  // namespace stillframe::cpython
