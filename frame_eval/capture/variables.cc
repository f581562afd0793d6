// Locals and cells.
#include "frame_eval/capture/instructions.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe::capture {

const Term* Bound(Tracer& tracer, const Term* value) {
  value = tracer.SettleIfEmpty(value);
  if (value->form == Form::kEmpty) trace::Fails("a variable has no value");
  return value;
}

const Term* LoadLocal(Tracer& tracer, int slot) {
  return Bound(tracer, tracer.frame().slots[slot]);
}

void MakeCell(Tracer& tracer, int slot) {
  const Term*& variable = tracer.frame().slots[slot];
  tracer.state().machine.cells[tracer.cell_count] = variable;
  variable = tracer.terms.Make({.form = Form::kCell, .cell = tracer.cell_count++});
}

void CopyClosure(Tracer& tracer, int count) {
  trace::Frame& frame = tracer.frame();
  const int first = cpython::LocalSlotCount(frame.bytecode().code()) - count;
  for (int i = 0; i < count; ++i) {
    frame.slots[first + i] = frame.function->form == Form::kFunction
                                 ? frame.function->items[4]->items[i]
                                 : tracer.inputs.Read(Source::Kind::kClosure, frame.function, i);
  }
}

const Term* LoadFromCell(Tracer& tracer, int slot) {
  const Term* cell = tracer.frame().slots[slot];
  return Bound(tracer, cell->form == Form::kCell ? tracer.state().machine.cells.at(cell->cell)
                                                 : LoadFromRealCell(tracer, cell));
}

void StoreInCell(Tracer& tracer, int slot, const Term* value) {
  const Term* cell = tracer.frame().slots[slot];
  if (cell->form != Form::kCell) return StoreInRealCell(tracer, cell, value);
  tracer.state().machine.cells.at(cell->cell) = value;
}

}  // namespace stillframe::capture
