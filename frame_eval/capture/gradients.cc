// Derivatives. The function is inlined as a transaction, and its nodes are then differentiated.
#include <algorithm>

#include "codegen/graph/arrays.h"
#include "codegen/passes/gradient/gradient.h"
#include "codegen/passes/gradient/writer.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/inner_loops.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;
using trace::RefuseGradient;

constexpr const char* kModule = "stillframe._gradients";

// As in that module.
enum class Wanted : uint8_t { kGradient, kValueAndGradient, kValueAndTangent };

bool IsReal(const Term* term) { return term->is_numeric() && IsFloat(term->dtype()); }

// Such as a deque or a `SimpleNamespace`.
bool HoldsItsOwnWay(PyTypeObject* type) {
  return type != nullptr && type->tp_call == nullptr && type != &PyModule_Type &&
         type != &PySlice_Type && PyType_IS_GC(type);
}

const Term* WithValue(Tracer& tracer, const Term* like, Value* value) {
  return like->is_python_scalar() ? tracer.terms.Python(value) : tracer.terms.Numpy(value);
}

Value* PackedCopy(Tracer& tracer, Value* array) {
  return ir::Map(tracer.builder, ir::Op::kCast, {array}, array->dtype(), array->type.shape,
                 ir::OrderLike(array->type), tracer.FailureExit());
}

// Of all that are in virtual objects too.
const Term* MapArrays(Tracer& tracer, const Term* term, absl::FunctionRef<Value*(Value*)> map) {
  Term mapped = *term;
  if (term->is_array()) {
    mapped.value = map(term->value);
    mapped.items.clear();
    mapped.input = -1;
    return mapped.value == term->value ? term : tracer.terms.Make(std::move(mapped));
  }
  for (const Term*& item : mapped.items) item = MapArrays(tracer, item, map);
  return mapped.items == term->items ? term : tracer.terms.Make(std::move(mapped));
}

class Gradient {
 public:
  Gradient(Tracer& tracer, const Term* request) {
    const Terms parts = ItemsOf(tracer, request, "a gradient with");
    wanted_ = static_cast<Wanted>(tracer.StaticInt(parts[0], "a gradient"));
    is_single_ = !IsSequence(tracer, parts[1]);
    for (const Term* number :
         is_single_ ? Terms{parts[1]} : ItemsOf(tracer, parts[1], "`argnums` as"))
      numbers_.push_back(tracer.StaticInt(number, "`argnums`"));
    has_aux_ = tracer.StaticInt(parts[2], "`has_aux`") != 0;
    if (!parts[3]->is_scalar() || parts[3]->dtype() != DType::kInt64)
      trace::UnsupportedOn("`memory_budget` as", parts[3]);
    budget_ = parts[3]->value;
    uses_checkpoints_ = tracer.HasGuessedWrongHere();
  }

  // Returns the function's arguments, with leaves of their own.
  Terms Begin(Tracer& tracer, Terms arguments) {
    if (wanted_ == Wanted::kValueAndTangent) {
      direction_ = arguments[0]->value;
      arguments.erase(arguments.begin());
    }
    std::set<int64_t> seen;
    for (int64_t number : numbers_) {
      if (number < 0) number += std::ssize(arguments);
      if (number < 0 || number >= std::ssize(arguments) || !seen.insert(number).second)
        RefuseGradient("`argnums` must name different ones among the " +
                       std::to_string(arguments.size()) + " positional arguments");
      const size_t before = leaves_.size();
      const Term* given = arguments[number];
      arguments[number] =
          MapLeaves(tracer, given, [&](const Term* leaf) { return Mark(tracer, leaf); });
      if (leaves_.size() == before)
        RefuseGradient("argument " + std::to_string(number) + " is " + Describe(given) +
                           ", with no floats to differentiate by",
                       "Convert it to floats.");
      trees_.push_back(arguments[number]);
    }
    span_ = {tracer.builder.region(), tracer.builder.region()->nodes.size()};
    return arguments;
  }

  Terms Split(Tracer& tracer, const Term* returned) {
    Terms parts = {returned = tracer.Settle(returned), tracer.terms.None()};
    if (has_aux_) {
      parts =
          IsSequence(tracer, returned) ? tracer.objects.Items(returned).value_or(Terms()) : Terms();
      if (parts.size() != 2)
        RefuseGradient("with `has_aux` it must return a pair, not " + Describe(returned));
    }
    const Term* result = tracer.Settle(parts[0]);
    ir::Builder& builder = tracer.builder;
    const bool takes_arrays = wanted_ == Wanted::kValueAndTangent;
    // As where one branch has `return 0`.
    const bool is_whole = result->is_python_scalar() && result->dtype() == DType::kInt64;
    if (!is_whole && (!IsReal(result) || (result->rank() != 0 && !takes_arrays))) {
      RefuseGradient("its result is " + Describe(result) +
                         (takes_arrays ? ", not real numbers" : ", not a real scalar"),
                     !takes_arrays && IsReal(result) ? "Sum it, or use `jacobian`." : "");
    }
    has_real_result_ |= !is_whole;
    if (is_whole && !whole_at_.has_value()) whole_at_ = builder.location();
    Value* value = result->value;
    if (result->rank() == 0)
      value = result->is_array() ? ir::GetElement(builder, value, {})
              : is_whole         ? builder.Cast(value, DType::kFloat64)
                                 : value;
    return {tracer.terms.Numpy(value), parts[1]};
  }

  const Term* Finish(Tracer& tracer, const Terms& parts) const {
    try {
      if (!has_real_result_ && !parts.empty())
        throw ir::NoDerivative{whole_at_.value_or(0), "its result is an int, not a real scalar",
                               ""};
      return Derive(tracer, parts);
    } catch (const ir::NoDerivative& lack) {
      throw trace::Stop{ir::ExitKind::kError, lack.reason, lack.remedy, true,
                        tracer.builder.graph().locations[lack.location]};
    }
  }

 private:
  const Term* Mark(Tracer& tracer, const Term* leaf) {
    const bool holds_other_numbers =
        leaf->is_numeric() ? IsComplex(leaf->dtype())
                           : leaf->form == Form::kComplex || TypeOf(leaf) == &PyArray_Type ||
                                 (HasUsersClass(leaf) && !IsClass(leaf)) || IsDict(leaf) ||
                                 HoldsItsOwnWay(TypeOf(leaf));
    if (holds_other_numbers)
      RefuseGradient("it cannot be differentiated by " + Describe(leaf),
                     "Use real arrays, in tuples, lists, dicts and dataclasses.");
    if (!IsReal(leaf)) return leaf;
    const bool needs_copy =
        leaf->is_array() && (direction_ != nullptr || ir::RepeatedAxes(leaf->value->type) != 0);
    Term marked = {.form = leaf->form, .writeable = leaf->writeable};
    marked.value = leaves_.emplace_back(
        ir::MarkLeaf(tracer.builder, needs_copy ? PackedCopy(tracer, leaf->value) : leaf->value));
    return tracer.terms.Make(std::move(marked));
  }

  // One of several types is a float64.
  static Value* ResultOf(Tracer& tracer, const Term* result) {
    ir::Builder& builder = tracer.builder;
    if (result->is_array()) return PackedCopy(tracer, result->value);
    if (result->form != Form::kEither) return ir::MarkLeaf(builder, result->value);
    Value* chosen = builder.Float(DType::kFloat64, 0);
    for (int i = 0; i < std::ssize(result->items); ++i)
      chosen = builder.Select(builder.Equal(result->value, builder.Int(i)),
                              builder.Cast(result->items[i]->value, DType::kFloat64), chosen);
    return ir::MarkLeaf(builder, chosen);
  }

  const Term* Derive(Tracer& tracer, const Terms& parts) const {
    const auto new_exit = [&](ir::ExitKind kind, const std::string& reason) {
      return tracer.NewExitOfTransaction(kind, reason);
    };
    const auto inverse = [&] {
      return numpy::AddressOfLoop(tracer, FindInModule("numpy.linalg._umath_linalg", "inv").get(),
                                  {DType::kFloat64, DType::kFloat64});
    };
    const ir::GradientRequest request = {
        span_,   leaves_,           parts.empty() ? budget_ : ResultOf(tracer, parts[0]),
        budget_, uses_checkpoints_, new_exit,
        inverse};
    if (parts.empty()) {
      ir::Isolate(tracer.builder, request);
      return nullptr;
    }
    const Term* aux = tracer.Settle(parts[1]);
    std::vector<const Term**> outliving = {&aux};
    for (const Term*& write : tracer.state().machine.writes) outliving.push_back(&write);
    ir::Values kept;
    for (const Term** term : outliving)
      MapArrays(tracer, *term, [&](Value* array) { return kept.emplace_back(array); });
    const ir::Values derivatives =
        direction_ != nullptr
            ? ir::Values{ir::PushForward(tracer.builder, request, {direction_}, kept)}
            : ir::Differentiate(tracer.builder, request, kept);
    const auto* next = kept.begin();
    for (const Term** term : outliving)
      *term = MapArrays(tracer, *term, [&](Value*) { return *next++; });
    tracer.state().checkpoint = nullptr;

    trace::TermFactory& terms = tracer.terms;
    const Term* value = terms.Numpy(request.result);
    if (direction_ != nullptr) return terms.Tuple({value, terms.Numpy(derivatives[0])});
    Terms trees = trees_;
    next = derivatives.begin();
    for (const Term*& tree : trees)
      tree = MapLeaves(tracer, tree, [&](const Term* leaf) {
        return IsReal(leaf) ? WithValue(tracer, leaf, *next++) : terms.None();
      });
    const Term* gradient = is_single_ ? trees[0] : terms.Tuple(trees);
    if (wanted_ == Wanted::kGradient) return has_aux_ ? terms.Tuple({gradient, aux}) : gradient;
    return terms.Tuple({has_aux_ ? terms.Tuple({value, aux}) : value, gradient});
  }

  Wanted wanted_;
  std::vector<int64_t> numbers_;
  bool is_single_;
  bool has_aux_;
  bool uses_checkpoints_;
  Value* budget_;
  Value* direction_ = nullptr;
  Terms trees_;
  ir::Values leaves_;
  ir::Span span_ = {};
  bool has_real_result_ = false;
  std::optional<int> whole_at_;
};

const Term* Differentiate(Tracer& tracer, const Call& call) {
  if (tracer.lessons.is_for_npu) throw trace::Stop{ir::ExitKind::kStep, "the CPU takes gradients"};
  if (call.use != ResultUse::kPush || call.needs_frame)
    throw trace::Stop{ir::ExitKind::kStep, "a gradient is a special method"};
  const auto gradient = std::make_shared<Gradient>(tracer, call.positional[1]);
  const auto differentiation = std::make_shared<trace::Differentiation>(trace::Differentiation{
      std::bind_front(&Gradient::Split, gradient), std::bind_front(&Gradient::Finish, gradient)});
  tracer.BeginTransaction();
  // What is needed for its frame is part of it already.
  std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  frames.push_back(frames.back());
  frames.back().differentiation = differentiation;
  Call inner = {
      .positional = gradient->Begin(tracer, {call.positional.begin() + 2, call.positional.end()}),
      .keywords = call.keywords};
  inner.positional.insert(inner.positional.begin(), call.positional[0]);
  trace::Frame frame = NewFrame(tracer, FromPrelude(tracer, "applied"), inner);
  frame.differentiation = differentiation;
  frames.back() = std::move(frame);
  return nullptr;
}

// What `grad` gives is only a way to call `differentiate`.
trace::Handler Transform(Wanted wanted) {
  return [wanted](Tracer& tracer, const Call& call) {
    const auto [function, numbers, has_aux, budget] =
        call.Bind(1, {"function", "argnums", "has_aux", "*memory_budget"});
    trace::TermFactory& terms = tracer.terms;
    const auto named = [&](const char* module, const char* name) {
      return terms.Constant(FindInModule(module, name).get());
    };
    const Term* request = terms.Tuple(
        {terms.Int(static_cast<int>(wanted)), numbers != nullptr ? numbers : terms.Int(0),
         has_aux != nullptr ? has_aux : terms.Bool(false),
         budget != nullptr ? budget : named(kModule, "MEMORY_BUDGET")});
    return Invoke(tracer, named("functools", "partial"),
                  {.positional = {named(kModule, "differentiate"), function, request}});
  };
}

const Term* StopGradient(Tracer& tracer, const Call& call) {
  const auto [tree] = call.Bind(1, {"/x"});
  if (!tracer.state().machine.IsInGradient()) return tree;
  return MapLeaves(tracer, tree, [&](const Term* leaf) {
    if (!leaf->is_numeric() || !IsInexact(leaf->dtype())) return leaf;
    return WithValue(tracer, leaf,
                     ir::StopGradient(tracer.builder, leaf->value, tracer.FailureExit()));
  });
}

}  // namespace

void AddGradients(FunctionTable& table) {
  table.Add(kModule, "differentiate", Differentiate);
  table.Add(kModule, "grad", Transform(Wanted::kGradient));
  table.Add(kModule, "value_and_grad", Transform(Wanted::kValueAndGradient));
  table.Add(kModule, "constant", [](Tracer& tracer, const Call& call) {
    return tracer.terms.Int(tracer.StaticInt(call.positional[0], "`argnums`"));
  });
  table.Add(kModule, "stop_gradient", StopGradient);
}

}  // namespace stillframe::capture
