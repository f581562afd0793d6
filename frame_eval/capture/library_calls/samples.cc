#include "frame_eval/capture/library_calls/samples.h"

#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using trace::Term;

PyRef TupleOfAll(const std::vector<PyRef>& items) {
  return std::ranges::all_of(items, &PyRef::operator bool) ? NewTuple(Borrowed(items)) : PyRef();
}

PyRef Number(const ir::Value* value) {
  if (!value->is_constant()) return PyRef::Borrow(Py_None);
  return PyRef::Steal(IsFloat(value->dtype()) ? PyFloat_FromDouble(value->AsDouble())
                                              : PyLong_FromLongLong(value->bits));
}

// As `_jit/samples.py` reads it: a type, and what is known of the value. Null if nothing is.
PyRef Outline(trace::Tracer& tracer, const Term* term, int depth = 0) {
  if (term == nullptr || depth == 8) return {};
  if (term->form == Form::kEither) return Outline(tracer, term->items.back(), depth);
  if (term->form == Form::kFlat)
    return TupleOfAll(
        {PyRef::Borrow(AsObject(&PyArrayIter_Type)), Outline(tracer, term->items[0], depth)});
  const PyRef type = PyRef::Borrow(AsObject(TypeOf(term)));
  if (term->is_scalar()) return TupleOfAll({type, Number(term->value)});
  std::vector<PyRef> parts;
  if (term->is_array()) {
    std::vector<PyRef> order;
    for (const ir::Value* extent : term->shape()) parts.push_back(Number(extent));
    for (const int axis : ir::CompleteOrder(term->rank(), term->value->type.layout.order))
      order.push_back(PyRef::Steal(PyLong_FromLong(axis)));
    return TupleOfAll({type, TupleOfAll({PyRef::Borrow(AsObject(DescrOf(term->dtype()))),
                                         TupleOfAll(parts), TupleOfAll(order)})});
  }
  if (!term->is_real()) {
    for (const Term* item : term->items) parts.push_back(Outline(tracer, item, depth + 1));
    return TupleOfAll({type, TupleOfAll(parts)});
  }
  PyObject* example = trace::Models::ExampleOf(term);
  const bool is_sequence = TypeOf(term) == &PyList_Type || TypeOf(term) == &PyTuple_Type;
  if (example != nullptr && (!is_sequence || PyObject_Length(example) != 0))
    return TupleOfAll({PyRef::Borrow(Py_None), PyRef::Borrow(example)});
  if (!is_sequence)
    return term->model != nullptr && (!type || TypeOf(term->model) == TypeOf(term))
               ? Outline(tracer, term->model, depth + 1)
               : PyRef();
  for (int i = 0; i < (term->length >= 0 ? term->length : 4); ++i)
    parts.push_back(Outline(tracer, tracer.objects.models.Item(term, i), depth + 1));
  return TupleOfAll({type, TupleOfAll(parts)});
}

bool HoldsOnlyValues(const Term* term) {
  const bool is_programs = (term->form == Form::kInput && !term->IsObjectOf(&PyUnicode_Type)) ||
                           term->form == Form::kObject;
  return term->is_numeric() || (!is_programs && std::ranges::all_of(term->items, HoldsOnlyValues));
}

bool HoldsFloats(const Term* term) {
  return term->is_numeric() ? IsInexact(term->dtype())
                            : std::ranges::any_of(term->items, HoldsFloats);
}

}  // namespace

PyRef OutlineCall(trace::Tracer& tracer, PyObject* function, const trace::Call& call) {
  trace::Terms operands = call.positional;
  std::vector<PyRef> names;
  for (const auto& [name, value] : call.keywords) {
    names.push_back(ToPython(name));
    operands.push_back(value);
  }
  if (!std::ranges::all_of(operands, HoldsOnlyValues) ||
      std::ranges::none_of(operands, HoldsFloats))
    return {};
  std::vector<PyRef> outlines;
  for (const Term* operand : operands) outlines.push_back(Outline(tracer, operand));
  PyRef outline = TupleOfAll({PyRef::Borrow(function), TupleOfAll(outlines), TupleOfAll(names)});
  DropError();
  return outline;
}

const Term* SampleResult(trace::Tracer& tracer, PyObject* function, const trace::Terms& operands,
                         PyObject* keywords) {
  std::vector<PyRef> outlines;
  for (const Term* operand : operands) outlines.push_back(Outline(tracer, operand));
  const PyRef sample = FindInModule("stillframe._jit.samples", "result_of");
  for (const int size : {4, 3, 2}) {
    const PyRef arguments =
        TupleOfAll({PyRef::Borrow(function), TupleOfAll(outlines),
                    keywords != nullptr ? PyRef::Borrow(keywords) : NewTuple({}),
                    PyRef::Steal(PyLong_FromLong(size))});
    if (!arguments || !sample) break;
    if (const PyRef result =
            Insist([&] { return PyObject_CallObject(sample.get(), arguments.get()); }))
      return result.get() != Py_None ? tracer.objects.models.Example(result.get()) : nullptr;
  }
  DropError();
  return nullptr;
}

}  // namespace stillframe::capture
