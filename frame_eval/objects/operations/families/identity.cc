// Defines the operations that make an object, or look only at its class or its identity.
#include <bit>

#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::objects {
namespace {

using heap::TaggedValue;
using heap::UnboxedObject;

int64_t TakeReal(ObjectRuntime& run, const Operation& operation, PyObject* object, int64_t* slots) {
  return run.Deliver(operation, object, slots);
}

UnboxedResult MakeUnboxed(ObjectRuntime& run, const Operation& operation, const int64_t* slots) {
  const DeoptValue& deopt_value = operation.operand(0);
  if (deopt_value.form == Form::kObject || deopt_value.form == Form::kTuple ||
      deopt_value.shape >= 0)
    return run.TaggedValueOf(operation, operation.operands.values[0], slots);
  if (deopt_value.form != Form::kList && deopt_value.form != Form::kDict) return std::nullopt;
  TaggedValues items;
  for (const int item : deopt_value.items)
    items.push_back(run.TaggedValueOf(operation, item, slots));
  if (deopt_value.form == Form::kList)
    return TaggedValue::Of(&run.heap().NewSequence(&PyList_Type, items));
  heap::Table& dict = run.heap().NewTable(&PyDict_Type);
  for (size_t i = 0; i < items.size(); i += 2) {
    if (!SetEntry(run.heap(), TaggedValue::Of(&dict), items[i], items[i + 1])) return std::nullopt;
  }
  dict.origin = &operation.origin;
  return TaggedValue::Of(&dict);
}

std::optional<int64_t> TakeUnboxed(ObjectRuntime& run, const Operation& operation,
                                   UnboxedObject* self, int64_t* slots) {
  const Form form = operation.places[0].form;
  if (form == Form::kObject ? self == nullptr : form == Form::kDict && !operation.origin.pays())
    return std::nullopt;
  ++operation.origin.made;
  return run.Deliver(operation, MakeUnboxed(run, operation, slots), slots);
}

int64_t TestReal(ObjectRuntime& run, const Operation& operation, PyObject* object, int64_t* slots) {
  slots[0] = run.IsExpected(operation, object) ? 1 : 0;
  return 0;
}

std::optional<int64_t> TestUnboxed(ObjectRuntime& run, const Operation& operation,
                                   UnboxedObject* self, int64_t* slots) {
  if (self == nullptr) return std::nullopt;
  slots[0] = run.IsExpected(operation, heap::Plain(TaggedValue::Of(self))) ? 1 : 0;
  return 0;
}

int64_t IsTrueInstance(ObjectRuntime& /*run*/, const Operation& /*operation*/, PyObject* /*none*/,
                       int64_t* slots) {
  slots[0] = AreInstancesTrue(Py_TYPE(std::bit_cast<PyObject*>(slots[0]))) ? 1 : 0;
  return 0;
}

int64_t AreSameReal(ObjectRuntime& run, const Operation& operation, PyObject* first,
                    int64_t* slots) {
  PyRef made;
  const PyObject* second = run.Operand(operation, 1, slots, made);
  slots[0] = first == second ? 1 : 0;
  return second != nullptr ? 0 : run.Fail();
}

std::optional<int64_t> AreSameUnboxed(ObjectRuntime& run, const Operation& operation,
                                      UnboxedObject* /*first*/, int64_t* slots) {
  const auto identity = [&](int index) {
    const TaggedValue value = run.TaggedValueOf(operation, operation.operands.values[index], slots);
    const bool is_built = value.unboxed() != nullptr && value.unboxed()->real != nullptr;
    return std::pair(value.tag,
                     is_built ? std::bit_cast<int64_t>(value.unboxed()->real) : value.bits);
  };
  slots[0] = identity(0) == identity(1) ? 1 : 0;
  return 0;
}

int64_t DropReference(ObjectRuntime& run, const Operation& operation, PyObject* /*none*/,
                      int64_t* slots) {
  return run.Drop(operation, slots);
}

// These serve real and unboxed objects alike.
class IdentityPaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  void Take() {
    const DeoptValue& given = Operand(0);
    if (given.form == Form::kObject) {
      GiveObject(Handle(given));
    } else if (given.form == Form::kTuple || given.form == Form::kInstance) {
      NewRecord(given).Give();
    } else if ((given.form == Form::kPythonScalar || given.form == Form::kUnion) &&
               TakesAnyObject()) {
      GiveItem(ItemOf(given));
    } else {
      Decline();
    }
  }

  void Test() {
    const Word object = Handle(Operand(0));
    const Word holds = IsExpected(object);
    if (operation_.expected.kind == Guard::Kind::kInt)
      (holds.Is(0) | ValueOfInt(holds.Choose(object, state_)).first).Require();
    holds.Give();
  }

  void IsTrueInstance() {
    const Word type = ClassOf(Handle(Operand(0)));
    (type.Load(offsetof(PyTypeObject, tp_flags)) & int64_t{Py_TPFLAGS_HEAPTYPE}).Require();
    (type.Load(offsetof(PyTypeObject, tp_as_number)).Load(offsetof(PyNumberMethods, nb_bool)) |
     type.Load(offsetof(PyTypeObject, tp_as_mapping)).Load(offsetof(PyMappingMethods, mp_length)) |
     type.Load(offsetof(PyTypeObject, tp_as_sequence)).Load(offsetof(PySequenceMethods, sq_length)))
        .Is(0)
        .Give();
  }

  void AreSame() {
    const Word first = Handle(Operand(0));
    const Word second = Handle(Operand(1));
    const auto is_unique = [](Word any) {
      return KindOf(any).IsAtLeast(Number(heap::Kind::kList));
    };
    (is_unique(first) & is_unique(second)).Require();
    first.Is(second).Give();
  }

  void Drop() {
    using heap::State;
    const Word index =
        (Handle(Operand(0)) >> State::kUnusedBits) & int64_t{sizeof(State::Marks) - 1};
    (state_ + index).Load(offsetof(State, exposed), 1).Is(0).Require();
  }
};

}  // namespace

std::span<const Definition> IdentityOperations() {
  using enum Operation::Kind;
  using Paths = IdentityPaths;
  constexpr Effects kLooks = {.leaves_objects_alive = true};
  static constexpr auto kTable = std::to_array<Definition>({
      {kTake, "take", kLooks, TakeReal, TakeUnboxed, {kWrite<&Paths::Take>}},
      {kTest, "test", kLooks, TestReal, TestUnboxed, {kWrite<&Paths::Test>}},
      {kAreSame, "are_same", kLooks, AreSameReal, AreSameUnboxed, {kWrite<&Paths::AreSame>}},
      {.kind = kIsTrueInstance,
       .name = "is_true_instance",
       .effects = kLooks,
       .on_real = IsTrueInstance,
       .fast_paths = {kWrite<&Paths::IsTrueInstance>},
       .needs_subject = false},
      {.kind = kDrop,
       .name = "drop",
       .effects = kLooks,
       .on_real = DropReference,
       .fast_paths = {kWrite<&Paths::Drop>},
       .needs_subject = false},
  });
  return kTable;
}

}  // namespace stillframe::objects
