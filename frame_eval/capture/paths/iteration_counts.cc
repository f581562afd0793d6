#include "frame_eval/capture/paths/iteration_counts.h"

#include <algorithm>

#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

double ItemsLeft(core::Context& context, const core::AbstractValue* iterator) {
  const auto sample = [&](ir::Value* scalar) {
    const ir::Value* constant = context.inputs.Sample(scalar);
    return constant != nullptr ? std::optional(static_cast<double>(constant->bits)) : std::nullopt;
  };
  const core::AbstractValues& parts = iterator->items;
  if (iterator->form == Form::kEnumerate || iterator->form == Form::kZip)
    return ItemsLeft(context, parts.back());
  if (iterator->form == Form::kRangeIterator) {
    const std::optional next = sample(parts[0]->ir_value);
    const std::optional stop = sample(parts[1]->ir_value);
    const std::optional step = sample(parts[2]->ir_value);
    return next && stop && step && *step != 0 ? (*stop - *next) / *step
                                              : tuning::kUnknownIterations;
  }
  if (iterator->form != Form::kSequenceIterator && iterator->form != Form::kReversed)
    return tuning::kUnknownIterations;
  if (parts[1]->is_array())
    return sample(parts[1]->shape()[0]).value_or(tuning::kUnknownIterations);
  const bool is_listed = parts[1]->IsObjectOf(&PyList_Type) || parts[1]->IsObjectOf(&PyTuple_Type);
  return is_listed ? static_cast<double>(Py_SIZE(parts[1]->object)) : tuning::kUnknownIterations;
}

}  // namespace

double LikelyIterations(core::Context& context, const core::Frame& frame) {
  const cpython::Instruction& head = frame.instruction();
  if (head.opcode != cpython::Opcode::kForNext) return tuning::kHotIterations;
  return std::max(ItemsLeft(context, frame.slots.end()[-head.argument]), 1.0);
}

}  // namespace stillframe::capture
