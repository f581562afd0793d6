#include "frame_eval/objects/operations/lookups.h"

#include <array>
#include <bit>

#include "frame_eval/cpython/lru_cache.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/plain_lookups.h"

namespace stillframe::objects {
namespace {

using FastFunction = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t);

template <FastFunction kFunction>
PyObject* FunctionFor(const char* name) {
  static PyMethodDef definition = {
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(kFunction)), METH_FASTCALL};
  static PyObject* function = nullptr;
  if (function == nullptr) function = PyCFunction_New(&definition, nullptr);
  return function;
}

PyObject* RaiseToDecline() {
  if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_LookupError);
  return nullptr;
}

// Keeps how the latest names are resolved. Each entry owns its name, and the GIL guards them.
Attribute& AttributeNamed(PyObject* text) {
  static std::array<Attribute, 64> known;
  PyObject* name = Py_NewRef(text);
  PyUnicode_InternInPlace(&name);
  Attribute& entry = known[static_cast<size_t>(PyObject_Hash(name)) % known.size()];
  Py_XDECREF(entry.name());
  if (entry.name() != name) entry = Attribute(name);
  return entry;
}

PyObject* StoredAttribute(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count) {
  PyObject* owner = arguments[0];
  Attribute& attribute = AttributeNamed(arguments[1]);
  if (PyRef found = attribute.Load(owner)) return found.release();
  const bool is_missing = attribute.IsInInstance(owner) &&
                          HasTrait(AsObject(Py_TYPE(owner)), Trait::kHasNoFallback) &&
                          cpython::FindInType(Py_TYPE(owner), attribute.name()) == nullptr;
  return is_missing && count == 3 ? Py_NewRef(arguments[2]) : RaiseToDecline();
}

PyObject* CachedResult(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count) {
  cpython::LruCache& cache = *reinterpret_cast<cpython::LruCache*>(arguments[0]);
  const std::span given(arguments + 1, count - 1);
  const bool is_own_key =
      given.size() == 1 && (PyLong_CheckExact(given[0]) || PyUnicode_CheckExact(given[0]));
  const PyRef key = is_own_key ? PyRef::Borrow(given[0]) : NewTuple(given);
  PyObject* found = key && cache.is_typed == 0 ? LookUpPlainly(cache.entries, key.get()) : nullptr;
  if (found == nullptr) return RaiseToDecline();
  // A bounded cache also has to note that the entry has been used.
  if (cache.most_entries >= 0)
    return PyObject_Vectorcall(arguments[0], given.data(), given.size(), nullptr);
  ++cache.hits;
  return Py_NewRef(found);
}

}  // namespace

PyObject* StoredAttributeFunction() { return FunctionFor<StoredAttribute>("stored_attribute"); }

bool IsCacheType(const PyTypeObject* type) {
  return type != nullptr && type == cpython::LruCacheType();
}

PyObject* CachedResultFunction() { return FunctionFor<CachedResult>("cached_result"); }

}  // namespace stillframe::objects
