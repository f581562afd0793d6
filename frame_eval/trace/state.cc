#include "frame_eval/trace/state.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/cpython/frame.h"

namespace stillframe::trace {
namespace {

void KeepCells(const Term* term, const std::map<int, const Term*>& all,
               std::map<int, const Term*>& kept) {
  if (term->form == Form::kCell && kept.emplace(term->cell, all.at(term->cell)).second) {
    KeepCells(all.at(term->cell), all, kept);
  }
  for (const Term* item : term->items) KeepCells(item, all, kept);
}

}  // namespace

void Machine::ForgetDeadValues(const Term* empty) {
  std::map<int, const Term*> reachable;
  for (Frame& frame : frames) {
    const cpython::Bytecode& bytecode = frame.bytecode();
    const int locals = frame.position == kReturned ? 0 : cpython::LocalSlotCount(bytecode.code());
    for (int slot = 0; slot < locals; ++slot) {
      // An argument that is never assigned costs nothing to keep, and its frame may be all that
      // keeps it alive.
      const bool is_free =
          frame.slots[slot]->input >= 0 && !bytecode.IsAssignedIn(0, bytecode.size(), slot);
      if (!is_free && !bytecode.IsLive(frame.position, slot)) frame.slots[slot] = empty;
    }
    if (cells.empty()) continue;
    KeepCells(frame.function, cells, reachable);
    for (const Term* term : frame.slots) KeepCells(term, cells, reachable);
  }
  for (const Term* write : writes) KeepCells(write, cells, reachable);
  cells = std::move(reachable);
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
