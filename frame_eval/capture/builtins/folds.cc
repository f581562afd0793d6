// The built-ins that make one value out of many: `sum`, `min`, `max`, `any`, `all` and the like.
#include <algorithm>
#include <numeric>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/bytecode/temporaries.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

bool IsVector(const Term* term) { return term->is_array() && term->rank() == 1; }
bool IsPythonFloat(const Term* term) { return term->is_python_scalar() && IsFloat(term->dtype()); }

// A likely item, if this is a real container of Python's numbers. Nothing beats the built-in there.
const Term* PlainItemOf(Tracer& tracer, const Term* iterable) {
  if (!iterable->is_real() || TypeOf(iterable) == nullptr ||
      !objects::IsPlainContainer(TypeOf(iterable)) || iterable->length >= 0 ||
      tracer.inputs.Unrolls(iterable))
    return nullptr;
  const Term* item = tracer.objects.models.Item(iterable);
  const std::optional<trace::ValueClass> likely = trace::Models::ClassOf(item);
  return likely.has_value() && likely->guard.kind >= Guard::Kind::kBool &&
                 likely->guard.kind <= Guard::Kind::kComplex
             ? item
             : nullptr;
}

const Term* CallBuiltIn(Tracer& tracer, const Call& call, const Term* likely) {
  return PlainCall{FindInModule("builtins", call.name.c_str()), "t", call}.Load(tracer, likely);
}

// The total of `sum` is a tuple of the sum and, where Python keeps that, its rounding error.
const Term* FinishSum(Tracer& tracer, const Term* total) {
  if (total->items.size() == 1) return total->items[0];
  ir::Builder& builder = tracer.builder;
  Value* sum = total->items[0]->value;
  Value* error = total->items[1]->value;
  Value* counts =
      builder.And(builder.Cast(error, DType::kBool), builder.Apply(Op::kIsFinite, {error}));
  return tracer.terms.Python(builder.Select(counts, builder.Add(sum, error), sum));
}

const Term* StartSum(Tracer& tracer, const Term* sum) {
  return tracer.terms.Tuple(cpython::kSumCompensatesFloats && IsPythonFloat(sum)
                                ? Terms{sum, tracer.terms.Float(0)}
                                : Terms{sum});
}

const Term* AddToSum(Tracer& tracer, const Term* start, const Term* total, const Term* item) {
  ir::Builder& builder = tracer.builder;
  item = tracer.Settle(item);
  for (PyObject* method : {Name<"__add__">(), Name<"__radd__">()})
    DelegateIfInstance(tracer, item, method);
  DelegateIfInstance(tracer, total->items[0], Name<"__add__">());
  if (cpython::kSumCompensatesAllNumbers &&
      (item->form == Form::kComplex || total->items[0]->form == Form::kComplex)) {
    trace::Unsupported("`sum` of complex numbers", "Write it as a loop.");
  }
  if (total->items.size() == 1 || !item->is_python_scalar()) {
    return StartSum(tracer, AddInSum(tracer, start, FinishSum(tracer, total), item));
  }
  const Term* sum = ApplyOperator(tracer, Operator::kAdd, {total->items[0], item});
  if (!IsPythonFloat(item) && !cpython::kSumCompensatesAllNumbers)
    return tracer.terms.Tuple({sum, total->items[1]});
  Value* before = total->items[0]->value;
  Value* added = builder.Cast(item->value, DType::kFloat64);
  Value* is_larger = builder.LessEqual(builder.Apply(Op::kAbsolute, {added}),
                                       builder.Apply(Op::kAbsolute, {before}));
  Value* lost = builder.Add(builder.Subtract(builder.Select(is_larger, before, added), sum->value),
                            builder.Select(is_larger, added, before));
  return tracer.terms.Tuple({sum, tracer.terms.Python(builder.Add(total->items[1]->value, lost))});
}

const Term* Sum(Tracer& tracer, const Call& call) {
  const auto [iterable, given_start] = call.Bind(1, {"/iterable", "start"});
  const Term* start = given_start != nullptr ? given_start : tracer.terms.Int(0);

  if (const Term* item = PlainItemOf(tracer, iterable)) return CallBuiltIn(tracer, call, item);
  if (TypeOf(start) == &PyUnicode_Type ||
      (cpython::kSumCompensatesFloats && TypeOf(start) == &PyBool_Type))
    trace::UnsupportedOn("`sum` that starts from", start);
  if (MustDelegate(tracer)) return Delegate(tracer, "summed", {iterable, start});
  if (IsVector(iterable) && start->is_scalar()) {
    const auto add = [&](const Term* total, const Term* item) {
      return ApplyOperator(tracer, Operator::kAdd, {total, item});
    };
    if (!tracer.Decide(Truth(tracer, tracer.terms.Python(Length(tracer, iterable))))) return start;
    return FoldRest(tracer, iterable, add(start, GetItem(tracer, iterable, tracer.terms.Int(0))),
                    add);
  }
  const auto take = [start](Tracer& tracer, const Term*& total, const Term* item) -> const Term* {
    total = AddToSum(tracer, start, total, item);
    return nullptr;
  };
  return Consume(tracer, iterable, StartSum(tracer, start), {take, FinishSum});
}

const Term* Product(Tracer& tracer, const Call& call) {
  const auto [iterable, start] = call.Bind(1, {"/iterable", "*start"});
  const auto take = [](Tracer& tracer, const Term*& total, const Term* item) -> const Term* {
    total = ApplyOperator(tracer, Operator::kMultiply, {total, item});
    return nullptr;
  };
  return Consume(tracer, iterable, start != nullptr ? start : tracer.terms.Int(1),
                 {take, [](Tracer&, const Term* total) { return total; }});
}

// The first of equals wins, and a NaN only if it comes first.
const Term* Better(Tracer& tracer, Operator beats, bool has_keys, const Term* best,
                   const Term* item) {
  item = tracer.Settle(item);
  const Terms keys = has_keys ? Terms{item->items[0], best->items[0]} : Terms{item, best};
  for (PyObject* method : {Name<"__lt__">(), Name<"__gt__">()}) {
    if (!has_keys) DelegateIfInstance(tracer, item, method);
  }
  return Choose(tracer, Truth(tracer, ApplyOperator(tracer, beats, keys)), item, best);
}

const Term* Extremum(Tracer& tracer, const Call& call, Operator beats) {
  if (call.positional.empty()) trace::Fails("an argument is missing");
  const auto [given_key, otherwise] =
      Call{call.name, {}, call.keywords}.Bind(0, {"key", "default"});
  const Term* key = IsAbsent(given_key) ? nullptr : given_key;
  const Terms& items = call.positional;
  if (items.size() > 1 && otherwise != nullptr)
    trace::Fails("a default is given with several arguments");
  if (key == nullptr && MustDelegate(tracer)) {
    return Delegate(tracer, beats == Operator::kLess ? "least" : "greatest",
                    {items.size() > 1 ? tracer.terms.Tuple(items) : items[0]});
  }
  const auto better = [&](const Term* best, const Term* item) {
    return Better(tracer, beats, false, best, item);
  };
  if (key == nullptr && items.size() > 1)
    return std::accumulate(items.begin() + 1, items.end(), items[0], better);
  if (key == nullptr && otherwise == nullptr && IsVector(items[0])) {
    return FoldRest(tracer, items[0], GetItem(tracer, items[0], tracer.terms.Int(0)), better);
  }
  if (const Term* item = key == nullptr ? PlainItemOf(tracer, items[0]) : nullptr)
    return CallBuiltIn(tracer, call, item);
  if (otherwise != nullptr && !otherwise->is_scalar() && !otherwise->is_real())
    trace::UnsupportedOn("`" + call.name + "` whose default is", otherwise);
  const bool has_keys = key != nullptr;
  const auto take = [beats, has_keys](Tracer& tracer, const Term*& total,
                                      const Term* item) -> const Term* {
    total = total->form == Form::kEmpty ? tracer.Settle(item)
                                        : Better(tracer, beats, has_keys, total, item);
    return nullptr;
  };
  const auto finish = [has_keys, if_none = otherwise](Tracer&, const Term* total) {
    if (total->form != Form::kEmpty) return has_keys ? total->items[1] : total;
    if (if_none == nullptr) trace::Fails("there is nothing to choose from");
    return if_none;
  };
  return Consume(tracer, items.size() > 1 ? tracer.terms.Tuple(items) : items[0],
                 tracer.terms.Empty(), {take, finish}, key);
}

// `any` stops at true, and `all` at false.
trace::Handler Search(bool stops_at) {
  return [stops_at](Tracer& tracer, const Call& call) {
    const auto [iterable] = call.Bind(1, {"/iterable"});
    const auto take = [stops_at](Tracer& tracer, const Term*& /*total*/, const Term* item) {
      return tracer.Decide(Truth(tracer, item)) == stops_at ? tracer.terms.Bool(stops_at) : nullptr;
    };
    return Consume(
        tracer, iterable, tracer.terms.Empty(),
        {take, [stops_at](Tracer& tracer, const Term*) { return tracer.terms.Bool(!stops_at); }});
  };
}

const Term* NextItem(Tracer& tracer, const Call& call) {
  const auto [given, otherwise] = call.Bind(1, {"/iterator", "/default"});
  if (otherwise != nullptr && !otherwise->is_scalar() && !otherwise->is_real())
    trace::UnsupportedOn("`next` whose default is", otherwise);
  const auto finish = [if_none = otherwise](Tracer&, const Term*) {
    if (if_none == nullptr) trace::Fails("an iterator is exhausted");
    return if_none;
  };
  if (given->form == Form::kGenerator) {
    return Consume(tracer, given, tracer.terms.Empty(),
                   {[](Tracer&, const Term*&, const Term* item) { return item; }, finish});
  }
  const Term* iterator = given;
  const Term* item = Next(tracer, iterator);
  return item != nullptr ? item : finish(tracer, nullptr);
}

}  // namespace

void AddFolds(FunctionTable& table) {
  table.Add("builtins", "sum", Sum);
  table.Add("math", "prod", Product);
  table.Add("builtins", "min", [](Tracer& tracer, const Call& call) {
    return Extremum(tracer, call, Operator::kLess);
  });
  table.Add("builtins", "max", [](Tracer& tracer, const Call& call) {
    return Extremum(tracer, call, Operator::kGreater);
  });
  table.Add("builtins", "any", Search(true));
  table.Add("builtins", "all", Search(false));
  table.Add("builtins", "next", NextItem);
}

}  // namespace stillframe::capture
