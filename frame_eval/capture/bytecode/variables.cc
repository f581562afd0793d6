// Locals and cells.
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {

const Term* Bound(Tracer& tracer, const Term* value) {
  value = tracer.SettleIfEmpty(value);
  if (value->form == Form::kEmpty) trace::Fails("a variable has no value");
  return value;
}

// An iterator stays virtual if this is its only use.
const Term* LoadLocal(Tracer& tracer, int slot) {
  trace::Frame& frame = tracer.frame();
  const Term* value = Bound(tracer, frame.slots[slot]);
  if (!value->is_iterator() || frame.bytecode().IsLive(frame.position + 1, slot))
    return tracer.Share(value);
  frame.slots[slot] = tracer.terms.Empty();
  return value;
}

void MakeCell(Tracer& tracer, int slot) {
  const Term*& variable = tracer.frame().slots[slot];
  tracer.state().machine.cells[tracer.cell_count] = tracer.Share(variable);
  variable = tracer.terms.Make({.form = Form::kCell, .cell = tracer.cell_count++});
}

void CopyClosure(Tracer& tracer, int count) {
  trace::Frame& frame = tracer.frame();
  const int first = frame.local_count() - count;
  for (int i = 0; i < count; ++i) {
    frame.slots[first + i] = frame.function->form == Form::kFunction
                                 ? PartOf(frame.function, cpython::FunctionPart::kClosure)->items[i]
                                 : tracer.inputs.Read(Source::Kind::kClosure, frame.function, i);
  }
}

const Term* LoadFromCell(Tracer& tracer, int slot) {
  const Term* cell = tracer.frame().slots[slot];
  return Bound(tracer, cell->form == Form::kCell
                           ? tracer.state().machine.cells.at(cell->cell)
                           : LoadVariable(tracer, Holder::Kind::kCell, cell, nullptr));
}

void StoreInCell(Tracer& tracer, int slot, const Term* value) {
  const Term* cell = tracer.frame().slots[slot];
  if (cell->form != Form::kCell)
    return StoreVariable(tracer, Holder::Kind::kCell, cell, nullptr, value);
  tracer.state().machine.cells.at(cell->cell) = value;
}

}  // namespace stillframe::capture
