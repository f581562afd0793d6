// Defines the operations on lists, tuples and deques, and the length and iterators of any
// container.
#include <bit>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::Sequence;
using heap::TaggedValue;
using heap::UnboxedObject;

// Counts the index in the second operand from the front. Returns nothing if it is out of range.
std::optional<int64_t> PositionOf(const Operation& operation, const int64_t* slots, int64_t size) {
  const int64_t given = slots[operation.places[1].index];
  const int64_t position = given < 0 ? given + size : given;
  return position >= 0 && position < size ? std::optional(position) : std::nullopt;
}

bool IsListOrTuple(PyObject* object) { return PyList_Check(object) || PyTuple_Check(object); }

bool IsUnboxedList(const UnboxedObject* self) {
  return self != nullptr && self->kind == heap::Kind::kList;
}

int64_t LengthOfReal(ObjectRuntime& run, const Operation& /*operation*/, PyObject* container,
                     int64_t* slots) {
  if (PyDict_Check(container) && !run.Permits(container, false)) return kFailed;
  slots[0] = IsListOrTuple(container)  ? Py_SIZE(container)
             : PyDict_Check(container) ? PyDict_GET_SIZE(container)
                                       : PyObject_Length(container);
  return slots[0] < 0 ? run.Fail() : 0;
}

std::optional<int64_t> LengthOfUnboxed(ObjectRuntime& /*run*/, const Operation& /*operation*/,
                                       UnboxedObject* self, int64_t* slots) {
  if (self == nullptr || self->kind == heap::Kind::kView) return std::nullopt;
  slots[0] = self->size;
  return 0;
}

int64_t GetRealElement(ObjectRuntime& run, const Operation& operation, PyObject* sequence,
                       int64_t* slots) {
  if (!IsListOrTuple(sequence)) return AccessPackedItem(run, operation, sequence, slots);
  const std::optional<int64_t> position = PositionOf(operation, slots, Py_SIZE(sequence));
  return position.has_value() ? run.Deliver(operation, ItemsOfSequence(sequence)[*position], slots)
                              : kFailed;
}

std::optional<int64_t> GetUnboxedElement(ObjectRuntime& run, const Operation& operation,
                                         UnboxedObject* self, int64_t* slots) {
  if (self == nullptr || (!IsUnboxedList(self) && !run.heap().IsTuple(self))) return std::nullopt;
  const std::optional<int64_t> position = PositionOf(operation, slots, self->size);
  if (!position.has_value()) return kFailed;
  TaggedValue& place =
      IsUnboxedList(self) ? heap::As<Sequence>(self).items[*position] : FieldsOf(self)[*position];
  return run.Deliver(operation, place = Plain(place), slots);
}

int64_t SetRealElement(ObjectRuntime& run, const Operation& operation, PyObject* list,
                       int64_t* slots) {
  if (!IsListOrTuple(list)) return AccessPackedItem(run, operation, list, slots);
  const std::optional<int64_t> position = PositionOf(operation, slots, Py_SIZE(list));
  if (!position.has_value() || !run.Permits(list, true)) return kFailed;
  if (BoxesWithoutGc(operation.operand(2), slots))
    return run.Overwrite(operation, 2, slots, PySequence_Fast_ITEMS(list)[*position]);
  // Making the value can run the collector, and so change the list.
  PyRef made;
  PyObject* value = run.Operand(operation, 2, slots, made);
  if (value == nullptr || *position >= Py_SIZE(list)) return run.Fail();
  return run.Overwrite(PySequence_Fast_ITEMS(list)[*position], value);
}

// In these two, building the item may make the list escape.
std::optional<int64_t> SetUnboxedElement(ObjectRuntime& run, const Operation& operation,
                                         UnboxedObject* self, int64_t* slots) {
  if (!IsUnboxedList(self)) return std::nullopt;
  const std::optional<int64_t> position = PositionOf(operation, slots, self->size);
  if (!position.has_value()) return kFailed;
  const TaggedValue item = run.TaggedValueOf(operation, operation.operands.values[2], slots);
  if (!IsUnboxedList(self)) return std::nullopt;
  heap::As<Sequence>(self).items[*position] = item;
  return 0;
}

std::optional<int64_t> AppendToUnboxed(ObjectRuntime& run, const Operation& operation,
                                       UnboxedObject* self, int64_t* slots) {
  if (!IsUnboxedList(self)) return std::nullopt;
  const TaggedValue item = run.TaggedValueOf(operation, operation.operands.values[1], slots);
  if (!IsUnboxedList(self)) return std::nullopt;
  auto& list = heap::As<Sequence>(self);
  run.heap().Reserve(list, 0, 1);
  list.items[self->size++] = item;
  // The program would need this memory too, so it does not count as kept.
  run.heap().TakeGrowth();
  return 0;
}

int64_t AppendToReal(ObjectRuntime& run, const Operation& operation, PyObject* list,
                     int64_t* slots) {
  if (!run.Permits(list, true)) return kFailed;
  PyRef made;
  PyObject* item = run.Operand(operation, 1, slots, made);
  return item == nullptr || PyList_Append(list, item) < 0 ? run.Fail() : 0;
}

int64_t HideReal(ObjectRuntime& run, const Operation& operation, PyObject* list, int64_t* slots) {
  const PyRef items = NewList({});
  if (!items || !run.Permits(list, true)) return run.Fail();
  run.Hide(list, items.get());
  return run.Deliver(operation, items.get(), slots);
}

std::optional<int64_t> HideUnboxed(ObjectRuntime& run, const Operation& /*operation*/,
                                   UnboxedObject* self, int64_t* slots) {
  if (self == nullptr) return std::nullopt;
  PyObject* items = AsObject(&run.heap().NewSequence(&PyList_Type, {}));
  run.Hide(AsObject(self), items);
  slots[0] = std::bit_cast<int64_t>(items);
  return 0;
}

int64_t RevealLast(ObjectRuntime& run, const Operation& /*operation*/, PyObject* /*none*/,
                   int64_t* /*slots*/) {
  run.Reveal();
  return 0;
}

// An exception is kept for the exit, since the iterator might not raise it a second time.
int64_t NextOfReal(ObjectRuntime& run, const Operation& operation, PyObject* iterator,
                   int64_t* slots) {
  const bool reads_values =
      Py_IS_TYPE(iterator, &PyDictIterItem_Type) || Py_IS_TYPE(iterator, &PyDictIterValue_Type);
  PyObject* dict = reads_values ? cpython::FirstFieldOf(iterator) : nullptr;
  if (dict != nullptr && !run.Permits(dict, false)) return kFailed;
  const PyRef item = PyRef::Steal(PyIter_Next(iterator));
  if (item) return run.Deliver(operation, item.get(), slots);
  slots[0] = 0;
  if (PyErr_Occurred() == nullptr) return 0;
  run.exception = TakeException();
  return kFailed;
}

std::optional<int64_t> NextOfUnboxed(ObjectRuntime& run, const Operation& /*operation*/,
                                     UnboxedObject* self, int64_t* slots) {
  if (self == nullptr || self->kind != heap::Kind::kCursor) return std::nullopt;
  slots[0] = NextOfCursor(run.heap(), heap::As<heap::Cursor>(self)).bits;
  return 0;
}

class SequencePaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  // It serves real and unboxed objects alike.
  void Length() {
    const Word object = Handle(Operand(0));
    // The length of a string lies where that of a tuple does.
    if (type() == &PyUnicode_Type || type() == &PyBytes_Type) return LengthOf(object).Give();
    if (IsPackedSequence(type())) RequireGil();
    if (IsTable(type())) {
      KindOf(object).IsLess(0).Require();
    } else if (type() != &PyList_Type && type() != &PyTuple_Type && type() != DequeType() &&
               !IsPackedSequence(type())) {
      return Decline();
    }
    KindOf(object).IsNot(Number(heap::Kind::kEscaped)).Require();
    LengthOf(object).Give();
  }

  void GetReal() {
    if (type() != &PyList_Type && type() != &PyTuple_Type) return Decline();
    const Word self = Real(Operand(0));
    RequireGil();
    GiveReal(RealItem(self, Position(LengthOf(self))).Load(0));
  }

  void GetUnboxed() {
    if (type() != &PyTuple_Type) {
      const Word self = UnboxedSequence();
      return GiveTaggedValue(UnboxedItem(self, Position(LengthOf(self))));
    }
    const Word self = Handle(Operand(0));
    KindOf(self).IsLess(0).Require();
    GiveTaggedValue(self + (Position(LengthOf(self)) * sizeof(TaggedValue)) +
                    sizeof(UnboxedObject));
  }

  void GetOfDeque() { type() == DequeType() ? GetUnboxed() : Decline(); }

  void SetReal() {
    const Word self = RealListToChange();
    const Word place = RealItem(self, Position(LengthOf(self)));
    Overwrite(place, place.Load(0), Operand(2));
  }

  void SetUnboxed() {
    const Word self = UnboxedSequence();
    Put(UnboxedItem(self, Position(LengthOf(self))), Operand(2));
  }

  void AppendReal() {
    const Word self = RealListToChange();
    const Word size = LengthOf(self);
    size.IsLess(self.Load(offsetof(PyListObject, allocated))).Require();
    const auto [item, added] = NewReference(Operand(1));
    AddToCount(item, added);
    RealItem(self, size).Store(0, item);
    self.Store(offsetof(PyVarObject, ob_size), size + 1);
  }

  void AppendUnboxed() {
    const Word self = UnboxedSequenceToResize();
    const Word size = LengthOf(self);
    size.IsLess(self.Load(offsetof(Sequence, room))).Require();
    Put(UnboxedItem(self, size), Operand(1));
    if (type() != DequeType()) return self.Store(offsetof(UnboxedObject, size), size + 1);
    const Word is_full = size.Is(self.Load(offsetof(Sequence, limit)));
    DropFirst(self, is_full);
    self.Store(offsetof(UnboxedObject, size), size + is_full.Is(0));
  }

  void PopReal() {
    if (operand_count() > 1 || !TakesAnyObject()) return Decline();
    const Word self = RealListToChange();
    const Word size = LengthOf(self);
    // CPython shrinks a list that is less than half full.
    (self.Load(offsetof(PyListObject, allocated)) >> 1).IsLess(size).Require();
    const Word item = RealItem(self, size + -1).Load(0);
    MayRelease(item).Require();
    Keep(item);
    self.Store(offsetof(PyVarObject, ob_size), size + -1);
    item.Give();
  }

  template <bool kTakesFirst>
  void PopUnboxed() {
    if (operand_count() > 1) return Decline();
    const Word self = UnboxedSequenceToResize();
    const Word size = LengthOf(self);
    size.Require();
    GiveTaggedValue(UnboxedItem(self, kTakesFirst ? size.Beside(0) : size + -1));
    if (kTakesFirst) DropFirst(self, size.Beside(1));
    self.Store(offsetof(UnboxedObject, size), size + -1);
  }

 private:
  Word RealListToChange() {
    if (type() != &PyList_Type || inputs_.hoisted_lists.size() > tuning::kMostHoistedLists)
      Decline();
    const Word self = Real(Operand(0));
    RequireGil();
    for (const int hoisted : inputs_.hoisted_lists) self.IsNot(Input(hoisted)).Require();
    return self;
  }

  Word RealItem(Word self, Word position) const {
    const Word items = type() == &PyList_Type ? self.Load(offsetof(PyListObject, ob_item))
                                              : self + offsetof(PyTupleObject, ob_item);
    return items + (position * sizeof(PyObject*));
  }

  Word UnboxedSequence() {
    if (type() != &PyList_Type && type() != DequeType()) Decline();
    const Word self = Handle(Operand(0));
    KindOf(self)
        .Is(Number(type() == DequeType() ? heap::Kind::kDeque : heap::Kind::kList))
        .Require();
    return self;
  }

  Word UnboxedSequenceToResize() {
    const Word self = UnboxedSequence();
    if (type() == DequeType()) self.Load(offsetof(Sequence, cursors)).Is(0).Require();
    return self;
  }

  static Word UnboxedItem(Word self, Word position) {
    return self.Load(offsetof(Sequence, items)) + (position * sizeof(TaggedValue));
  }

  static void DropFirst(Word self, Word count) {
    self.Store(offsetof(Sequence, items), UnboxedItem(self, count));
    self.Store(offsetof(Sequence, room), self.Load(offsetof(Sequence, room)) + (count * -1));
  }
};

template <auto kOnList>
std::optional<ir::FastPath> WriteRealElement(const FastPathRequest& request) {
  return IsPackedSequence(request.operation.subject.type) ? WritePackedItem(request)
                                                          : kWrite<kOnList>(request);
}

}  // namespace

const FastPaths kItemOfDeque = {.on_unboxed = kWrite<&SequencePaths::GetOfDeque>};
const FastPaths kAppendToDeque = {.on_unboxed = kWrite<&SequencePaths::AppendUnboxed>};
const FastPaths kPopOfLast = {kWrite<&SequencePaths::PopReal>,
                              kWrite<&SequencePaths::PopUnboxed<false>>};
const FastPaths kPopOfFirst = {.on_unboxed = kWrite<&SequencePaths::PopUnboxed<true>>};

std::span<const Definition> SequenceOperations() {
  using enum Operation::Kind;
  using Paths = SequencePaths;
  static constexpr auto kTable = std::to_array<Definition>({
      {kLength,
       "length",
       {.leaves_objects_alive = true},
       LengthOfReal,
       LengthOfUnboxed,
       {kWrite<&Paths::Length>}},
      {kGetElement,
       "get_element",
       kEffectsOfLoad,
       GetRealElement,
       GetUnboxedElement,
       {WriteRealElement<&Paths::GetReal>, kWrite<&Paths::GetUnboxed>}},
      {kSetElement,
       "set_element",
       kEffectsOfStore,
       SetRealElement,
       SetUnboxedElement,
       {WriteRealElement<&Paths::SetReal>, kWrite<&Paths::SetUnboxed>}},
      {kAppend,
       "append",
       {.stores = true, .accesses_storage = true, .leaves_objects_alive = true},
       AppendToReal,
       AppendToUnboxed,
       {kWrite<&Paths::AppendReal>, kWrite<&Paths::AppendUnboxed>}},
      {kHide, "hide", {}, HideReal, HideUnboxed},
      {.kind = kReveal, .name = "reveal", .on_real = RevealLast, .needs_subject = false},
      {kNext, "next", {}, NextOfReal, NextOfUnboxed},
  });
  return kTable;
}

}  // namespace stillframe::objects
