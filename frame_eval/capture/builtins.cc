// Python's built-in functions.
#include <algorithm>
#include <numeric>

#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;

Value* ScalarArgument(Tracer& tracer, const Call& call, const Term* argument) {
  argument = numpy::Unwrap(tracer, argument);
  if (!argument->is_scalar()) trace::UnsupportedOn("`" + call.name + "` of", argument);
  return argument->value;
}

Value* ScalarOrZero(Tracer& tracer, const Call& call) {
  const auto [x] = call.Bind(0, {"/x"});
  return x != nullptr ? ScalarArgument(tracer, call, x) : tracer.builder.Int(0);
}

const Term* RequireVector(const Call& call, const Term* array) {
  if (array->rank() == 1) return array;
  trace::Unsupported("the built-in `" + call.name + "` of an array that is not a vector",
                     "Use its `." + call.name + "()` method.");
}

const Term* Range(Tracer& tracer, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  Terms bounds;
  for (const Term* argument : call.positional) {
    Value* bound = numpy::AsIndex(tracer, argument);
    if (bound == nullptr && argument->is_numeric()) trace::Fails("a range's bound is no integer");
    if (bound == nullptr) trace::UnsupportedOn("a range bounded by", argument);
    bounds.push_back(tracer.terms.Python(bound));
  }
  if (bounds.size() == 1) bounds.insert(bounds.begin(), tracer.terms.Int(0));
  if (bounds.size() == 2) bounds.push_back(tracer.terms.Int(1));
  tracer.Check(tracer.builder.Cast(bounds[2]->value, DType::kBool), "a range's step is zero");
  return tracer.terms.Compound(Form::kRange, bounds);
}

const Term* Slice(Tracer& tracer, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  Terms bounds = call.positional;
  if (bounds.size() == 1) bounds.insert(bounds.begin(), tracer.terms.None());
  bounds.resize(3, tracer.terms.None());
  return tracer.terms.Compound(Form::kSlice, bounds);
}

// The first of equals wins, and a NaN only if it comes first.
trace::Handler Extremum(Operator beats) {
  return [beats](Tracer& tracer, const Call& call) {
    if (!call.keywords.empty())
      trace::Unsupported("`" + call.name + "` with `" + call.keywords[0].first + "=`");
    const auto better = [&](const Term* best, const Term* item) {
      return Choose(tracer, Truth(tracer, ApplyOperator(tracer, beats, {item, best})), item, best);
    };
    if (call.positional.size() == 1 && call.positional[0]->is_array()) {
      const Term* vector = RequireVector(call, call.positional[0]);
      return FoldRest(tracer, vector, GetItem(tracer, vector, tracer.terms.Int(0)), better);
    }
    const Terms items = call.positional.size() == 1
                            ? ItemsOf(tracer, call.positional[0], "`" + call.name + "` of")
                            : call.positional;
    if (items.empty()) trace::Fails("there is nothing to choose from");
    return std::accumulate(items.begin() + 1, items.end(), items[0], better);
  };
}

const Term* Round(Tracer& tracer, const Call& call) {
  const auto [number] = call.Bind(1, {"number"});
  if (!number->is_numeric()) trace::UnsupportedOn("`round` of", number);
  if (!number->is_python_scalar() && (number->is_array() || number->dtype() == DType::kBool))
    trace::Fails("a value cannot be rounded");
  return tracer.terms.Python(
      numpy::TruncateToInt(tracer, tracer.builder.Apply(ir::Op::kRint, {number->value})));
}

const Term* DivMod(Tracer& tracer, const Call& call) {
  const auto [x, y] = call.Bind(2, {"/x", "/y"});
  return tracer.terms.Tuple({ApplyOperator(tracer, Operator::kFloorDivide, {x, y}),
                             ApplyOperator(tracer, Operator::kRemainder, {x, y})});
}

// Null unless it is certain, and cannot lie about its class.
PyTypeObject* TypeOf(const Term* term) {
  if (term->is_python_scalar()) {
    if (term->dtype() == DType::kBool) return &PyBool_Type;
    return IsFloat(term->dtype()) ? &PyFloat_Type : &PyLong_Type;
  }
  if (term->is_numeric()) return term->is_array() ? &PyArray_Type : DescrOf(term->dtype())->typeobj;
  if (IsTuple(term)) return &PyTuple_Type;
  if (term->form == Form::kList || term->IsObjectOf(&PyList_Type)) return &PyList_Type;
  if (term->IsObjectOf(&PyUnicode_Type)) return &PyUnicode_Type;
  return term->Is(Py_None) ? Py_TYPE(Py_None) : nullptr;
}

const Term* IsInstance(Tracer& tracer, const Call& call) {
  const auto [object, classes] = call.Bind(2, {"/object", "/classes"});
  PyTypeObject* type = TypeOf(object);
  if (type == nullptr) trace::UnsupportedOn("`isinstance` of", object);
  for (const Term* candidate :
       IsTuple(classes) ? ItemsOf(tracer, classes, "`isinstance` with") : Terms{classes}) {
    if (candidate->form != Form::kConstant || !PyType_CheckExact(candidate->object)) {
      trace::UnsupportedOn("`isinstance` with", candidate);
    }
    if (PyType_IsSubtype(type, reinterpret_cast<PyTypeObject*>(candidate->object)) != 0)
      return tracer.terms.Bool(true);
  }
  return tracer.terms.Bool(false);
}

const Term* Sum(Tracer& tracer, const Call& call) {
  const auto [iterable, given_start] = call.Bind(1, {"/iterable", "start"});
  const Term* start = given_start != nullptr ? given_start : tracer.terms.Int(0);
  const auto add = [&](const Term* total, const Term* item) {
    return ApplyOperator(tracer, Operator::kAdd, {total, item});
  };
  if (!iterable->is_array()) {
    const Terms items = ItemsOf(tracer, iterable, "`sum` of");
    return std::accumulate(items.begin(), items.end(), start, add);
  }
  const Term* vector = RequireVector(call, iterable);
  if (!start->is_scalar()) trace::UnsupportedOn("`sum` that starts from", start);
  if (!tracer.Decide(Truth(tracer, tracer.terms.Python(Length(tracer, vector))))) return start;
  return FoldRest(tracer, vector, add(start, GetItem(tracer, vector, tracer.terms.Int(0))), add);
}

}  // namespace

void AddBuiltins(FunctionTable& table) {
  const auto add = [&](const char* name, const trace::Handler& handler) {
    table.Add("builtins", name, handler);
  };
  add("range", Range);
  add("slice", Slice);
  add("min", Extremum(Operator::kLess));
  add("max", Extremum(Operator::kGreater));
  add("round", Round);
  add("divmod", DivMod);
  add("isinstance", IsInstance);
  add("sum", Sum);
  add("len", [](Tracer& tracer, const Call& call) {
    return tracer.terms.Python(Length(tracer, call.Bind(1, {"/x"})[0]));
  });
  add("abs", [](Tracer& tracer, const Call& call) {
    return ApplyOperator(tracer, Operator::kAbsolute, {call.Bind(1, {"/x"})[0]});
  });
  add("pow", [](Tracer& tracer, const Call& call) {
    const auto [base, exp] = call.Bind(2, {"base", "exp"});
    return ApplyOperator(tracer, Operator::kPower, {base, exp});
  });
  add("tuple", [](Tracer& tracer, const Call& call) {
    const auto [iterable] = call.Bind(0, {"/iterable"});
    if (iterable != nullptr && IsTuple(iterable)) return iterable;
    return tracer.terms.Tuple(iterable != nullptr ? ItemsOf(tracer, iterable, "`tuple` of")
                                                  : Terms());
  });
  add("bool", [](Tracer& tracer, const Call& call) {
    const auto [x] = call.Bind(0, {"/x"});
    return x != nullptr ? tracer.terms.Python(Truth(tracer, x)) : tracer.terms.Bool(false);
  });
  add("int", [](Tracer& tracer, const Call& call) {
    return tracer.terms.Python(numpy::TruncateToInt(tracer, ScalarOrZero(tracer, call)));
  });
  add("float", [](Tracer& tracer, const Call& call) {
    if (call.positional.size() == 1 && call.keywords.empty() &&
        call.positional[0]->IsObjectOf(&PyUnicode_Type)) {
      const PyRef number =
          PyRef::Steal(PyFloat_FromString(tracer.inputs.AsConstant(call.positional[0])));
      if (!number) trace::Fails(ToString(TakeException().get()));
      return tracer.terms.Constant(number.get());
    }
    return tracer.terms.Python(tracer.builder.Cast(ScalarOrZero(tracer, call), DType::kFloat64));
  });
}

}  // namespace stillframe::capture
