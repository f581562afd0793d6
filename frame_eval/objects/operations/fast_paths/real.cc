// Implements the part of `FastPathWriter` that takes, gives and stores references to real objects.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::State;
using ir::Word;

Word IsSmall(Word integer) {
  return (integer + -cpython::kLeastSmallInt).IsBelow(cpython::kSmallIntCount);
}

}  // namespace

// The one object that CPython has for each small int, from the least.
PyObject* const* FastPathWriter::SmallInts() {
  static const auto kObjects = [] {
    std::array<PyObject*, cpython::kSmallIntCount> objects = {};
    for (int i = 0; i < cpython::kSmallIntCount; ++i)
      objects[i] = PyLong_FromLong(cpython::kLeastSmallInt + i);
    return objects;
  }();
  return kObjects.data();
}

Word FastPathWriter::Real(const DeoptValue& deopt_value) {
  const Word handle = Handle(deopt_value);
  if (deopt_value.form != Form::kObject) return handle;
  const Word is_real = KindOf(handle).IsAtLeast(0);
  (is_real | KindOf(handle).Is(Number(heap::Kind::kEscaped))).Require();
  // A real object may be too short to have that field.
  return is_real.Choose(handle,
                        is_real.Choose(state_, handle).Load(offsetof(heap::UnboxedObject, real)));
}

// An immortal object has a negative count, which is left as it is.
void FastPathWriter::AddToCount(Word object, Word change) {
  const Word count = CountOf(object);
  object.Store(offsetof(heap::UnboxedObject, mark), count + count.IsLess(0).Choose(0, change), 4);
}

void FastPathWriter::Keep(Word object) {
  const Word next = state_.Load(offsetof(State, next_reference));
  next.IsNot(state_.Load(offsetof(State, end_of_references))).Require();
  next.Store(0, object);
  state_.Store(offsetof(State, next_reference), next + sizeof(PyObject*));
}

void FastPathWriter::GiveReal(Word object) {
  if (!GiveObject(object, /*may_be_box=*/false) || operation_.borrows_result) return;
  Keep(object);
  AddToCount(object, object.Beside(1));
}

// The run's own references could hide that the program is dropping its last one. So the object must
// be an atom (see `IsAtom`), unless nothing has a finaliser.
Word FastPathWriter::MayRelease(Word object) const {
  const Word type = ClassOf(object);
  const Word is_atom = (type.Load(offsetof(PyTypeObject, tp_flags)) &
                        int64_t{Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HEAPTYPE})
                           .Is(0) &
                       type.Load(offsetof(PyTypeObject, tp_weaklistoffset)).Is(0);
  return is_atom | state_.Load(offsetof(State, may_release_anything)).IsNot(0);
}

// See `ObjectRuntime::MayHaveOriginal`.
void FastPathWriter::RequireNoOriginal(const DeoptValue& number) {
  if (!number.may_be_loaded) return;
  RequireFinite(number);
  size_t count = 0;
  for (int input = 0; input < std::ssize(inputs_.inputs); ++input) {
    if (inputs_.inputs[input].guard.kind != Guard::Kind::kFloat) continue;
    if (++count > tuning::kMostFloatInputsInFastPath) return Decline();
    Slot(number).IsNot(Input(input, HeapPlan::kBits)).Require();
  }
}

FastPathWriter::Reference FastPathWriter::NewReference(const DeoptValue& deopt_value) {
  const bool is_int = IsPython(deopt_value, DType::kInt64);
  has_new_number_ = is_int || IsPython(deopt_value, DType::kFloat64);
  if (has_new_number_ != request_.has_new_number) Decline();
  if (!has_new_number_) {
    const Word object = IsPython(deopt_value, DType::kBool)
                            ? Slot(deopt_value).Choose(Address(Py_True), Address(Py_False))
                            : Real(deopt_value);
    return {object, object.Beside(1)};
  }
  const size_t list = is_int ? offsetof(State, spare_ints) : offsetof(State, spare_floats);
  const Word spare = state_.Load(list);
  spare.Require();
  const Word next = spare.Load(heap::kOffsetOfNextSpare);
  const Word bits = ItemOf(deopt_value).bits;
  if (!is_int) {
    RequireNoOriginal(deopt_value);
    state_.Store(list, next);
    spare.Store(offsetof(PyFloatObject, ob_fval), bits);
    return {spare, spare.Beside(0)};
  }
  const Word is_small = IsSmall(bits);
  cpython::OverwriteInt(spare, bits);
  // Where the spare is not needed, this puts its link back.
  is_small.Choose(spare + heap::kOffsetOfNextSpare, state_ + list).Store(0, next);
  const Word index = is_small.Choose(bits + -cpython::kLeastSmallInt, 0);
  const Word small =
      (Address(static_cast<const void*>(SmallInts())) + (index * sizeof(PyObject*))).Load(0);
  return {is_small.Choose(small, spare), is_small};
}

// A number with no other reference can be changed in place without anybody noticing.
void FastPathWriter::OverwriteNumber(Word old, const DeoptValue& number) {
  const Tag tag = number.form == Form::kPythonScalar ? heap::TagOfPython(number.dtype)
                                                     : heap::TagOfNumpy(number.dtype);
  const Word bits = ItemOf(number).bits;
  (CountOf(old).Is(1) & ClassOf(old).Is(Address(TypeOf(tag)))).Require();
  if (tag == Tag::kInt) {
    (IsSmall(bits).Is(0) & cpython::HasRoomFor(old, bits)).Require();
    return cpython::OverwriteInt(old, bits);
  }
  if (tag == Tag::kFloat) RequireNoOriginal(number);
  old.Store(sizeof(PyObject), bits);
}

// Handles the cases of `ObjectRuntime::Overwrite` in which no object dies.
void FastPathWriter::Overwrite(Word place, Word old, const DeoptValue& deopt_value) {
  const bool is_number =
      IsPython(deopt_value, DType::kInt64) || IsPython(deopt_value, DType::kFloat64) ||
      (deopt_value.form == Form::kNumpyScalar &&
       (deopt_value.dtype == DType::kFloat64 || deopt_value.dtype == DType::kInt64));
  if (is_number && !request_.has_new_number) return OverwriteNumber(old, deopt_value);
  const auto [value, added] = NewReference(deopt_value);
  const Word change = value.IsNot(old);
  (change.Is(0) | (CountOf(old).IsNot(1) & MayRelease(old))).Require();
  AddToCount(value, added & change);
  AddToCount(old, change * -1);
  place.Store(0, value);
}

}  // namespace stillframe::objects
