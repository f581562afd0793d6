// Defines how the items of the sequences of packed_sequences.h are read and written.
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/objects/operations/packed_sequences.h"

namespace stillframe::objects {
namespace {

class PackedPaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  void Access() {
    const bool sets = operation_.kind == Operation::Kind::kSetElement;
    const std::optional<PackedLayout> layout = LayoutOf(type(), operation_.subject.typecode);
    if (!layout.has_value() || (sets && !layout->is_mutable)) return Decline();
    const Word self = Handle(Operand(0));
    if (layout->is_mutable) {
      RequireGil();
      // An array of NumPy's may share the memory, and kernels on it may have been put off.
      self.Load(layout->exports).Is(0).Require();
    }
    if (layout->format != nullptr)
      self.Load(layout->format_at).Is(Address(layout->format)).Require();
    const int bytes = SizeOf(layout->dtype);
    const Word items = layout->is_mutable ? self.Load(layout->items) : self + layout->items;
    const Word place = items + (Position(LengthOf(self)) * bytes);
    const Tag tag = IsFloat(layout->dtype) ? Tag::kFloat : Tag::kInt;
    // Adding this to a narrow integer makes it count from zero.
    const int64_t bias = IsSigned(layout->dtype) && bytes < 8 ? int64_t{1} << ((8 * bytes) - 1) : 0;
    const int64_t count = bytes < 8 ? int64_t{1} << (8 * bytes) : 0;
    if (sets &&
        (Operand(2).form != Form::kPythonScalar || heap::TagOfPython(Operand(2).dtype) != tag))
      return Decline();
    const Word bits = sets ? Slot(Operand(2)) : place.Load(0, bytes);
    if (layout->dtype == DType::kUInt64) bits.IsAtLeast(0).Require();
    if (sets) {
      if (bytes < 8) (bits + bias).IsBelow(count).Require();
      return place.Store(0, bits, bytes);
    }
    if (ExpectedTag() != tag || operation_.gives_number_word) return Decline();
    (bytes < 8 ? ((bits + bias) & (count - 1)) + -bias : bits).Give();
  }
};

}  // namespace

int64_t AccessPackedItem(ObjectRuntime& run, const Operation& operation, PyObject* sequence,
                         int64_t* slots) {
  const int64_t index = slots[operation.places[1].index];
  // A `bytearray` would add its length to a negative index a second time.
  if (index < -Py_SIZE(sequence)) return run.Fail();
  if (operation.kind == Operation::Kind::kGetElement)
    return run.Deliver(operation, PyRef::Steal(PySequence_GetItem(sequence, index)).get(), slots);
  PyRef made;
  PyObject* value = run.Operand(operation, 2, slots, made);
  return value == nullptr || PySequence_SetItem(sequence, index, value) < 0 ? run.Fail() : 0;
}

std::optional<ir::FastPath> WritePackedItem(const FastPathRequest& request) {
  return kWrite<&PackedPaths::Access>(request);
}

}  // namespace stillframe::objects
