// Captures the built-ins that reduce an iterable to one value: `sum`, `min`, `max`, `any`, `all`,
// `next` and `math.prod`. Each is usually a `Consumer` of an inlined loop over the items.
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

bool IsVector(const AbstractValue* value) { return value->is_array() && value->rank() == 1; }
bool IsPythonFloat(const AbstractValue* value) {
  return value->is_python_scalar() && IsFloat(value->dtype());
}

// Predicts an item if this is a real container of Python numbers, and otherwise returns null. On
// such a container, calling the built-in is faster than an inlined loop.
const AbstractValue* PlainItemOf(Context& context, const AbstractValue* iterable) {
  if (!iterable->is_real() || TypeOf(iterable) == nullptr ||
      !objects::IsPlainContainer(TypeOf(iterable)) || iterable->length >= 0 ||
      context.inputs.Unrolls(iterable))
    return nullptr;
  const AbstractValue* item = context.objects.predictor.Item(iterable);
  const std::optional<ValueClass> likely = core::TypePredictor::ClassOf(item);
  return likely.has_value() && likely->guard.is_python_number() ? item : nullptr;
}

const AbstractValue* CallBuiltIn(Context& context, const Call& call, const AbstractValue* likely) {
  return PlainCall{FindInModule("builtins", call.name.c_str()), Need::kBuiltIn, call}.Load(context,
                                                                                           likely);
}

// The running total of `sum` is a tuple. It holds the sum and, where CPython compensates for
// rounding, the accumulated error.
const AbstractValue* FinishSum(Context& context, const AbstractValue* total) {
  if (total->items.size() == 1) return total->items[0];
  ir::Builder& builder = context.builder;
  Value* sum = total->items[0]->ir_value;
  Value* error = total->items[1]->ir_value;
  Value* counts =
      builder.And(builder.Cast(error, DType::kBool), builder.Apply(Op::kIsFinite, {error}));
  return context.values.Python(builder.Select(counts, builder.Add(sum, error), sum));
}

const AbstractValue* StartSum(Context& context, const AbstractValue* sum) {
  return context.values.Tuple(cpython::kSumCompensatesFloats && IsPythonFloat(sum)
                                  ? AbstractValues{sum, context.values.Float(0)}
                                  : AbstractValues{sum});
}

const AbstractValue* AddToSum(Context& context, const AbstractValue* start,
                              const AbstractValue* total, const AbstractValue* item) {
  ir::Builder& builder = context.builder;
  item = core::Resolve(context, item);
  for (PyObject* method : {Name<"__add__">(), Name<"__radd__">()})
    DelegateIfInstance(context, item, method);
  DelegateIfInstance(context, total->items[0], Name<"__add__">());
  if (cpython::kSumCompensatesAllNumbers &&
      (item->form == Form::kComplex || total->items[0]->form == Form::kComplex)) {
    core::BailOut(Reason::kSumOfComplexNumbers);
  }
  if (total->items.size() == 1 || !item->is_python_scalar()) {
    return StartSum(context, AddInSum(context, start, FinishSum(context, total), item));
  }
  const AbstractValue* sum = ApplyOperator(context, Operator::kAdd, {total->items[0], item});
  if (!IsPythonFloat(item) && !cpython::kSumCompensatesAllNumbers)
    return context.values.Tuple({sum, total->items[1]});
  Value* before = total->items[0]->ir_value;
  Value* added = builder.Cast(item->ir_value, DType::kFloat64);
  Value* is_larger = builder.LessEqual(builder.Apply(Op::kAbsolute, {added}),
                                       builder.Apply(Op::kAbsolute, {before}));
  Value* lost =
      builder.Add(builder.Subtract(builder.Select(is_larger, before, added), sum->ir_value),
                  builder.Select(is_larger, added, before));
  return context.values.Tuple(
      {sum, context.values.Python(builder.Add(total->items[1]->ir_value, lost))});
}

const AbstractValue* Sum(Context& context, const Call& call) {
  const auto [iterable, given_start] = call.Bind(1, {"/iterable", "start"});
  const AbstractValue* start = given_start != nullptr ? given_start : context.values.Int(0);

  if (const AbstractValue* item = PlainItemOf(context, iterable))
    return CallBuiltIn(context, call, item);
  if (TypeOf(start) == &PyUnicode_Type ||
      (cpython::kSumCompensatesFloats && TypeOf(start) == &PyBool_Type))
    core::BailOutOn(Reason::kStartOfSum, start);
  if (MustDelegate(context)) return Delegate(context, "summed", {iterable, start});
  if (IsVector(iterable) && start->is_scalar()) {
    const auto add = [&](const AbstractValue* total, const AbstractValue* item) {
      return ApplyOperator(context, Operator::kAdd, {total, item});
    };
    if (!context.path.Decide(Truth(context, context.values.Python(Length(context, iterable)))))
      return start;
    return FoldRest(context, iterable,
                    add(start, GetItem(context, iterable, context.values.Int(0))), add);
  }
  const auto take = [start](Context& context, const AbstractValue*& total,
                            const AbstractValue* item) -> const AbstractValue* {
    total = AddToSum(context, start, total, item);
    return nullptr;
  };
  return Consume(context, iterable, StartSum(context, start), {take, FinishSum});
}

const AbstractValue* Product(Context& context, const Call& call) {
  const auto [iterable, start] = call.Bind(1, {"/iterable", "*start"});
  const auto take = [](Context& context, const AbstractValue*& total,
                       const AbstractValue* item) -> const AbstractValue* {
    total = ApplyOperator(context, Operator::kMultiply, {total, item});
    return nullptr;
  };
  return Consume(context, iterable, start != nullptr ? start : context.values.Int(1),
                 {take, [](Context&, const AbstractValue* total) { return total; }});
}

// One step of `min` or `max`. The first of equal items wins, and a NaN wins only if it comes first.
const AbstractValue* Better(Context& context, Operator beats, bool has_keys,
                            const AbstractValue* best, const AbstractValue* item) {
  item = core::Resolve(context, item);
  const AbstractValues keys =
      has_keys ? AbstractValues{item->items[0], best->items[0]} : AbstractValues{item, best};
  for (PyObject* method : {Name<"__lt__">(), Name<"__gt__">()}) {
    if (!has_keys) DelegateIfInstance(context, item, method);
  }
  return Choose(context, Truth(context, ApplyOperator(context, beats, keys)), item, best);
}

const AbstractValue* Extremum(Context& context, const Call& call, Operator beats) {
  if (call.positional.empty()) core::BailOut(Reason::kArgumentMissing);
  const auto [given_key, otherwise] =
      Call{call.name, {}, call.keywords}.Bind(0, {"key", "default"});
  const AbstractValue* key = IsAbsent(given_key) ? nullptr : given_key;
  const AbstractValues& items = call.positional;
  if (items.size() > 1 && otherwise != nullptr)
    core::BailOut(Reason::kDefaultGivenWithSeveralArguments);
  if (key == nullptr && MustDelegate(context)) {
    return Delegate(context, beats == Operator::kLess ? "least" : "greatest",
                    {items.size() > 1 ? context.values.Tuple(items) : items[0]});
  }
  const auto better = [&](const AbstractValue* best, const AbstractValue* item) {
    return Better(context, beats, false, best, item);
  };
  if (key == nullptr && items.size() > 1)
    return std::accumulate(items.begin() + 1, items.end(), items[0], better);
  if (key == nullptr && otherwise == nullptr && IsVector(items[0])) {
    return FoldRest(context, items[0], GetItem(context, items[0], context.values.Int(0)), better);
  }
  if (const AbstractValue* item = key == nullptr ? PlainItemOf(context, items[0]) : nullptr)
    return CallBuiltIn(context, call, item);
  if (otherwise != nullptr && !otherwise->is_scalar() && !otherwise->is_real())
    core::BailOutOn({Reason::kDefaultOfExtremum, call.name}, otherwise);
  const bool has_keys = key != nullptr;
  const auto take = [beats, has_keys](Context& context, const AbstractValue*& total,
                                      const AbstractValue* item) -> const AbstractValue* {
    total = total->form == Form::kEmpty ? core::Resolve(context, item)
                                        : Better(context, beats, has_keys, total, item);
    return nullptr;
  };
  const auto finish = [has_keys, if_none = otherwise](Context&, const AbstractValue* total) {
    if (total->form != Form::kEmpty) return has_keys ? total->items[1] : total;
    if (if_none == nullptr) core::BailOut(Reason::kNothingToChooseFrom);
    return if_none;
  };
  return Consume(context, items.size() > 1 ? context.values.Tuple(items) : items[0],
                 context.values.Empty(), {take, finish}, key);
}

// `any` stops at true, and `all` at false.
core::Handler Search(bool stops_at) {
  return [stops_at](Context& context, const Call& call) {
    const auto [iterable] = call.Bind(1, {"/iterable"});
    const auto take = [stops_at](Context& context, const AbstractValue*& /*total*/,
                                 const AbstractValue* item) {
      return context.path.Decide(Truth(context, item)) == stops_at ? context.values.Bool(stops_at)
                                                                   : nullptr;
    };
    return Consume(context, iterable, context.values.Empty(),
                   {take, [stops_at](Context& context, const AbstractValue*) {
                      return context.values.Bool(!stops_at);
                    }});
  };
}

const AbstractValue* NextItem(Context& context, const Call& call) {
  const auto [given, otherwise] = call.Bind(1, {"/iterator", "/default"});
  if (otherwise != nullptr && !otherwise->is_scalar() && !otherwise->is_real())
    core::BailOutOn(Reason::kDefaultOfNext, otherwise);
  const auto finish = [if_none = otherwise](Context&, const AbstractValue*) {
    if (if_none == nullptr) core::BailOut(Reason::kIteratorExhausted);
    return if_none;
  };
  if (given->form == Form::kGenerator) {
    return Consume(
        context, given, context.values.Empty(),
        {[](Context&, const AbstractValue*&, const AbstractValue* item) { return item; }, finish});
  }
  const AbstractValue* iterator = given;
  const AbstractValue* item = Next(context, iterator);
  return item != nullptr ? item : finish(context, nullptr);
}

}  // namespace

void AddFolds(FunctionTable& table) {
  table.Add("builtins", "sum", Sum);
  table.Add("math", "prod", Product);
  table.Add("builtins", "min", [](Context& context, const Call& call) {
    return Extremum(context, call, Operator::kLess);
  });
  table.Add("builtins", "max", [](Context& context, const Call& call) {
    return Extremum(context, call, Operator::kGreater);
  });
  table.Add("builtins", "any", Search(true));
  table.Add("builtins", "all", Search(false));
  table.Add("builtins", "next", NextItem);
}

}  // namespace stillframe::capture
