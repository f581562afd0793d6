#include "frame_eval/capture/core/state.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture::core {
namespace {

const AbstractValue* Rewrite(
    const AbstractValue* value,
    const std::map<const AbstractValue*, const AbstractValue*>& replacements,
    std::map<const AbstractValue*, const AbstractValue*>& done, AbstractValueFactory& values) {
  if (const auto successor = replacements.find(value); successor != replacements.end()) {
    return Rewrite(successor->second, replacements, done, values);
  }
  if (value->items.empty()) return value;
  const AbstractValue*& rewritten = done[value];
  if (rewritten != nullptr) return rewritten;
  AbstractValue copy = *value;
  for (const AbstractValue*& item : copy.items) item = Rewrite(item, replacements, done, values);
  return rewritten = copy.items == value->items ? value : values.Make(std::move(copy));
}

void KeepCells(const AbstractValue* value, const std::map<int, const AbstractValue*>& all,
               std::map<int, const AbstractValue*>& kept) {
  if (value->form == Form::kCell && kept.emplace(value->cell, all.at(value->cell)).second) {
    KeepCells(all.at(value->cell), all, kept);
  }
  for (const AbstractValue* item : value->items) KeepCells(item, all, kept);
}

}  // namespace

int Frame::local_count() const {
  return position == kReturned ? 0 : cpython::LocalSlotCount(bytecode().code());
}

void FrameState::Replace(const std::map<const AbstractValue*, const AbstractValue*>& replacements,
                         AbstractValueFactory& values) {
  if (replacements.empty()) return;
  std::map<const AbstractValue*, const AbstractValue*> done;
  for (const AbstractValue** root : Roots()) *root = Rewrite(*root, replacements, done, values);
  for (Frame& frame : frames) {
    const AbstractValue* function = Rewrite(frame.function, replacements, done, values);
    if (function->form == frame.function->form) frame.function = function;
  }
}

void FrameState::DropUnreachableCells() {
  if (cells.empty()) return;
  std::map<int, const AbstractValue*> reachable;
  for (const Frame& frame : frames) {
    KeepCells(frame.function, cells, reachable);
    for (const AbstractValue* value : frame.slots) KeepCells(value, cells, reachable);
  }
  for (const AbstractValue* write : writes) KeepCells(write, cells, reachable);
  cells = std::move(reachable);
}

bool FrameState::IsInLoop() const {
  return std::ranges::any_of(frames, [](const Frame& frame) {
    return frame.bytecode().LoopAround(frame.position) != cpython::kNoPosition;
  });
}

bool FrameState::IsUnderFastmath() const { return std::ranges::any_of(frames, &Frame::fastmath); }

bool FrameState::IsInGradient() const {
  return std::ranges::any_of(frames,
                             [](const Frame& frame) { return frame.differentiation != nullptr; });
}

bool FrameState::HasLayoutOf(const FrameState& other) const {
  return frames.back().position == other.frames.back().position &&
         frames.back().has_raised == other.frames.back().has_raised &&
         std::ranges::equal(std::views::keys(cells), std::views::keys(other.cells)) &&
         writes.size() == other.writes.size();
}

std::vector<const AbstractValue**> FrameState::Roots() {
  size_t count = cells.size() + writes.size();
  for (const Frame& frame : frames) count += frame.slots.size();
  std::vector<const AbstractValue**> roots;
  roots.reserve(count);
  for (Frame& frame : frames) {
    for (const AbstractValue*& slot : frame.slots) roots.push_back(&slot);
  }
  for (auto& [number, contents] : cells) roots.push_back(&contents);
  for (const AbstractValue*& write : writes) roots.push_back(&write);
  return roots;
}

}  // namespace stillframe::capture::core
