// Reads the iterators of the loops that a region starts inside.
//
// An iterator that nothing else refers to is made virtual, so that the loop compiles as if the
// region had begun it. An exit then builds a new iterator.
#include <algorithm>

#include "frame_eval/capture/core/input_reader.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/packed_sequences.h"

namespace stillframe::capture::core {

using Kind = Source::Kind;

const AbstractValue* InputReader::ExpandRange(const AbstractValue* iterator) {
  const int input = iterator->input;
  // Argument slots are in the order of the inputs, so the iterator can get slots only if no later
  // input has any.
  if (std::ranges::any_of(std::span(plan_.inputs).subspan(input),
                          [](const Input& later) { return later.guard.is_unboxed(); })) {
    return iterator;
  }
  plan_.inputs[input].guard.kind = Guard::Kind::kRangeIterator;
  AbstractValues parts;
  for (const int64_t number : cpython::RangeIteratorState(iterator->object)) {
    const int slot = static_cast<int>(loaded_.slots.size());
    loaded_.slots.push_back(number);
    parts.push_back(values_.Python(AddParameter(ir::Type::Scalar(DType::kInt64), slot)));
  }
  if (std::abs(loaded_.slots.back()) == 1)
    parts[2] = values_.Python(Specialize(parts[2]->ir_value));
  parts.push_back(parts[0]);
  return values_.Compound(Form::kRangeIterator, parts);
}

const AbstractValue* InputReader::ExpandPosition(const AbstractValue* iterator,
                                                 const AbstractValue* index,
                                                 const AbstractValue* sequence) {
  const bool is_sequence =
      sequence->IsObjectOf(&PyList_Type) || sequence->IsObjectOf(&PyTuple_Type);
  const bool is_flat =
      sequence->IsObjectOf(&PyUnicode_Type) || objects::IsPackedSequence(TypeOf(sequence));
  if (!is_sequence && !is_flat && !sequence->is_array() && !IsPositions(sequence)) return iterator;
  const bool is_reversed =
      iterator->IsObjectOf(&PyReversed_Type) || iterator->IsObjectOf(&PyListRevIter_Type);
  const bool unrolls = is_sequence && Unrolls(sequence, /*only_if_unlike=*/true);
  return values_.Make(
      {.form = is_reversed ? Form::kReversed : Form::kSequenceIterator,
       .items = {unrolls ? values_.Python(Specialize(index->ir_value)) : index, sequence},
       .is_fixed = unrolls});
}

const AbstractValue* InputReader::ExpandIterator(const AbstractValue* iterator) {
  const std::array types = {&PyRangeIter_Type, &PySeqIter_Type,  &PyTupleIter_Type,
                            &PyListIter_Type,  &PyReversed_Type, &PyListRevIter_Type,
                            &PyEnum_Type,      &PyZip_Type};
  const bool is_known =
      iterator->form == Form::kInput && (std::ranges::count(types, TypeOf(iterator)) != 0 ||
                                         objects::IsIteratorOfPackedOrText(TypeOf(iterator)));
  if (!is_known || !Ask(Kind::kIsUnshared, iterator)) return iterator;
  if (iterator->IsObjectOf(&PyRangeIter_Type)) return ExpandRange(iterator);
  const AbstractValue* first = Read(Kind::kIteratorPart, iterator, 0);
  if (first->form == Form::kEmpty) return iterator;
  if (iterator->IsObjectOf(&PyZip_Type)) {
    if (!FixLength(first) || Py_SIZE(first->object) == 0) return iterator;
    AbstractValues parts;
    for (int i = 0; i < Py_SIZE(first->object); ++i) {
      parts.push_back(ExpandIterator(Read(Kind::kItem, first, i)));
    }
    return values_.Make({.form = Form::kZip,
                         .object = Ask(Kind::kIteratorPart, iterator, 1) ? Py_True : nullptr,
                         .items = parts});
  }
  const AbstractValue* second = Read(Kind::kIteratorPart, iterator, 1);
  return iterator->IsObjectOf(&PyEnum_Type)
             ? values_.Compound(Form::kEnumerate, {first, ExpandIterator(second)})
             : ExpandPosition(iterator, first, second);
}

}  // namespace stillframe::capture::core
