#include "frame_eval/capture/core/state.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/cpython/layouts.h"

namespace stillframe::trace {
namespace {

const Term* Rewrite(const Term* term, const std::map<const Term*, const Term*>& replacements,
                    std::map<const Term*, const Term*>& done, TermFactory& terms) {
  if (const auto successor = replacements.find(term); successor != replacements.end()) {
    return Rewrite(successor->second, replacements, done, terms);
  }
  if (term->items.empty()) return term;
  const Term*& rewritten = done[term];
  if (rewritten != nullptr) return rewritten;
  Term copy = *term;
  for (const Term*& item : copy.items) item = Rewrite(item, replacements, done, terms);
  return rewritten = copy.items == term->items ? term : terms.Make(std::move(copy));
}

void KeepCells(const Term* term, const std::map<int, const Term*>& all,
               std::map<int, const Term*>& kept) {
  if (term->form == Form::kCell && kept.emplace(term->cell, all.at(term->cell)).second) {
    KeepCells(all.at(term->cell), all, kept);
  }
  for (const Term* item : term->items) KeepCells(item, all, kept);
}

}  // namespace

int Frame::local_count() const {
  return position == kReturned ? 0 : cpython::LocalSlotCount(bytecode().code());
}

void Machine::Replace(const std::map<const Term*, const Term*>& replacements, TermFactory& terms) {
  if (replacements.empty()) return;
  std::map<const Term*, const Term*> done;
  for (const Term** root : Roots()) *root = Rewrite(*root, replacements, done, terms);
  for (Frame& frame : frames) {
    const Term* function = Rewrite(frame.function, replacements, done, terms);
    if (function->form == frame.function->form) frame.function = function;
  }
}

void Machine::DropUnreachableCells() {
  if (cells.empty()) return;
  std::map<int, const Term*> reachable;
  for (const Frame& frame : frames) {
    KeepCells(frame.function, cells, reachable);
    for (const Term* term : frame.slots) KeepCells(term, cells, reachable);
  }
  for (const Term* write : writes) KeepCells(write, cells, reachable);
  cells = std::move(reachable);
}

bool Machine::IsInLoop() const {
  return std::ranges::any_of(frames, [](const Frame& frame) {
    return frame.bytecode().LoopAround(frame.position) != cpython::kNoPosition;
  });
}

bool Machine::IsUnderFastmath() const { return std::ranges::any_of(frames, &Frame::fastmath); }

bool Machine::IsInGradient() const {
  return std::ranges::any_of(frames,
                             [](const Frame& frame) { return frame.differentiation != nullptr; });
}

bool Machine::HasLayoutOf(const Machine& other) const {
  return frames.back().position == other.frames.back().position &&
         std::ranges::equal(std::views::keys(cells), std::views::keys(other.cells)) &&
         writes.size() == other.writes.size();
}

std::vector<const Term**> Machine::Roots() {
  std::vector<const Term**> roots;
  for (Frame& frame : frames) {
    for (const Term*& slot : frame.slots) roots.push_back(&slot);
  }
  for (auto& [number, contents] : cells) roots.push_back(&contents);
  for (const Term*& write : writes) roots.push_back(&write);
  return roots;
}

}  // namespace stillframe::trace
