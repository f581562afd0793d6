#include "frame_eval/capture/paths/iteration_counts.h"

#include <algorithm>

namespace stillframe::capture {
namespace {

constexpr double kUnknownTrips = 32;

double ItemsLeft(trace::Tracer& tracer, const trace::Term* iterator) {
  const auto sample = [&](ir::Value* scalar) {
    const ir::Value* constant = tracer.inputs.Sample(scalar);
    return constant != nullptr ? std::optional(static_cast<double>(constant->bits)) : std::nullopt;
  };
  const trace::Terms& parts = iterator->items;
  if (iterator->form == Form::kEnumerate || iterator->form == Form::kZip)
    return ItemsLeft(tracer, parts.back());
  if (iterator->form == Form::kRangeIterator) {
    const std::optional next = sample(parts[0]->value);
    const std::optional stop = sample(parts[1]->value);
    const std::optional step = sample(parts[2]->value);
    return next && stop && step && *step != 0 ? (*stop - *next) / *step : kUnknownTrips;
  }
  if (iterator->form != Form::kSequenceIterator && iterator->form != Form::kReversed)
    return kUnknownTrips;
  if (parts[1]->is_array()) return sample(parts[1]->shape()[0]).value_or(kUnknownTrips);
  const bool is_listed = parts[1]->IsObjectOf(&PyList_Type) || parts[1]->IsObjectOf(&PyTuple_Type);
  return is_listed ? static_cast<double>(Py_SIZE(parts[1]->object)) : kUnknownTrips;
}

}  // namespace

double LikelyTrips(trace::Tracer& tracer, const trace::Frame& frame) {
  const cpython::Instruction& head = frame.instruction();
  if (head.opcode != cpython::Opcode::kForNext) return kHotTrips;
  return std::max(ItemsLeft(tracer, frame.slots.end()[-head.argument]), 1.0);
}

}  // namespace stillframe::capture
