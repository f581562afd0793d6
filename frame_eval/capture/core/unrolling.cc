// Short loops over ranges are unrolled where that keeps objects virtual: a list then has a known
// length, and an index or a key is a constant.
#include <ranges>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::core {
namespace {

constexpr int64_t kMostUnrolledIterations = 32;

// The first, the stop and the step, if they can be constants and the trips are few.
std::optional<std::array<int64_t, 3>> ShortBounds(InputReader& inputs,
                                                  const AbstractValue& iterator) {
  std::array<int64_t, 3> bounds = {};
  for (int part = 0; part < 3; ++part) {
    const ir::Value* constant = inputs.Specialize(iterator.items[part == 0 ? 3 : part]->ir_value);
    if (constant == nullptr) return std::nullopt;
    bounds[part] = constant->bits;
  }
  const bool is_short =
      bounds[2] != 0 && (ir::Int128{bounds[1]} - bounds[0]) / bounds[2] <= kMostUnrolledIterations;
  return is_short ? std::optional(bounds) : std::nullopt;
}

void FindRanges(const AbstractValue* value, AbstractValues& found) {
  if (value->form == Form::kRangeIterator && value->cell >= 0 && !value->is_fixed)
    found.push_back(value);
  if (!value->is_iterator()) return;
  for (const AbstractValue* item : value->items) FindRanges(item, found);
}

}  // namespace

void Context::UnrollIfShort() {
  if (!hints.may_unroll || hints.generalizes) return;
  AbstractValues ranges;
  for (const Frame& frame : before_.frame_state.frames) {
    for (const AbstractValue* slot : frame.slots) FindRanges(slot, ranges);
  }
  for (const AbstractValue* range : std::views::reverse(ranges)) {
    // A look at one that is long must not leave a guard on its length.
    const size_t guards = inputs.constant_count();
    if (ShortBounds(inputs, *range).has_value() && hints.unrolled_ranges.insert(range->cell).second)
      throw Restart{};
    inputs.ForgetConstantsAfter(guards);
  }
}

bool Context::FixIfUnrolled(AbstractValue& range_iterator) {
  const std::pair place(UsersFrame().profile, UsersFrame().position);
  range_iterator.cell = hints.range_sites.emplace(place, hints.range_sites.size()).first->second;
  const auto bounds = hints.unrolled_ranges.contains(range_iterator.cell)
                          ? ShortBounds(inputs, range_iterator)
                          : std::nullopt;
  if (!bounds.has_value()) return false;
  const auto [first, stop, step] = *bounds;
  range_iterator.items = {values.Int(first), values.Int(stop), values.Int(step), values.Int(first)};
  return true;
}

}  // namespace stillframe::capture::core
