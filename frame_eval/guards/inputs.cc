#include "frame_eval/guards/inputs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/guards/attributes.h"
#include "runtime/memory/buffers.h"

namespace stillframe {
namespace {

std::vector<const PyTypeObject*> wrapper_types;

bool FitsInt64(PyObject* integer) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(integer, &overflow);
  return overflow == 0;
}

PyObject* LookUp(PyObject* dict, PyObject* name) {
  PyObject* found = PyDict_CheckExact(dict) ? PyDict_GetItemWithError(dict, name) : nullptr;
  if (found == nullptr) PyErr_Clear();
  return found;
}

PyObject* GlobalOf(PyObject* function, PyObject* name) {
  PyObject* globals = PyFunction_GET_GLOBALS(function);
  if (!PyDict_CheckExact(globals)) return nullptr;
  PyObject* found = LookUp(globals, name);
  return found != nullptr ? found : LookUp(cpython::BuiltinsOf(function), name);
}

PyObject* DictEntry(PyObject* dict, int index, bool wants_key) {
  Py_ssize_t position = 0;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (int i = 0; i <= index; ++i) PyDict_Next(dict, &position, &key, &value);
  return wants_key ? key : value;
}

// A subclass of `tuple`, such as a named tuple, counts if it overrides none of this.
bool IsPlainSequence(PyObject* object) {
  if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) return true;
  static const std::array names = {
      PyUnicode_InternFromString("__iter__"), PyUnicode_InternFromString("__getitem__"),
      PyUnicode_InternFromString("__len__"),  PyUnicode_InternFromString("__contains__"),
      PyUnicode_InternFromString("__bool__"), PyUnicode_InternFromString("__reversed__"),
      PyUnicode_InternFromString("__index__")};
  return PyTuple_Check(object) && std::ranges::all_of(names, [object](PyObject* name) {
           return cpython::FindInType(Py_TYPE(object), name) ==
                  cpython::FindInType(&PyTuple_Type, name);
         });
}

PyRef Quietly(PyObject* new_reference) {
  if (new_reference == nullptr) PyErr_Clear();
  return PyRef::Steal(new_reference);
}

bool Holds(const Guard& guard, PyObject* object) {
  using enum Guard::Kind;
  if (guard.kind == kAnything) return true;
  if (object == nullptr) return guard.kind == kMissing;
  if (Py_TYPE(object) != guard.type) return false;
  switch (guard.kind) {
    case kIdentity:
      return object == guard.object.get();
    case kWeakIdentity:
      return object == PyWeakref_GET_OBJECT(guard.object.get());
    case kEqualString:
      return object == guard.object.get() || PyUnicode_Compare(object, guard.object.get()) == 0;
    case kInt:
      return FitsInt64(object);
    case kArray:
      return guard.array.Includes(AsArray(object));
    case kOther:
      if (guard.length >= 0) return CountedLength(object) == guard.length;
      return (!PyLong_CheckExact(object) && !PyArray_CheckExact(object)) ||
             Guard::Of(object).kind == kOther;
    default:
      return true;
  }
}

}  // namespace

Py_ssize_t CountedLength(PyObject* container) {
  const bool is_sequence = PyTuple_Check(container) || PyList_Check(container);
  if (!PyDict_CheckExact(container) && !(is_sequence && IsPlainSequence(container))) return -1;
  return std::min(is_sequence ? Py_SIZE(container) : PyDict_GET_SIZE(container),
                  kMostUnrolledItems + 1);
}

void RegisterWrapperType(const PyTypeObject* type) { wrapper_types.push_back(type); }

bool IsWrapper(PyObject* object) { return std::ranges::count(wrapper_types, Py_TYPE(object)) != 0; }

PyRef Fetch(const Source& source, const FrameView& frame, const LoadedInputs& loaded) {
  using enum Source::Kind;
  PyObject* parent = source.parent >= 0 ? loaded.objects[source.parent].get() : nullptr;
  switch (source.kind) {
    case kFunction:
      return PyRef::Borrow(frame.function);
    case kSlot:
      return PyRef::Borrow(frame.slots[source.index]);
    case kGlobal:
      return PyRef::Borrow(GlobalOf(parent, source.key.get()));
    case kCode:
      return PyRef::Borrow(PyFunction_GET_CODE(parent));
    case kDefaults:
      return PyRef::Borrow(PyFunction_GET_DEFAULTS(parent));
    case kKeywordDefaults:
      return PyRef::Borrow(PyFunction_GET_KW_DEFAULTS(parent));
    case kClosure:
      return PyRef::Borrow(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(parent), source.index));
    case kModuleAttribute:
      return PyRef::Borrow(LookUp(PyModule_GetDict(parent), source.key.get()));
    case kAttribute:
      return PlainAttribute(parent, source.key.get());
    case kMethod:
      return UnboundMethod(parent, source.key.get());
    case kPropertyGetter:
      return PropertyGetter(parent, source.key.get());
    case kPlainStore:
      return PyRef::Borrow(StoresPlainly(parent, source.key.get()) ? Py_None : nullptr);
    case kCellContents:
      return PyRef::Borrow(PyCell_GET(parent));
    case kItem:
      return PyRef::Borrow(PySequence_Fast_GET_ITEM(parent, source.index));
    case kDictKey:
    case kDictValue:
      return PyRef::Borrow(DictEntry(parent, source.index, source.kind == kDictKey));
    case kWrapped:
      return PyRef::Borrow(reinterpret_cast<WrapperHead*>(parent)->callable);
    case kFixedAttribute:
      return Quietly(PyObject_GetAttr(parent, source.key.get()));
    case kIteratorState:
      return Quietly(PyObject_CallMethod(parent, "__reduce__", nullptr));
  }
  return {};
}

Guard Guard::Of(PyObject* object) {
  if (object == nullptr) return {Kind::kMissing};
  Guard guard = {Kind::kOther, Py_TYPE(object)};
  if (PyBool_Check(object)) {
    guard.kind = Kind::kBool;
  } else if (PyLong_CheckExact(object) && FitsInt64(object)) {
    guard.kind = Kind::kInt;
  } else if (PyFloat_CheckExact(object)) {
    guard.kind = Kind::kFloat;
  } else if (const std::optional<DType> dtype = DTypeOfScalarType(guard.type)) {
    guard.kind = Kind::kNumpyScalar;
    guard.array.dtype = *dtype;
  } else if (PyArray_CheckExact(object)) {
    if (std::optional<ArrayClass> array = ArrayClass::Of(AsArray(object))) {
      guard.kind = Kind::kArray;
      guard.array = *std::move(array);
    }
  }
  return guard;
}

void LoadedInputs::Unbox(const Guard& guard) {
  PyObject* object = objects.back().get();
  switch (guard.kind) {
    case Guard::Kind::kBool:
      return slots.push_back(object == Py_True ? 1 : 0);
    case Guard::Kind::kInt:
      return slots.push_back(PyLong_AsLongLong(object));
    case Guard::Kind::kFloat:
      return slots.push_back(std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(object)));
    case Guard::Kind::kNumpyScalar:
      std::memcpy(&slots.emplace_back(0), ScalarData(object), SizeOf(guard.array.dtype));
      return;
    case Guard::Kind::kArray: {
      PyArrayObject* array = AsArray(object);
      for (int axis = 0; axis < guard.array.rank; ++axis) {
        if (PyArray_DIM(array, axis) != 1) slots.push_back(PyArray_DIM(array, axis));
      }
      slots.push_back(runtime::BorrowedHandle(static_cast<int>(objects.size()) - 1));
      slots.push_back(std::bit_cast<int64_t>(PyArray_DATA(array)));
      for (int axis = 0; axis < guard.array.rank; ++axis)
        slots.push_back(PyArray_STRIDE(array, axis));
      return;
    }
    default:
      return;
  }
}

int InputPlan::FailingInput(const FrameView& frame, LoadedInputs& loaded) const {
  loaded.objects.clear();
  loaded.slots.clear();
  for (const Input& input : inputs) {
    loaded.objects.push_back(Fetch(input.source, frame, loaded));
    if (!Holds(input.guard, loaded.objects.back().get()))
      return static_cast<int>(loaded.objects.size()) - 1;
    loaded.Unbox(input.guard);
  }
  return -1;
}

bool InputPlan::Load(const FrameView& frame, LoadedInputs& loaded) const {
  if (FailingInput(frame, loaded) >= 0) return false;
  const auto storage = [&](const Holder& holder) {
    return StorageOf(holder.kind, loaded.objects[holder.input].get());
  };
  for (const auto& [pair, same] : aliases) {
    if ((storage(pair.first) == storage(pair.second)) != same) return false;
  }
  return std::ranges::all_of(constant_slots, [&](const auto& constant) {
    return loaded.slots[constant.first] == constant.second;
  });
}

bool InputPlan::IsObsolete() const {
  return std::ranges::any_of(inputs, [](const Input& input) {
    return input.guard.kind == Guard::Kind::kWeakIdentity &&
           PyWeakref_GET_OBJECT(input.guard.object.get()) == Py_None;
  });
}

bool InputPlan::IsCurrent(const FrameView& frame, const LoadedInputs& loaded) const {
  LoadedInputs again;
  if (!Load(frame, again) || again.slots != loaded.slots) return false;
  // What is reached through a computed object may be made anew by each load, and cannot have
  // changed.
  std::vector<bool> computed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Source& source = inputs[i].source;
    computed.push_back(source.kind == Source::Kind::kIteratorState ||
                       source.kind == Source::Kind::kFixedAttribute ||
                       (source.parent >= 0 && computed[source.parent]));
    // So may a number be, or a bound method; their values and parts have been compared.
    const bool is_made_anew = computed[i] ||
                              (inputs[i].guard.kind >= Guard::Kind::kBool &&
                               inputs[i].guard.kind <= Guard::Kind::kNumpyScalar) ||
                              inputs[i].guard.type == &PyMethod_Type;
    if (!is_made_anew && again.objects[i].get() != loaded.objects[i].get()) return false;
  }
  return true;
}

}  // namespace stillframe
