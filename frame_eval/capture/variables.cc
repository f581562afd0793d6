// Locals, cells, globals and attributes.
#include "absl/strings/str_cat.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

const Term* Bound(const Term* value) {
  if (value->form == Form::kEmpty) trace::Fails("a variable has no value");
  return value;
}

bool IsDType(const Term* term) {
  return term->form == Form::kConstant && PyArray_DescrCheck(term->object);
}

}  // namespace

const Term* LoadLocal(Tracer& tracer, int slot) { return Bound(tracer.frame().slots[slot]); }

const Term* LoadGlobal(Tracer& tracer, PyObject* name) {
  return Bound(tracer.inputs.Read(Kind::kGlobal, tracer.frame().globals_owner(), 0, name));
}

const Term* LoadAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  const std::string text = ToString(name);
  if (owner->IsObjectOf(&PyModule_Type)) {
    const Term* attribute = tracer.inputs.Read(Kind::kModuleAttribute, owner, 0, name);
    if (attribute->form != Form::kEmpty) return attribute;
  } else if (owner->is_numeric() && !owner->is_python_scalar()) {
    if (const Term* attribute = numpy::GetAttribute(tracer, owner, text)) return attribute;
    const bool scalar_lacks_it = owner->is_scalar() && (text == "dot" || text == "fill");
    if (KnownFunctions().FindArrayMethod(text) != nullptr && !scalar_lacks_it) {
      return tracer.terms.Make({.form = Form::kMethod, .object = name, .items = {owner}});
    }
  } else if (IsDType(owner) && (text == "type" || text == "kind" || text == "itemsize")) {
    return tracer.terms.Constant(FindAttribute(owner->object, text.c_str()).get());
  }
  const bool is_instance =
      owner->form == Form::kInput && PyType_HasFeature(Py_TYPE(owner->object), Py_TPFLAGS_HEAPTYPE);
  trace::Unsupported(absl::StrCat("`.", text, "` of ", Describe(owner)),
                     is_instance ? "Pass the attribute's value as an argument." : "");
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
                                 : tracer.inputs.Read(Kind::kClosure, frame.function, i);
  }
}

const Term* LoadFromCell(Tracer& tracer, int slot) {
  const Term* cell = tracer.frame().slots[slot];
  return Bound(cell->form == Form::kCell ? tracer.state().machine.cells.at(cell->cell)
                                         : tracer.inputs.Read(Kind::kCellContents, cell));
}

void StoreInCell(Tracer& tracer, int slot, const Term* value) {
  const Term* cell = tracer.frame().slots[slot];
  if (cell->form != Form::kCell)
    trace::Unsupported("assignment to a variable of an enclosing function",
                       "Return the value instead.");
  tracer.state().machine.cells.at(cell->cell) = value;
}

}  // namespace stillframe::capture
