#include "frame_eval/exits/materialize.h"

#include <bit>

#include "frame_eval/exits/owned_array.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

PyObject* MakePythonScalar(DType dtype, int64_t slot) {
  if (dtype == DType::kBool) return PyBool_FromLong(slot & 1);
  if (dtype == DType::kInt64) return PyLong_FromLongLong(slot);
  return PyFloat_FromDouble(std::bit_cast<double>(slot));
}

}  // namespace

PyRef Materializer::Result() {
  PyObject* result = Get(plan_.result);
  return PyRef::Borrow(CarryOutWrites() ? result : nullptr);
}

bool Materializer::CarryOutWrites() {
  for (const SnapshotPlan::Write& write : plan_.writes) Get(write.value);
  for (const auto& [holder, name, value] : plan_.writes) {
    if (Get(value) == nullptr) continue;
    failed_ = !StoreIn(holder.kind, inputs_.objects[holder.input].get(), name.get(), Get(value));
  }
  return !failed_;
}

bool Materializer::AppendFrames(std::vector<LiveFrame>& frames) {
  for (const SnapshotPlan::Frame& planned : plan_.frames) {
    LiveFrame& frame =
        frames.emplace_back(LiveFrame{PyRef::Borrow(Get(planned.function)), planned.position, {}});
    frame.slots.reserve(planned.slots.size() + 1);
    for (const int slot : planned.slots) frame.slots.push_back(PyRef::Borrow(Get(slot)));
  }
  return CarryOutWrites();
}

PyObject* Materializer::Get(int recipe_number) {
  const Recipe& recipe = plan_.recipes[recipe_number];
  PyRef& made = made_[recipe_number];
  if (failed_ || recipe.form == Form::kEmpty) return nullptr;
  if (made) return made.get();
  if (recipe.form == Form::kInput) return inputs_.objects[recipe.index].get();
  if (recipe.form == Form::kEither) return Get(recipe.items[outputs_[recipe.index]]);
  if (recipe.form == Form::kCell) {
    // It is made before its contents, which may be a function that refers to it.
    made = PyRef::Steal(PyCell_New(nullptr));
    if (made) PyCell_Set(made.get(), Get(recipe.items[0]));
  } else {
    for (const int item : recipe.items) Get(item);
    if (!made && !failed_) made = PyRef::Steal(Make(recipe));
  }
  failed_ |= !made;
  return failed_ ? nullptr : made.get();
}

PyObject* Materializer::Make(const Recipe& recipe) {
  const auto item = [&](Py_ssize_t index) { return Get(recipe.items[index]); };
  const Py_ssize_t count = std::ssize(recipe.items);
  switch (recipe.form) {
    case Form::kPythonScalar:
      return MakePythonScalar(recipe.dtype, outputs_[recipe.index]);
    case Form::kNumpyScalar: {
      int64_t slot = outputs_[recipe.index];
      return PyArray_Scalar(&slot, DescrOf(recipe.dtype), nullptr);
    }
    case Form::kArray:
      return MakeArray(recipe);
    case Form::kTuple:
    case Form::kList: {
      PyObject* sequence = recipe.form == Form::kTuple ? PyTuple_New(count) : PyList_New(count);
      for (Py_ssize_t i = 0; sequence != nullptr && i < count; ++i) {
        PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef(item(i));
      }
      return sequence;
    }
    case Form::kDict: {
      PyRef dict = PyRef::Steal(PyDict_New());
      for (Py_ssize_t i = 0; dict && i < count; i += 2) {
        if (PyDict_SetItem(dict.get(), item(i), item(i + 1)) < 0) return nullptr;
      }
      return dict.release();
    }
    case Form::kSlice:
      return PySlice_New(item(0), item(1), item(2));
    case Form::kRange:
      return PyObject_CallFunctionObjArgs(AsObject(&PyRange_Type), item(0), item(1), item(2),
                                          nullptr);
    case Form::kRangeIterator:
    case Form::kSequenceIterator:
    case Form::kReversed:
      return MakeIterator(recipe);
    case Form::kEnumerate:
      return PyObject_CallFunctionObjArgs(AsObject(&PyEnum_Type), item(1), item(0), nullptr);
    case Form::kZip: {
      const PyRef iterators = PyRef::Steal(Make({.form = Form::kTuple, .items = recipe.items}));
      return iterators ? PyObject_CallObject(AsObject(&PyZip_Type), iterators.get()) : nullptr;
    }
    case Form::kMethod:
      if (count == 2) return PyMethod_New(item(1), item(0));
      return PyObject_GetAttr(item(0), recipe.object.get());
    case Form::kFunction:
      return MakeFunction(recipe);
    default:
      return Py_NewRef(recipe.object.get());
  }
}

PyObject* Materializer::WholeArray(int64_t handle) {
  if (runtime::IsBorrowed(handle)) return inputs_.objects[runtime::BorrowedInput(handle)].get();
  for (const auto& [known, array] : adopted_) {
    if (known == handle) return array.get();
  }
  return adopted_.emplace_back(handle, AdoptBuffer(*std::bit_cast<runtime::Buffer*>(handle)))
      .second.get();
}

PyObject* Materializer::MakeArray(const Recipe& recipe) {
  const int64_t* slots = outputs_ + recipe.index;
  PyObject* whole = WholeArray(slots[0]);
  if (whole == nullptr || (slots[1] & 1) != 0) return Py_XNewRef(whole);
  PyRef view = PyRef::Steal(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(PyArray_DESCR(AsArray(whole)))),
      recipe.rank, slots + 3, slots + 3 + recipe.rank, std::bit_cast<void*>(slots[2]),
      PyArray_FLAGS(AsArray(whole)) & NPY_ARRAY_WRITEABLE, nullptr));
  if (!view || PyArray_SetBaseObject(AsArray(view.get()), Py_NewRef(whole)) < 0) return nullptr;
  return view.release();
}

PyObject* Materializer::MakeIterator(const Recipe& recipe) {
  if (recipe.form == Form::kRangeIterator) {
    const PyRef range = PyRef::Steal(Make({.form = Form::kRange, .items = recipe.items}));
    return range ? PyObject_GetIter(range.get()) : nullptr;
  }
  PyObject* sequence = Get(recipe.items[1]);
  PyRef iterator = PyRef::Steal(recipe.form == Form::kReversed
                                    ? PyObject_CallOneArg(AsObject(&PyReversed_Type), sequence)
                                    : PyObject_GetIter(sequence));
  if (!iterator) return nullptr;
  const PyRef done =
      PyRef::Steal(PyObject_CallMethod(iterator.get(), "__setstate__", "O", Get(recipe.items[0])));
  return done ? iterator.release() : nullptr;
}

PyObject* Materializer::MakeFunction(const Recipe& recipe) {
  PyRef function = PyRef::Steal(
      PyFunction_New(recipe.object.get(), PyFunction_GET_GLOBALS(Get(recipe.items[0]))));
  if (!function) return nullptr;
  auto* fields = reinterpret_cast<PyFunctionObject*>(function.get());
  fields->func_defaults = Py_XNewRef(Get(recipe.items[1]));
  fields->func_kwdefaults = Py_XNewRef(Get(recipe.items[2]));
  fields->func_annotations = Py_XNewRef(Get(recipe.items[3]));
  fields->func_closure = Py_XNewRef(Get(recipe.items[4]));
  return function.release();
}

}  // namespace stillframe
