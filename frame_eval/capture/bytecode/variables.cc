// Captures the instructions on locals and cells. Locals and the cells that the region makes live in
// the frame state and cost no code. Cells that exist on entry are real, and go through heap.cc.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

// Whether the iterator only counts or reads containers, so that it compiles as a real object too.
bool RunsNoCode(const AbstractValue* iterator) {
  if (iterator->form == Form::kEnumerate || iterator->form == Form::kZip) {
    return std::ranges::all_of(iterator->items, [](const AbstractValue* part) {
      return !part->is_iterator() || RunsNoCode(part);
    });
  }
  return iterator->form == Form::kRangeIterator || iterator->form == Form::kSequenceIterator ||
         iterator->form == Form::kReversed;
}

}  // namespace

const AbstractValue* RequireBound(Context& context, const AbstractValue* value) {
  value = core::ResolveIfMaybeEmpty(context, value);
  if (value->form == Form::kEmpty) core::BailOut(Reason::kVariableHasNoValue);
  return value;
}

// An iterator stays virtual only if this is the last use of the variable, which then gives it up.
const AbstractValue* LoadLocal(Context& context, int slot) {
  core::Frame& frame = context.path.frame();
  const AbstractValue* value = RequireBound(context, frame.slots[slot]);
  const int next = frame.position + 1;
  // Only a loop can let other code run before the iterator is used up.
  const auto may_be_missed = [&] {
    return context.locals.MayBeInspected(frame, next, slot) &&
           (RunsNoCode(value) ||
            (context.policy.has_generic_forms && frame.bytecode().HasLoopAfter(frame.position)));
  };
  if (!value->is_iterator() || frame.bytecode().IsLive(next, slot) || may_be_missed())
    return core::MaterializeIfIterator(context, value);
  context.locals.Forget(frame, slot);
  return value;
}

void MakeCell(Context& context, int slot) {
  const AbstractValue*& variable = context.path.frame().slots[slot];
  const AbstractValue* contents = core::MaterializeIfIterator(context, variable);
  const CodeProfile* maker = context.path.frame().profile;
  if (context.hints.with_real_cells.contains(maker) && !context.policy.needs_virtual_objects) {
    contents = core::ResolveIfMaybeEmpty(context, contents);
    const bool is_empty = contents->form == Form::kEmpty;
    variable = context.objects.Create(
        {.kind = Operation::Kind::kCall, .object = PyRef::Borrow(AsObject(&PyCell_Type))},
        is_empty ? AbstractValues() : AbstractValues{contents},
        context.values.Make({.form = Form::kObject, .type = &PyCell_Type}));
    if (!is_empty)
      context.objects.predictor.NoteAttribute(variable, Name<"cell_contents">(), contents);
    return;
  }
  const int number = static_cast<int>(context.heap.cell_makers.size());
  context.heap.cell_makers.push_back(maker);
  context.path.state().frame_state.cells[number] = contents;
  variable = context.values.Make({.form = Form::kCell, .cell = number});
}

void CopyClosure(Context& context, int count) {
  core::Frame& frame = context.path.frame();
  const int first = frame.local_count() - count;
  for (int i = 0; i < count; ++i) {
    frame.slots[first + i] = frame.function->form == Form::kFunction
                                 ? PartOf(frame.function, cpython::FunctionPart::kClosure)->items[i]
                                 : context.inputs.Read(Source::Kind::kClosure, frame.function, i);
  }
}

const AbstractValue* LoadFromCell(Context& context, int slot) {
  const AbstractValue* cell = context.path.frame().slots[slot];
  return RequireBound(context, cell->form == Form::kCell
                                   ? context.path.state().frame_state.cells.at(cell->cell)
                                   : LoadVariable(context, Holder::Kind::kCell, cell, nullptr));
}

void StoreInCell(Context& context, int slot, const AbstractValue* value) {
  const AbstractValue* cell = context.path.frame().slots[slot];
  if (cell->form != Form::kCell)
    return StoreVariable(context, Holder::Kind::kCell, cell, nullptr, value);
  context.path.state().frame_state.cells.at(cell->cell) = value;
}

}  // namespace stillframe::capture
