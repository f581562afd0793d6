#include "frame_eval/deopt/materialize.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/deopt/owned_array.h"
#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using Items = std::span<PyObject* const>;

PyObject* CallWith(PyObject* callable, Items arguments) {
  return PyObject_Vectorcall(callable, arguments.data(), arguments.size(), nullptr);
}

PyObject* Filled(PyRef object, Items pairs, int (*set)(PyObject*, PyObject*, PyObject*)) {
  for (size_t i = 0; object && i < pairs.size(); i += 2) {
    if (set(object.get(), pairs[i], pairs[i + 1]) < 0) return nullptr;
  }
  return object.release();
}

PyObject* MakeInstance(Items items) {
  const PyRef nothing = NewTuple({});
  return Filled(PyRef::Steal(PyBaseObject_Type.tp_new(AsType(items[0]), nothing.get(), nullptr)),
                items.subspan(1), PyObject_GenericSetAttr);
}

PyObject* MakeNamedTuple(Items items) {
  const PyRef fields = NewTuple(items.subspan(1));
  const PyRef arguments = fields ? NewTuple(std::array{fields.get()}) : PyRef();
  return arguments ? PyTuple_Type.tp_new(AsType(items[0]), arguments.get(), nullptr) : nullptr;
}

PyObject* MakeFunction(PyObject* code, Items items) {
  PyObject* function = cpython::NewFunction(code, PyFunction_GET_GLOBALS(items[0]));
  for (int part = 0; function != nullptr && part < cpython::kFunctionPartCount; ++part) {
    if (items[part + 1] == nullptr) continue;
    cpython::SetFunctionPart(function, static_cast<cpython::FunctionPart>(part),
                             PyRef::Borrow(items[part + 1]));
  }
  return function;
}

PyObject* MakeSuspended(const DeoptValue& deopt_value, Items items) {
  const cpython::Bytecode& bytecode = *deopt_value.suspended;
  return NewSuspendedGenerator(items[0], bytecode, deopt_value.index,
                               bytecode[deopt_value.index - 2].is_yield_from(), items.subspan(1));
}

// NumPy gives a new empty array strides of zero, which its views inherit. Compiled code gives such
// an array packed strides, so the views have to be corrected.
bool HasNoStrides(PyArrayObject* array) {
  const npy_intp* strides = PyArray_STRIDES(array);
  return PyArray_SIZE(array) == 0 &&
         std::count(strides, strides + PyArray_NDIM(array), 0) == PyArray_NDIM(array);
}

}  // namespace

PyObject* MakePythonScalar(DType dtype, int64_t slot) {
  if (dtype == DType::kBool) return PyBool_FromLong(slot & 1);
  if (dtype == DType::kInt64) return PyLong_FromLongLong(slot);
  return PyFloat_FromDouble(std::bit_cast<double>(slot));
}

// The old values stay alive until all writes are done, so that a finaliser sees the new state.
int64_t Materializer::CountReferences() const {
  int64_t count = 0;
  for (size_t number = 0; number < made_.size(); ++number) {
    PyObject* made = made_[number];
    if (made != nullptr && plan_.deopt_values[number].form != Form::kObject && !PyLong_Check(made))
      count += Py_REFCNT(made);
  }
  return count;
}

bool Materializer::CarryOutWrites() {
  for (const SnapshotPlan::Write& write : plan_.writes) Get(write.value);
  for (const auto& [holder, name, value, attribute] : plan_.writes) {
    if (failed_ || Get(value) == nullptr) continue;
    PyObject* object = inputs_.objects[holder.input];
    PyRef before;
    failed_ = !StoreIn(holder.kind, object, attribute, Get(value), before);
    if (before && Py_REFCNT(before.get()) == 1) kept_.push_back(std::move(before));
  }
  return !failed_;
}

LiveFrame Materializer::MakeFrame(const SnapshotPlan::Frame& planned) {
  LiveFrame frame = {PyRef::Borrow(Get(planned.function)), planned.position, planned.use, {}};
  frame.slots.reserve(planned.slots.size());
  for (const int slot : planned.slots) frame.slots.push_back(PyRef::Borrow(Get(slot)));
  return frame;
}

PyObject* Materializer::Keep(int number, PyObject* made) {
  owned_.Push(made);
  failed_ |= made == nullptr;
  return made_[number] = made;
}

PyObject* Materializer::MakeOnce(int number) {
  const DeoptValue& deopt_value = plan_.deopt_values[number];
  switch (deopt_value.form) {
    case Form::kObject: {
      auto* handle = std::bit_cast<PyObject*>(outputs_[deopt_value.index]);
      if (handle == nullptr || !heap::IsUnboxed(handle)) return handle;
      return Keep(number, Py_XNewRef(heap_->Escape(handle)));
    }
    case Form::kUnion:
      return Get(deopt_value.items[outputs_[deopt_value.index]]);
    case Form::kPythonScalar:
    case Form::kNumpyScalar:
      if (BoxOf(plan_, deopt_value, outputs_) != nullptr) return Get(deopt_value.items[0]);
      if (PyObject* original = deopt_value.may_be_loaded ? FindOriginal(deopt_value) : nullptr)
        return Keep(number, Py_NewRef(original));
      return Keep(number, deopt_value.form == Form::kPythonScalar
                              ? MakePythonScalar(deopt_value.dtype, outputs_[deopt_value.index])
                              : PyArray_Scalar(const_cast<int64_t*>(outputs_ + deopt_value.index),
                                               DescrOf(deopt_value.dtype), nullptr));
    case Form::kRangeIterator:
      return Keep(number, cpython::NewRangeIterator(Integer(deopt_value.items[0]),
                                                    Integer(deopt_value.items[1]),
                                                    Integer(deopt_value.items[2]))
                              .release());
    case Form::kCell:
      // The cell is made before its contents, which may be a function that refers to it.
      if (PyObject* cell = Keep(number, PyCell_New(nullptr)))
        PyCell_Set(cell, Get(deopt_value.items[0]));
      return made_[number];
    default:
      for (const int item : deopt_value.items) Get(item);
      return made_[number] != nullptr || failed_ ? made_[number] : Keep(number, Make(deopt_value));
  }
}

// Looks for the object that a number was loaded from, so that it keeps its identity. An infinity
// is sought among the most recently kept objects first, and any number among the inputs. A NaN is
// not sought, since one that was loaded has a box.
PyObject* Materializer::FindOriginal(const DeoptValue& deopt_value) const {
  if (IsNan(deopt_value.dtype, outputs_[deopt_value.index])) return nullptr;
  const bool is_python = deopt_value.form == Form::kPythonScalar;
  const PyTypeObject* type = heap::TypeOf(is_python ? heap::TagOfPython(deopt_value.dtype)
                                                    : heap::TagOfNumpy(deopt_value.dtype));
  const int64_t* bits = outputs_ + deopt_value.index;
  const auto is_it = [&](PyObject* object) {
    if (object == nullptr || Py_TYPE(object) != type) return false;
    if (type != &PyLong_Type) return std::memcmp(object + 1, bits, SizeOf(deopt_value.dtype)) == 0;
    const heap::TaggedValue tagged = heap::PlainObject(object);
    return tagged.tag == heap::Tag::kInt && tagged.bits == *bits;
  };
  const size_t searched = MayBeSentinel(deopt_value, outputs_)
                              ? std::min(kept_.size(), tuning::kMostObjectsSearchedForSentinel)
                              : 0;
  for (size_t back = 1; back <= searched; ++back) {
    if (is_it(kept_[kept_.size() - back].get())) return kept_[kept_.size() - back].get();
  }
  if (deopt_value.is_constant) return nullptr;
  const auto input = std::ranges::find_if(inputs_.objects.all(), is_it);
  return input != inputs_.objects.all().end() ? *input : nullptr;
}

int64_t Materializer::Integer(int value_number) {
  const DeoptValue& deopt_value = plan_.deopt_values[value_number];
  return deopt_value.form == Form::kInput ? PyLong_AsLong(Get(value_number))
                                          : outputs_[deopt_value.index];
}

PyObject* Materializer::Make(const DeoptValue& deopt_value) {
  if (deopt_value.form == Form::kArray) return MakeArray(deopt_value);
  absl::InlinedVector<PyObject*, 8> items;
  for (const int item : deopt_value.items) items.push_back(Get(item));
  switch (deopt_value.form) {
    case Form::kComplex:
      return PyComplex_FromDoubles(PyFloat_AS_DOUBLE(items[0]), PyFloat_AS_DOUBLE(items[1]));
    case Form::kTuple:
      return deopt_value.is_named ? MakeNamedTuple(items) : NewTuple(items).release();
    case Form::kList:
      return NewList(items).release();
    case Form::kDict:
      return Filled(PyRef::Steal(PyDict_New()), items, PyDict_SetItem);
    case Form::kInstance:
      return MakeInstance(items);
    case Form::kSlice:
      return PySlice_New(items[0], items[1], items[2]);
    case Form::kRange:
      return CallWith(AsObject(&PyRange_Type), items);
    case Form::kGenerator:
      if (deopt_value.suspended != nullptr) return MakeSuspended(deopt_value, items);
      return CallWith(items[0], Items(items).subspan(1));
    case Form::kFlat:
      return PyArray_IterNew(items[0]);
    case Form::kSuper:
      return CallWith(AsObject(&PySuper_Type), items);
    case Form::kPartial: {
      const PyRef keywords = PyRef::Steal(
          Filled(PyRef::Steal(PyDict_New()), ItemsOfSequence(items[2]), PyDict_SetItem));
      return keywords ? PyObject_Call(items[0], items[1], keywords.get()) : nullptr;
    }
    case Form::kMethod:
      if (items.size() == 2) return PyMethod_New(items[1], items[0]);
      return PyObject_GetAttr(items[0], deopt_value.object.get());
    case Form::kFunction:
      return MakeFunction(deopt_value.object.get(), items);
    default:
      return MakeIterator(deopt_value, items);
  }
}

// The slots hold the buffer, whether the array is the whole of it, the data pointer, the shape and
// the strides.
PyObject* Materializer::MakeArray(const DeoptValue& deopt_value) {
  const int64_t* slots = outputs_ + deopt_value.index;
  PyObject* whole = nullptr;
  if (runtime::IsBorrowed(slots[0])) {
    whole = inputs_.objects[runtime::BorrowedInput(slots[0])];
  } else {
    runtime::Buffer& buffer = *std::bit_cast<runtime::Buffer*>(slots[0]);
    if (buffer.owner == nullptr) buffer.owner = kept_.emplace_back(AdoptBuffer(buffer)).get();
    whole = static_cast<PyObject*>(buffer.owner);
  }
  if (whole == nullptr || (slots[1] & 1) != 0) return Py_XNewRef(whole);
  absl::InlinedVector<npy_intp, 4> strides(slots + 3 + deopt_value.rank,
                                           slots + 3 + deopt_value.rank + deopt_value.rank);
  if (HasNoStrides(AsArray(whole))) std::ranges::fill(strides, 0);
  PyRef view = PyRef::Steal(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(DescrOf(deopt_value.dtype))),
      deopt_value.rank, slots + 3, strides.data(), std::bit_cast<void*>(slots[2]),
      deopt_value.is_locked ? 0 : PyArray_FLAGS(AsArray(whole)) & NPY_ARRAY_WRITEABLE, nullptr));
  if (!view || PyArray_SetBaseObject(AsArray(view.get()), Py_NewRef(whole)) < 0) return nullptr;
  return view.release();
}

PyObject* Materializer::MakeIterator(const DeoptValue& deopt_value, Items items) {
  if (deopt_value.form == Form::kZip) {
    const PyRef options =
        PyRef::Steal(deopt_value.object ? Py_BuildValue("{sO}", "strict", Py_True) : PyDict_New());
    return options ? PyObject_VectorcallDict(AsObject(&PyZip_Type), items.data(), items.size(),
                                             options.get())
                   : nullptr;
  }
  if (deopt_value.form == Form::kEnumerate) {
    return CallWith(AsObject(&PyEnum_Type), std::array{items[1], items[0]});
  }
  PyObject* iterator = deopt_value.form == Form::kReversed
                           ? CallWith(AsObject(&PyReversed_Type), items.subspan(1))
                           : PyObject_GetIter(items[1]);
  if (iterator != nullptr) cpython::SetIteratorIndex(iterator, PyLong_AsSsize_t(items[0]));
  return iterator;
}

}  // namespace stillframe
