#include "frame_eval/support/originals.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

// The keys are `module.name`. The references are kept for good.
absl::flat_hash_map<std::string, PyObject*>& KnownOriginals() {
  static auto* const originals = new absl::flat_hash_map<std::string, PyObject*>;
  return *originals;
}

std::string PathOf(std::string_view module, std::string_view name) {
  return std::string(module).append(".").append(name);
}

// Returns an empty view unless the object is an ASCII string.
std::string_view TextOf(PyObject* text) {
  const bool is_simple = text != nullptr && PyUnicode_Check(text) && PyUnicode_IS_ASCII(text) != 0;
  return is_simple ? static_cast<const char*>(PyUnicode_DATA(text)) : "";
}

bool HasTypeName(PyObject* object, std::string_view ending) {
  return std::string_view(Py_TYPE(object)->tp_name).ends_with(ending);
}

// Returns a borrowed reference, or null unless something else keeps the value alive. It runs no
// `__getattr__`, such as a mock's.
PyObject* StoredAttribute(PyObject* object, PyObject* name) {
  const PyRef found = PyRef::Steal(PyObject_GenericGetAttr(object, name));
  if (!found) DropError();
  return found && Py_REFCNT(found.get()) > 1 ? found.get() : nullptr;
}

// Returns the dict of a module that is already imported, or else null.
PyObject* NamesOfModule(std::string_view name) {
  PyObject* module = ModuleNamed(std::string(name).c_str());
  return module != nullptr && PyModule_Check(module) ? PyModule_GetDict(module) : nullptr;
}

bool Binds(std::string_view module, std::string_view name, PyObject* object) {
  PyObject* names = NamesOfModule(module);
  return names != nullptr && PyDict_GetItemString(names, std::string(name).c_str()) == object;
}

// NumPy wraps most of its functions for the sake of `__array_function__`.
bool IsDispatcher(PyObject* object) { return HasTypeName(object, "._ArrayFunctionDispatcher"); }

std::string_view ModuleOfGlobals(PyObject* function) {
  return TextOf(LookUp(PyFunction_GET_GLOBALS(function), Name<"__name__">()));
}

// The module that the object says it belongs to.
std::string ClaimedModule(PyObject* object) {
  if (Py_IS_TYPE(object, &PyMethodDescr_Type)) object = AsObject(PyDescr_TYPE(object));
  if (PyCFunction_Check(object)) {
    PyObject* self = PyCFunction_GET_SELF(object);
    if (self != nullptr && PyModule_Check(self))
      return std::string(TextOf(LookUp(PyModule_GetDict(self), Name<"__name__">())));
  }
  const PyRef module = PyType_Check(object)
                           ? FindAttribute(object, "__module__")
                           : PyRef::Borrow(StoredAttribute(object, Name<"__module__">()));
  return std::string(TextOf(module.get()));
}

// Returns the top-level package, less a leading underscore: `_operator` implements `operator`.
std::string_view PackageOf(std::string_view module) {
  if (module.starts_with('_')) module.remove_prefix(1);
  return module.substr(0, module.find('.'));
}

// The part of a library within which a name has one meaning: `numpy` for `numpy._core.numeric`, but
// `numpy.linalg` for `numpy.linalg._linalg`, since it has a `cross` of its own.
std::string_view ScopeOf(std::string_view module) {
  const size_t dot = module.find('.');
  if (dot == std::string_view::npos) return PackageOf(module);
  const std::string_view second = PackageOf(module.substr(dot + 1));
  // `math.integer` has part of `math` from CPython 3.15 on.
  const bool is_internal = module[dot + 1] == '_' || second == "lib" || second == "integer";
  return module.substr(0, is_internal ? dot : dot + 1 + second.size());
}

// `operator.__and__` is defined as `and_`.
std::string_view WithoutUnderscores(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return name.substr(0, name.find_last_not_of('_') + 1);
}

bool IsDefinedAs(std::string_view module, std::string_view name, PyObject* object) {
  const std::string_view defined = DefinedName(object);
  const bool has_name = name.starts_with("__")
                            ? WithoutUnderscores(defined) == WithoutUnderscores(name)
                            : defined == name;
  // A ufunc does not say where it is from.
  if (IsUfunc(object))
    return Binds(module == "numpy" ? "numpy._core.umath" : PathOf(module, "_ufuncs"), name, object);
  if (PyFunction_Check(object) && PackageOf(ModuleOfGlobals(object)) != PackageOf(module))
    return false;
  const std::string home = ClaimedModule(object);
  if (ScopeOf(home) != ScopeOf(module)) return false;
  if (PyType_Check(object) && PyType_HasFeature(AsType(object), Py_TPFLAGS_HEAPTYPE) != 0 &&
      LookUp(AsType(object)->tp_dict, Name<"__wrapped__">()) != nullptr)
    return false;
  if (has_name) return true;
  // A library's own decorator may hide the name. It is then enough that the module which the object
  // claims as its home binds it to that name.
  return home != module && Binds(home, name, object) &&
         (PyFunction_Check(object) || defined.empty());
}

// Searches the package's other modules, which usually still have the original.
PyRef SearchPackage(std::string_view module, const char* name) {
  // The items are copied, since an import by another thread would change the dict.
  const PyRef imported = PyRef::Steal(PyDict_Items(PyImport_GetModuleDict()));
  if (!imported) return {};
  for (PyObject* item : ItemsOfSequence(imported.get())) {
    PyObject* other = PyTuple_GET_ITEM(item, 1);
    const std::string other_name(TextOf(PyTuple_GET_ITEM(item, 0)));
    if (!PyModule_Check(other) || PackageOf(other_name) != PackageOf(module) ||
        ModuleNamed(other_name.c_str()) != other)
      continue;
    PyRef candidate = PyRef::Borrow(PyDict_GetItemString(PyModule_GetDict(other), name));
    if (candidate && IsDefinedAs(module, name, candidate.get())) return candidate;
  }
  return {};
}

// Finds a function in the table that a C module was made from, or a class among the subclasses of
// `object`.
PyRef SearchCModule(const char* module, const char* name) {
  const PyRef owner = FindModule(module);
  PyModuleDef* definition =
      owner && PyModule_Check(owner.get()) ? PyModule_GetDef(owner.get()) : nullptr;
  if (definition == nullptr) return {};
  for (PyMethodDef* method = definition->m_methods; method != nullptr && method->ml_name != nullptr;
       ++method) {
    if (std::string_view(method->ml_name) == name)
      return PyRef::Steal(PyCFunction_NewEx(method, owner.get(), ToPython(module).get()));
  }
  const PyRef types =
      PyRef::Steal(PyObject_CallMethod(AsObject(&PyBaseObject_Type), "__subclasses__", nullptr));
  if (!types) return {};
  for (PyObject* type : ItemsOfSequence(types.get())) {
    if (DefinedName(type) == name && IsDefinedAs(module, name, type)) return PyRef::Borrow(type);
  }
  return {};
}

bool IsPrivate(std::string_view module) {
  return module.starts_with('_') || module.find("._") != std::string_view::npos;
}

}  // namespace

std::string_view DefinedName(PyObject* object) {
  if (PyFunction_Check(object)) return TextOf(CodeOf(object)->co_name);
  if (PyCFunction_Check(object)) return reinterpret_cast<PyCFunctionObject*>(object)->m_ml->ml_name;
  if (Py_IS_TYPE(object, &PyMethodDescr_Type)) return TextOf(PyDescr_NAME(object));
  if (PyType_Check(object)) {
    const std::string_view name = AsType(object)->tp_name;
    return name.substr(name.rfind('.') + 1);
  }
  if (IsUfunc(object)) return AsUfunc(object).name != nullptr ? AsUfunc(object).name : "";
  if (IsDispatcher(object) || HasTypeName(object, "cython_function_or_method"))
    return TextOf(StoredAttribute(object, Name<"__name__">()));
  return "";
}

bool IsOriginal(std::string_view module, std::string_view name, PyObject* object) {
  // Programs replace only public names, so an object from a private module is trusted.
  if (IsPrivate(module)) return true;
  const std::string path = PathOf(module, name);
  const auto known = KnownOriginals().find(path);
  if (known != KnownOriginals().end() && known->second == object) return true;
  if (!IsDefinedAs(module, name, object)) return false;
  KnownOriginals()[path] = Py_NewRef(object);
  return true;
}

bool IsOriginalMethod(PyTypeObject* type, std::string_view name, PyObject* method) {
  return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0 ||
         IsDefinedAs(ClaimedModule(AsObject(type)), name, method);
}

PyObject* FindOriginal(const char* module, const char* name, PyObject* bound) {
  if (IsOriginal(module, name, bound)) return bound;
  const std::string path = PathOf(module, name);
  if (const auto known = KnownOriginals().find(path); known != KnownOriginals().end())
    return known->second;
  PyRef found = SearchPackage(module, name);
  if (!found) found = SearchCModule(module, name);
  DropError();
  // A failure is remembered too, since the search is slow.
  return KnownOriginals()[path] = found.release();
}

bool IsReplacedInNumpy(PyObject* name) {
  PyObject* names = NamesOfModule("numpy");
  const PyRef bound = PyRef::Borrow(names != nullptr ? LookUp(names, name) : nullptr);
  if (!bound || PyCallable_Check(bound.get()) == 0) return false;
  PyObject* original = FindOriginal("numpy", std::string(TextOf(name)).c_str(), bound.get());
  // For an alias such as `np.abs`.
  if (PyObject* core = original == nullptr ? NamesOfModule("numpy._core") : nullptr)
    original = LookUp(core, name);
  return original != nullptr && original != bound.get();
}

PyObject* ImplementationOf(PyObject* function) {
  return IsDispatcher(function) ? StoredAttribute(function, Name<"_implementation">()) : function;
}

}  // namespace stillframe
