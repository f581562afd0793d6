// The text has a line for each fact, whose first word says what kind it is.
#include "frame_eval/manager/stored_feedback.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "frame_eval/cpython/layouts.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// Follows "module:name.name" through the namespaces of modules and classes. It imports nothing, and
// runs none of the program's code. The result is borrowed, and may be null.
PyObject* ObjectNamed(const std::string& path) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(path, ':');
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), parts.first.c_str());
  for (const auto piece : absl::StrSplit(parts.second, '.', absl::SkipEmpty())) {
    const PyRef name = ToPython(std::string(piece));
    if (found == nullptr || !name) return nullptr;
    found = PyModule_Check(found) ? cpython::NameIn(PyModule_GetDict(found), name.get())
            : PyType_Check(found) ? cpython::FindInType(AsType(found), name.get())
                                  : nullptr;
  }
  return found;
}

// Returns a path for `ObjectNamed`, or an empty string.
std::string PathTo(PyObject* object) {
  std::string path;
  if (object == Py_None) {
    path = "builtins:None";
  } else if (PyFunction_Check(object)) {
    PyObject* module = PyFunction_GET_MODULE(object);
    if (module != nullptr && PyUnicode_CheckExact(module))
      path = absl::StrCat(ToString(module), ":", ToString(CodeOf(object)->co_qualname));
  } else if (PyType_Check(object) && PyType_HasFeature(AsType(object), Py_TPFLAGS_HEAPTYPE)) {
    PyObject* module = cpython::FindInType(AsType(object), Name<"__module__">());
    if (module != nullptr && PyUnicode_CheckExact(module))
      path = absl::StrCat(ToString(module), ":",
                          ToString(reinterpret_cast<PyHeapTypeObject*>(object)->ht_qualname));
  } else if (PyType_Check(object)) {
    path = AsType(object)->tp_name;
    const size_t dot = path.rfind('.');
    path = dot != std::string::npos ? path.replace(dot, 1, ":") : "builtins:" + path;
  }
  return ObjectNamed(path) == object && path.find_first_of(" \n") == std::string::npos ? path : "";
}

// A class is written as its kind, the path to its object or its type, and the rest of its guard.
std::string TextOf(const ValueClass& seen) {
  const Guard& guard = seen.guard;
  if (seen.IsDead()) return "";
  const std::string path =
      PathTo(guard.kind == Guard::Kind::kIdentity       ? guard.object.get()
             : guard.kind == Guard::Kind::kWeakIdentity ? cpython::Referent(seen.weak.get())
                                                        : AsObject(guard.type));
  if (path.empty()) return "";
  const ArrayClass& array = guard.array;
  return absl::StrCat(static_cast<int>(guard.kind), " ", path, " ", int{seen.may_be_nan}, " ",
                      guard.length, " ", static_cast<int>(array.dtype), " ", array.rank, " ",
                      array.unit_axes, " ", int{array.writeable}, " ",
                      static_cast<int>(array.layout.packing), " ",
                      absl::StrJoin(array.layout.order, " "));
}

std::optional<ValueClass> ReadValueClass(std::istream& words) {
  int kind = 0;
  std::string path;
  Guard guard;
  int dtype = 0;
  int packing = 0;
  bool may_be_nan = false;
  ArrayClass& array = guard.array;
  words >> kind >> path >> may_be_nan >> guard.length >> dtype >> array.rank >> array.unit_axes >>
      array.writeable >> packing;
  PyObject* object = words ? ObjectNamed(path) : nullptr;
  if (object == nullptr) return std::nullopt;
  guard.kind = static_cast<Guard::Kind>(kind);
  if (guard.kind == Guard::Kind::kIdentity || guard.kind == Guard::Kind::kWeakIdentity)
    return ValueClass::Of(object);
  if (!PyType_Check(object)) return std::nullopt;
  if (!guard.is_unboxed()) {
    ValueClass instance = ValueClass::OfType(AsType(object));
    if (AsType(object) == &PyTuple_Type) instance.guard.length = guard.length;
    return instance;
  }
  // Compiled code unboxes what passes this guard, so the name must still lead to the same type.
  guard.type = AsType(object);
  array.dtype = static_cast<DType>(dtype);
  array.layout.packing = static_cast<ir::Packing>(packing);
  for (int axis = 0; words >> axis;) array.layout.order.push_back(axis);
  const bool is_right = guard.kind == Guard::Kind::kBool      ? guard.type == &PyBool_Type
                        : guard.kind == Guard::Kind::kInt     ? guard.type == &PyLong_Type
                        : guard.kind == Guard::Kind::kFloat   ? guard.type == &PyFloat_Type
                        : guard.kind == Guard::Kind::kComplex ? guard.type == &PyComplex_Type
                        : guard.kind == Guard::Kind::kArray
                            ? guard.type == &PyArray_Type
                            : DTypeOfScalarType(guard.type) == array.dtype;
  if (!is_right) return std::nullopt;
  may_be_nan &= guard.kind == Guard::Kind::kFloat ||
                (guard.kind == Guard::Kind::kNumpyScalar && IsFloat(array.dtype));
  return ValueClass{.guard = guard, .may_be_nan = may_be_nan};
}

}  // namespace

void RecallFeedback(StaticFunctionManager::Entry& entry) {
  if (entry.stored.has_value()) return;
  CodeProfile& profile = entry.profile;
  const std::string text = entry.stored.emplace("feedback", profile.bytecode.code()).text();
  for (const auto line : absl::StrSplit(text, '\n')) {
    std::istringstream words{std::string(line)};
    std::string kind;
    int position = 0;
    words >> kind >> position;
    if (!words || position < 0 || position >= profile.bytecode.size()) continue;
    profile.has_aliased_containers |= kind == "aliased";
    profile.meets_non_finite |= kind == "non-finite";
    if (kind == "failed") profile.failed_speculations.insert(position);
    if (kind == "lengths") words >> entry.by_position[position].changing_lengths;
    if (kind == "region") entry.by_position[position].time_stepped = tuning::kSteppingBeforeCapture;
    if (int behaviour = 0; kind == "behaviour" && words >> behaviour)
      profile.behaviours[position] |= behaviour & kAnyBehaviour;
    int slot = 0;
    int misses = 0;
    if (kind != "class" || !(words >> slot >> misses)) continue;
    if (const std::optional<ValueClass> seen = ReadValueClass(words))
      profile.feedback_slots[{position, slot}].Recall(*seen, misses);
  }
}

void RememberFeedback(StaticFunctionManager::Entry& entry) {
  const CodeProfile& profile = entry.profile;
  std::string text;
  if (profile.has_aliased_containers) text += "aliased 0\n";
  if (profile.meets_non_finite) text += "non-finite 0\n";
  for (const int position : profile.failed_speculations)
    absl::StrAppend(&text, "failed ", position, "\n");
  for (int position = 0; position < profile.bytecode.size(); ++position) {
    const StaticFunctionManager::Variants& variants = entry.by_position[position];
    if (variants.changing_lengths.any())
      absl::StrAppend(&text, "lengths ", position, " ", variants.changing_lengths.to_string(),
                      "\n");
    if (variants.time_stepped >= tuning::kSteppingBeforeCapture)
      absl::StrAppend(&text, "region ", position, "\n");
    if (profile.behaviours[position] != 0)
      absl::StrAppend(&text, "behaviour ", position, " ", profile.behaviours[position], "\n");
  }
  for (const auto& [place, slot] : profile.feedback_slots) {
    for (const ValueClass& seen : slot.seen()) {
      if (const std::string words = slot.misses() > 0 || place.second < 0 ? TextOf(seen) : "";
          !words.empty())
        absl::StrAppend(&text, "class ", place.first, " ", place.second, " ", slot.misses(), " ",
                        words, "\n");
    }
  }
  if (entry.stored.has_value()) entry.stored->Replace(std::move(text));
}

}  // namespace stillframe
