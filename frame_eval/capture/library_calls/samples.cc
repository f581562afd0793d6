#include "frame_eval/capture/library_calls/samples.h"

#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using core::AbstractValue;

PyRef TupleOfAll(const std::vector<PyRef>& items) {
  return std::ranges::all_of(items, &PyRef::operator bool) ? NewTuple(Borrowed(items)) : PyRef();
}

PyRef Number(const ir::Value* value) {
  if (!value->is_constant()) return PyRef::Borrow(Py_None);
  return PyRef::Steal(IsFloat(value->dtype()) ? PyFloat_FromDouble(value->AsDouble())
                                              : PyLong_FromLongLong(value->bits));
}

// Describes a value for _jit/samples.py, as a pair of its type and what is known of its contents.
// Returns null if nothing is known.
PyRef Outline(core::Context& context, const AbstractValue* value, int depth = 0) {
  if (value == nullptr || depth == 8) return {};
  if (value->form == Form::kUnion) return Outline(context, value->items.back(), depth);
  if (value->form == Form::kFlat)
    return TupleOfAll(
        {PyRef::Borrow(AsObject(&PyArrayIter_Type)), Outline(context, value->items[0], depth)});
  const PyRef type = PyRef::Borrow(AsObject(TypeOf(value)));
  if (value->is_scalar()) return TupleOfAll({type, Number(value->ir_value)});
  std::vector<PyRef> parts;
  if (value->is_array()) {
    std::vector<PyRef> order;
    for (const ir::Value* extent : value->shape()) parts.push_back(Number(extent));
    for (const int axis : ir::CompleteOrder(value->rank(), value->ir_value->type.layout.order))
      order.push_back(PyRef::Steal(PyLong_FromLong(axis)));
    return TupleOfAll({type, TupleOfAll({PyRef::Borrow(AsObject(DescrOf(value->dtype()))),
                                         TupleOfAll(parts), TupleOfAll(order)})});
  }
  if (!value->is_real()) {
    for (const AbstractValue* item : value->items)
      parts.push_back(Outline(context, item, depth + 1));
    return TupleOfAll({type, TupleOfAll(parts)});
  }
  PyObject* example = core::TypePredictor::ExampleOf(value);
  const bool is_sequence = TypeOf(value) == &PyList_Type || TypeOf(value) == &PyTuple_Type;
  if (example != nullptr && (!is_sequence || PyObject_Length(example) != 0))
    return TupleOfAll({PyRef::Borrow(Py_None), PyRef::Borrow(example)});
  if (!is_sequence)
    return value->prediction != nullptr && (!type || TypeOf(value->prediction) == TypeOf(value))
               ? Outline(context, value->prediction, depth + 1)
               : PyRef();
  for (int i = 0; i < (value->length >= 0 ? value->length : 4); ++i)
    parts.push_back(Outline(context, context.objects.predictor.Item(value, i), depth + 1));
  return TupleOfAll({type, TupleOfAll(parts)});
}

bool HoldsOnlyValues(const AbstractValue* value) {
  const bool is_programs = (value->form == Form::kInput && !value->IsObjectOf(&PyUnicode_Type)) ||
                           value->form == Form::kObject;
  return value->is_numeric() ||
         (!is_programs && std::ranges::all_of(value->items, HoldsOnlyValues));
}

bool HoldsFloats(const AbstractValue* value) {
  return value->is_numeric() ? IsInexact(value->dtype())
                             : std::ranges::any_of(value->items, HoldsFloats);
}

}  // namespace

PyRef OutlineCall(core::Context& context, PyObject* function, const core::Call& call) {
  core::AbstractValues operands = call.positional;
  std::vector<PyRef> names;
  for (const auto& [name, value] : call.keywords) {
    names.push_back(ToPython(name));
    operands.push_back(value);
  }
  if (!std::ranges::all_of(operands, HoldsOnlyValues) ||
      std::ranges::none_of(operands, HoldsFloats))
    return {};
  std::vector<PyRef> outlines;
  for (const AbstractValue* operand : operands) outlines.push_back(Outline(context, operand));
  PyRef outline = TupleOfAll({PyRef::Borrow(function), TupleOfAll(outlines), TupleOfAll(names)});
  DropError();
  return outline;
}

const AbstractValue* SampleResult(core::Context& context, PyObject* function,
                                  const core::AbstractValues& operands, PyObject* keywords) {
  if (!HasNumpy()) return nullptr;  // The samples need it. Type feedback will tell instead.
  std::vector<PyRef> outlines;
  for (const AbstractValue* operand : operands) outlines.push_back(Outline(context, operand));
  const PyRef sample = FindInModule("stillframe._jit.samples", "result_of");
  for (const int size : {4, 3, 2}) {
    const PyRef arguments =
        TupleOfAll({PyRef::Borrow(function), TupleOfAll(outlines),
                    keywords != nullptr ? PyRef::Borrow(keywords) : NewTuple({}),
                    PyRef::Steal(PyLong_FromLong(size))});
    if (!arguments || !sample) break;
    if (const PyRef result =
            RetryIfInterrupted([&] { return PyObject_CallObject(sample.get(), arguments.get()); }))
      return result.get() != Py_None ? context.objects.predictor.Example(result.get()) : nullptr;
  }
  DropError();
  return nullptr;
}

}  // namespace stillframe::capture
