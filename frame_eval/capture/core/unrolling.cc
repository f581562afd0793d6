#include "frame_eval/capture/core/unrolling.h"

#include <ranges>

#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

// Returns the start, stop and step, if they can be made constants and the iterations are few.
std::optional<std::array<int64_t, 3>> ShortBounds(InputReader& inputs,
                                                  const AbstractValue& iterator) {
  std::array<int64_t, 3> bounds = {};
  for (int part = 0; part < 3; ++part) {
    const ir::Value* constant = inputs.Specialize(iterator.items[part == 0 ? 3 : part]->ir_value);
    if (constant == nullptr) return std::nullopt;
    bounds[part] = constant->bits;
  }
  const bool is_short = bounds[2] != 0 && (ir::Int128{bounds[1]} - bounds[0]) / bounds[2] <=
                                              tuning::kMostUnrolledIterations;
  return is_short ? std::optional(bounds) : std::nullopt;
}

void FindRanges(const AbstractValue* value, AbstractValues& found) {
  if (value->form == Form::kRangeIterator && value->cell >= 0 && !value->is_fixed)
    found.push_back(value);
  if (!value->is_iterator()) return;
  for (const AbstractValue* item : value->items) FindRanges(item, found);
}

}  // namespace

void UnrollIfShort(Context& context) {
  if (!context.hints.may_unroll || context.request.generalizes) return;
  AbstractValues ranges;
  for (const Frame& frame : context.path.before().frame_state.frames) {
    for (const AbstractValue* slot : frame.slots) FindRanges(slot, ranges);
  }
  for (const AbstractValue* range : std::views::reverse(ranges)) {
    // Examining a range that turns out to be long must not leave guards on its bounds.
    const size_t guards = context.inputs.constant_count();
    if (ShortBounds(context.inputs, *range).has_value() &&
        context.hints.unrolled_ranges.insert(range->cell).second)
      throw Restart{};
    context.inputs.ForgetConstantsAfter(guards);
  }
}

bool FixIfUnrolled(Context& context, AbstractValue& range_iterator) {
  const std::pair place(context.path.UsersFrame().profile, context.path.UsersFrame().position);
  range_iterator.cell =
      context.hints.range_sites.emplace(place, context.hints.range_sites.size()).first->second;
  const auto bounds = context.hints.unrolled_ranges.contains(range_iterator.cell)
                          ? ShortBounds(context.inputs, range_iterator)
                          : std::nullopt;
  if (!bounds.has_value()) return false;
  const auto [first, stop, step] = *bounds;
  range_iterator.items = {context.values.Int(first), context.values.Int(stop),
                          context.values.Int(step), context.values.Int(first)};
  return true;
}

}  // namespace stillframe::capture::core
