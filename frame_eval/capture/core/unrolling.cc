// Short loops over ranges are unrolled where that keeps objects virtual: a list then has a known
// length, and an index or a key is a constant.
#include <ranges>

#include "frame_eval/capture/core/context.h"

namespace stillframe::trace {
namespace {

constexpr int64_t kMostUnrolledTrips = 32;

// The first, the stop and the step, if they can be constants and the trips are few.
std::optional<std::array<int64_t, 3>> ShortBounds(InputReader& inputs, const Term& iterator) {
  std::array<int64_t, 3> bounds = {};
  for (int part = 0; part < 3; ++part) {
    const ir::Value* constant = inputs.Specialize(iterator.items[part == 0 ? 3 : part]->value);
    if (constant == nullptr) return std::nullopt;
    bounds[part] = constant->bits;
  }
  const bool is_short =
      bounds[2] != 0 && (ir::Int128{bounds[1]} - bounds[0]) / bounds[2] <= kMostUnrolledTrips;
  return is_short ? std::optional(bounds) : std::nullopt;
}

void FindRanges(const Term* term, Terms& found) {
  if (term->form == Form::kRangeIterator && term->cell >= 0 && !term->is_fixed)
    found.push_back(term);
  if (!term->is_iterator()) return;
  for (const Term* item : term->items) FindRanges(item, found);
}

}  // namespace

void Tracer::UnrollIfShort() {
  if (!lessons.may_unroll || lessons.generalizes) return;
  Terms ranges;
  for (const Frame& frame : before_.machine.frames) {
    for (const Term* slot : frame.slots) FindRanges(slot, ranges);
  }
  for (const Term* range : std::views::reverse(ranges)) {
    // A look at one that is long must not leave a guard on its length.
    const size_t guards = inputs.constant_count();
    if (ShortBounds(inputs, *range).has_value() &&
        lessons.unrolled_ranges.insert(range->cell).second)
      throw Restart{};
    inputs.ForgetConstantsAfter(guards);
  }
}

bool Tracer::FixIfUnrolled(Term& range_iterator) {
  const std::pair place(UsersFrame().profile, UsersFrame().position);
  range_iterator.cell =
      lessons.range_sites.emplace(place, lessons.range_sites.size()).first->second;
  const auto bounds = lessons.unrolled_ranges.contains(range_iterator.cell)
                          ? ShortBounds(inputs, range_iterator)
                          : std::nullopt;
  if (!bounds.has_value()) return false;
  const auto [first, stop, step] = *bounds;
  range_iterator.items = {terms.Int(first), terms.Int(stop), terms.Int(step), terms.Int(first)};
  return true;
}

}  // namespace stillframe::trace
