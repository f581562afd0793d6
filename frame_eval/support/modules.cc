// Implements the functions of python.h that find modules, and names in them.

#include "frame_eval/support/originals.h"
#include "frame_eval/support/python.h"

namespace stillframe {
namespace {

// It is empty if the module has no file, or one whose name is not valid UTF-8.
std::string_view FileOf(PyObject* module) {
  PyObject* file = module != nullptr && PyModule_Check(module)
                       ? LookUp(PyModule_GetDict(module), Name<"__file__">())
                       : nullptr;
  const char* text = file != nullptr && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : "";
  if (text == nullptr) DropError();
  return text != nullptr ? text : "";
}

// `_jit/imports.py` has the same rule for a module that is yet to be imported.
bool ShadowsStandardModule(std::string_view name, PyObject* module) {
  const std::string_view file = FileOf(module);
  const std::string_view os = FileOf(PyDict_GetItemString(PyImport_GetModuleDict(), "os"));
  if (file.empty() || file.starts_with(os.substr(0, os.rfind('/') + 1)) ||
      file.find("/lib-dynload/") != std::string_view::npos)
    return false;
  PyObject* standard = PySys_GetObject("stdlib_module_names");
  const PyRef package = ToPython(std::string(name.substr(0, name.find('.'))));
  const int found =
      standard != nullptr && package ? PySequence_Contains(standard, package.get()) : 0;
  DropError();
  return found > 0;
}

// The reference is kept for good, since the program may empty `sys.modules`.
PyObject* Importer() {
  static PyObject* importer = nullptr;
  constexpr const char* kName = "stillframe._jit.imports";
  if (importer == nullptr) importer = Py_XNewRef(ModuleNamed(kName));
  if (importer == nullptr) importer = PyImport_ImportModule(kName);
  return importer;
}

}  // namespace

PyObject* ModuleNamed(const char* module) {
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  return found != nullptr && !ShadowsStandardModule(module, found) ? found : nullptr;
}

PyRef ImportModule(const char* module) {
  return RetryIfInterrupted([&]() -> PyObject* {
    // This waits if another thread is still importing it.
    if (ModuleNamed(module) != nullptr) return PyImport_GetModule(ToPython(module).get());
    if (Importer() == nullptr) return nullptr;
    PyObject* shadowed = LookUp(PyModule_GetDict(Importer()), Name<"shadowed">());
    PyObject* found = shadowed != nullptr ? PyDict_GetItemString(shadowed, module) : nullptr;
    return found != nullptr ? Py_NewRef(found)
                            : PyObject_CallMethod(Importer(), "load", "s", module);
  });
}

PyRef FindModule(const char* module) {
  if (std::string_view(module).starts_with("numpy") && !IsImported("numpy")) return {};
  return ImportModule(module);
}

PyRef FindInModule(const char* module, const char* name) {
  PyRef bound = FindAttribute(FindModule(module).get(), name);
  if (!bound || PyCallable_Check(bound.get()) == 0) return bound;
  PyObject* original = FindOriginal(module, name, bound.get());
  return original != nullptr ? PyRef::Borrow(original) : bound;
}

std::string FolderOf(const char* module) {
  const std::string file = ToString(FindInModule(module, "__file__").get());
  return file.substr(0, file.rfind('/') + 1);
}

bool IsImported(const char* module) {
  PyObject* found = ModuleNamed(module);
  if (found == nullptr || !PyModule_Check(found)) return false;
  PyObject* spec = PyDict_GetItemString(PyModule_GetDict(found), "__spec__");
  return FindAttribute(spec, "_initializing").get() != Py_True;
}

}  // namespace stillframe
