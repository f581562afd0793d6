// Derivatives. The function is inlined as a transaction, and its nodes are then differentiated.
#include <algorithm>

#include "codegen/ir/arrays.h"
#include "codegen/passes/choose_math.h"
#include "codegen/transforms/autodiff/gradient.h"
#include "codegen/transforms/autodiff/lasting_writes.h"
#include "codegen/transforms/autodiff/left_out_rows.h"
#include "codegen/transforms/autodiff/squares.h"
#include "codegen/transforms/autodiff/writer.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;
using trace::RefuseGradient;

constexpr const char* kModule = "stillframe._gradients";

// As in that module.
// A Jacobian runs its function many times. Each of those runs is a `kTangent`, whose effects are
// dropped, and one more run then has the effects, if there are any.
enum class Wanted : uint8_t { kGradient, kValueAndGradient, kTangent, kEffects };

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

// The arrays that an argument is, or has in its tuples, lists and dicts. An object's attributes are
// state that the function may change, unless the argument `is_differentiated`.
void CollectArguments(Tracer& tracer, const Term* term, bool is_differentiated,
                      ir::Values& arrays) {
  if (term->is_array()) arrays.push_back(term->value);
  const bool is_container = term->form == Form::kTuple || term->form == Form::kList ||
                            term->form == Form::kDict ||
                            (term->form == Form::kInstance && is_differentiated);
  Terms items = is_container ? term->items : Terms();
  if (term->input >= 0)
    std::ranges::copy(tracer.inputs.ItemsReadSoFar(term), std::back_inserter(items));
  for (const Term* item : items) CollectArguments(tracer, item, is_differentiated, arrays);
}

// Whether a variable, or a virtual object in one, has changed. Dead variables do not count.
bool HasChanged(const trace::Machine& before, const trace::Machine& now) {
  const auto is_kept = [](const Term* old, const Term* term) {
    return term == old || term->form == Form::kEmpty || term->form == Form::kUntouched;
  };
  for (size_t i = 0; i < now.writes.size(); ++i) {
    if (!is_kept(i < before.writes.size() ? before.writes[i] : nullptr, now.writes[i])) return true;
  }
  for (size_t i = 0; i < before.frames.size(); ++i) {
    if (!std::ranges::equal(before.frames[i].slots, now.frames[i].slots, is_kept)) return true;
  }
  return std::ranges::any_of(before.cells, [&](const auto& cell) {
    const auto found = now.cells.find(cell.first);
    return found != now.cells.end() && !is_kept(cell.second, found->second);
  });
}

// An inlined generator cannot write, since its exits go back to before it. It is left to Python.
void RequireNoGenerator(Tracer& tracer) {
  const std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  const auto generator = std::ranges::find_if(
      frames, [](const trace::Frame& frame) { return frame.consumer != nullptr; });
  if (generator == frames.end()) return;
  tracer.lessons.stops.insert(
      {{generator[-1].profile, generator[-1].position},
       {ir::ExitKind::kUnsupported,
        "between the items of a generator or of `map`, `zip` and the like, a gradient that writes "
        "to an array cannot be compiled",
        "Write it as a loop."}});
  throw trace::Restart{};
}

class Gradient {
 public:
  Gradient(Tracer& tracer, const Term* request) : before_(tracer.state().machine) {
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
    speculates_ = !tracer.HasGuessedWrongHere();
  }

  // Returns the function's arguments, with leaves of their own.
  Terms Begin(Tracer& tracer, const Call& call) {
    Terms arguments(call.positional.begin() + 2, call.positional.end());
    if (is_forward_mode()) {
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
    arguments_ = arguments;
    for (const auto& [name, value] : call.keywords) arguments_.push_back(value);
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
    const bool takes_arrays = is_forward_mode();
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
      const Term* derived = Derive(tracer, parts);
      ir::ApproximateMath(span_.nodes());
      return derived;
    } catch (const ir::NoDerivative& lack) {
      throw trace::Stop{ir::ExitKind::kError, lack.reason, lack.remedy, true,
                        tracer.builder.graph().locations[lack.location]};
    }
  }

 private:
  bool is_forward_mode() const {
    return wanted_ == Wanted::kTangent || wanted_ == Wanted::kEffects;
  }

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

  ir::Values ArgumentArrays(Tracer& tracer) const {
    ir::Values arrays;
    for (const Term* argument : arguments_)
      CollectArguments(tracer, argument, std::ranges::count(trees_, argument) != 0, arrays);
    return arrays;
  }

  // The values that the function has assigned to attributes, globals and closures.
  std::vector<const Term**> Assigned(Tracer& tracer) const {
    Terms& writes = tracer.state().machine.writes;
    std::vector<const Term**> assigned;
    for (size_t i = 0; i < writes.size(); ++i) {
      if (i >= before_.writes.size() || writes[i] != before_.writes[i])
        assigned.push_back(&writes[i]);
    }
    return assigned;
  }

  void UndoAssignments(Tracer& tracer) const {
    trace::Machine& machine = tracer.state().machine;
    std::ranges::copy(before_.frames, machine.frames.begin());
    machine.cells = before_.cells;
    machine.writes = before_.writes;
    tracer.AddMissingRoots(machine);
  }

  const Term* Derive(Tracer& tracer, const Terms& parts) const {
    const auto new_exit = [&](ir::ExitKind kind, const std::string& reason) {
      return tracer.NewExitOfTransaction(kind, reason);
    };
    const auto inverse = [&] {
      return numpy::AddressOfLoop(tracer, FindInModule("numpy.linalg._umath_linalg", "inv").get(),
                                  {DType::kFloat64, DType::kFloat64});
    };
    ir::GradientRequest request = {.span = span_,
                                   .leaves = leaves_,
                                   .result = parts.empty() ? budget_ : ResultOf(tracer, parts[0]),
                                   .budget = budget_,
                                   .uses_checkpoints = !speculates_,
                                   .expects_no_nan = speculates_,
                                   .new_exit = new_exit,
                                   .inverse = inverse};
    if (parts.empty()) {
      ir::Isolate(tracer.builder, request);
      return nullptr;
    }
    const bool has_assigned = HasChanged(before_, tracer.state().machine);
    if (wanted_ == Wanted::kTangent) UndoAssignments(tracer);
    const Term* aux = tracer.Settle(parts[1]);
    std::vector<const Term**> outliving = Assigned(tracer);
    outliving.push_back(&aux);
    ir::Values kept;
    for (const Term** term : outliving)
      MapArrays(tracer, *term, [&](Value* array) { return kept.emplace_back(array); });
    ir::Builder& builder = tracer.builder;
    const ir::LastingWrites writes(builder, request, ArgumentArrays(tracer), kept);
    ir::SmoothSquaresOfLengths(builder, request);
    const ir::Values derivatives =
        is_forward_mode() ? ir::Values{ir::PushForward(builder, request, {direction_}, kept)}
                          : ir::Differentiate(builder, request, kept);
    if (!is_forward_mode()) ir::ExpectNoNanFromProducts(builder, request, derivatives);
    if (wanted_ != Wanted::kTangent && !writes.empty()) {
      const bool is_nested = before_.IsInGradient();
      if (!is_nested) RequireNoGenerator(tracer);
      writes.CarryOut(kept, is_nested);
    }
    const auto* next = kept.begin();
    for (const Term** term : outliving)
      *term = MapArrays(tracer, *term, [&](Value*) { return *next++; });
    tracer.state().checkpoint = nullptr;

    trace::TermFactory& terms = tracer.terms;
    const Term* value = terms.Numpy(request.result);
    if (wanted_ == Wanted::kEffects) return terms.None();
    if (wanted_ == Wanted::kTangent) {
      return terms.Tuple(
          {value, terms.Numpy(derivatives[0]), terms.Bool(has_assigned || !writes.empty())});
    }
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

  trace::Machine before_;  // The caller's, at the call.
  Wanted wanted_;
  std::vector<int64_t> numbers_;
  bool is_single_;
  bool has_aux_;
  bool speculates_;
  Value* budget_;
  Value* direction_ = nullptr;
  Terms arguments_;
  Terms trees_;  // The arguments that are differentiated.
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
  Call inner = {.positional = gradient->Begin(tracer, call), .keywords = call.keywords};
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
