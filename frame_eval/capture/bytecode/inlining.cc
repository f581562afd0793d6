// Inlines calls of Python functions: it binds the arguments, decides whether the callee may be
// inlined, and pushes its frame. It also captures `def` and `lambda`, which make virtual functions.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using cpython::FunctionPart;
using Kind = Source::Kind;

// Binds the arguments of a call to the callee's local slots, as CPython would.
class Binder {
 public:
  Binder(Context& context, const AbstractValue* function, PyCodeObject* code)
      : context_(context),
        function_(function),
        code_(code),
        named_count_(code->co_argcount + code->co_kwonlyargcount),
        slots_(cpython::LocalSlotCount(code), context.values.Empty()) {}

  AbstractValues Bind(const Call& call) {
    const auto fixed = std::min<ptrdiff_t>(std::ssize(call.positional), code_->co_argcount);
    std::copy_n(call.positional.begin(), fixed, slots_.begin());
    const AbstractValues extra(call.positional.begin() + fixed, call.positional.end());
    AbstractValues extra_keywords;
    for (const auto& [name, value] : call.keywords) {
      const int slot = FindParameter(name);
      if (slot < 0) {
        extra_keywords.insert(extra_keywords.end(),
                              {context_.values.Constant(ToPython(name).get()), value});
      } else if (std::exchange(slots_[slot], value)->form != Form::kEmpty) {
        core::BailOut(Reason::kCallArgumentsDoNotMatchFunction);
      }
    }
    int next = named_count_;
    const auto gather = [&](int flag, Form form, AbstractValues items) {
      for (const AbstractValue*& item : items)
        item = item->form == Form::kUnion ? core::Resolve(context_, item)
                                          : core::MaterializeIfIterator(context_, item);
      if ((code_->co_flags & flag) != 0) {
        slots_[next++] =
            context_.values.Make({.form = form, .items = items, .is_fixed = form == Form::kDict});
      } else if (!items.empty()) {
        core::BailOut(Reason::kCallArgumentsDoNotMatchFunction);
      }
    };
    gather(CO_VARARGS, Form::kTuple, extra);
    gather(CO_VARKEYWORDS, Form::kDict, extra_keywords);
    for (int slot = 0; slot < named_count_; ++slot) {
      if (slots_[slot]->form == Form::kEmpty) slots_[slot] = DefaultFor(slot);
    }
    return slots_;
  }

 private:
  int FindParameter(const std::string& name) const {
    for (int slot = code_->co_posonlyargcount; slot < named_count_; ++slot) {
      if (ToString(cpython::SlotName(code_, slot)) == name) return slot;
    }
    return -1;
  }

  const AbstractValue* DefaultFor(int slot) {
    const bool is_positional = slot < code_->co_argcount;
    const AbstractValue* defaults =
        function_->form == Form::kFunction
            ? PartOf(function_,
                     is_positional ? FunctionPart::kDefaults : FunctionPart::kKeywordDefaults)
            : context_.inputs.Read(is_positional ? Kind::kDefaults : Kind::kKeywordDefaults,
                                   function_);
    if (defaults->form == Form::kEmpty) core::BailOut(Reason::kCallArgumentsDoNotMatchFunction);
    const AbstractValue* key = is_positional
                                   ? context_.values.Int(slot - code_->co_argcount)
                                   : context_.values.Constant(cpython::SlotName(code_, slot));
    return GetItem(context_, defaults, key);
  }

  Context& context_;
  const AbstractValue* function_;
  PyCodeObject* code_;
  int named_count_;
  AbstractValues slots_;
};

PyCodeObject* CodeOf(Context& context, const AbstractValue* function) {
  // A gradient or a package cannot be left to the interpreter, so it ignores a debugger.
  const bool ignores_debugger = !context.policy.is_observable;
  PyObject* code =
      function->form == Form::kFunction
          ? function->object
          : context.inputs.Read(Kind::kCode, function, ignores_debugger ? 1 : 0)->object;
  if (code == nullptr ||
      (!ignores_debugger && cpython::IsMonitored(reinterpret_cast<PyCodeObject*>(code))))
    core::BailOut(Reason::kCalleeUnderDebugger);
  return reinterpret_cast<PyCodeObject*>(code);
}

// Bails out at the call of a library's function. If it were inlined, the graph break would come
// somewhere inside it, where users can do nothing about it.
void RefuseLibrary(Context& context, const AbstractValue* function, PyCodeObject* code) {
  if (!context.find_profile(code).is_library) return;
  const std::string name = ToString(code->co_qualname);
  if (name == "errstate.__init__") return;
  // The NPU cannot make the call, so its region ends here.
  if (name == "errstate.__enter__" || name == "errstate.__exit__")
    core::BailOut(Reason::kErrstateBeginsOrEnds);
  core::BailOut({Reason::kUnsupportedCallee, Describe(function)});
}

// Captures the `__enter__` or the `__exit__` of `np.errstate`.
const AbstractValue* ChangeErrorState(Context& context, const AbstractValue* method,
                                      const Call& call) {
  NoteCall(context);
  return context.objects.CallLibrary({.kind = Operation::Kind::kLibraryCall,
                                      .object = PyRef::Borrow(context.inputs.Pin(method)),
                                      .name = "np.errstate",
                                      .changes_error_state = true},
                                     call.positional, context.values.None(), /*writes=*/true);
}

bool IsLarge(const core::GraphBuilder& graph, const core::CaptureLimits& limits) {
  const bool works_on_arrays = graph.needs_for_inlining() > tuning::kMostArraysInPlainRegion;
  return graph.size() > (works_on_arrays || limits.gives_up_early
                             ? tuning::kLargestFirstRegion
                             : tuning::kLargestFirstPlainRegion);
}

// Stops the inlining of a function that would make the region too slow to capture or to compile.
void CheckSize(Context& context, PyCodeObject* code) {
  const int size = context.find_profile(code).bytecode.size();
  if (size <= tuning::kShortFunction ||
      context.hints.recursive.contains(&context.find_profile(code)))
    return;
  const std::optional<core::CaptureLimits>& limits = context.request.limits;
  const bool may_call = context.path.state().transaction == nullptr && !context.policy.is_final;
  if (may_call && limits.has_value() && limits->is_kept_apart != nullptr &&
      limits->is_kept_apart(code))
    core::BailOut(Reason::kCallOfLongFunction);
  if (limits.has_value() && limits->keeps_region_small && IsLarge(context.graph, *limits))
    throw core::OverLimit::kSize;
  const int room = context.request.origin == Origin::kSampled ? tuning::kLargestSampledRegion
                                                              : tuning::kLargestEagerRegion;
  const int longest = context.request.origin == Origin::kDecorated
                          ? tuning::kLongestInlined
                          : std::min(room - context.graph.size(), tuning::kLongestInlined);
  if (may_call && size > longest) core::BailOut(Reason::kCallOfLongFunction);
}

}  // namespace

void RefuseIfTooLong(const cpython::Bytecode& bytecode) {
  if (!bytecode.is_too_long()) return;
  core::BailOut({Reason::kTooManyInstructions, ToString(bytecode.code()->co_qualname),
                 tuning::kMostInstructions});
}

core::Frame NewFrame(Context& context, const AbstractValue* function, const Call& call) {
  PyCodeObject* code = CodeOf(context, function);
  if (context.path.state().frame_state.frames.size() == tuning::kDeepestInlining)
    core::BailOut(Reason::kCallsNestedDeeply);
  RefuseIfTooLong(context.find_profile(code).bytecode);
  CheckSize(context, code);
  return {&context.find_profile(code),
          function,
          0,
          Binder(context, function, code).Bind(call),
          call.use,
          call.is_decorated,
          call.fastmath};
}

const AbstractValue* CallFunction(Context& context, const AbstractValue* function,
                                  const Call& call) {
  PyCodeObject* code = CodeOf(context, function);
  if (context.find_profile(code).is_library &&
      ToString(code->co_qualname).starts_with("errstate.__e")) {
    // A package or a gradient reports no arithmetic errors, so it ignores the statement.
    if (context.policy.needs_virtual_objects) return context.values.None();
    if (context.policy.can_use_real_objects && call.keywords.empty() && !call.needs_frame)
      return ChangeErrorState(context, function, call);
  }
  if (!call.is_decorated) RefuseLibrary(context, function, code);
  if ((code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0)
    return MakeGenerator(context, function, call);
  core::Frame frame = NewFrame(context, function, call);
  if (const AbstractValue* result = TryToCall(context, frame, call)) return result;
  context.path.state().frame_state.frames.push_back(std::move(frame));
  return nullptr;
}

const AbstractValue* MakeFunction(Context& context, const AbstractValue* code) {
  AbstractValue function = {
      .form = Form::kFunction,
      .object = code->object,
      .items = AbstractValues(1 + cpython::kFunctionPartCount, context.values.Empty())};
  function.items[0] = context.path.frame().globals_owner();
  return context.values.Make(std::move(function));
}

const AbstractValue* WithPart(Context& context, const AbstractValue* function, FunctionPart part,
                              const AbstractValue* value) {
  if (function->form != Form::kFunction ||
      (part == FunctionPart::kClosure && value->form != Form::kTuple)) {
    core::BailOut(Reason::kRealFunctionBeingMade);
  }
  AbstractValue whole = *function;
  whole.items[1 + static_cast<int>(part)] = value;
  return context.values.Make(std::move(whole));
}

const AbstractValue* PartOf(const AbstractValue* function, FunctionPart part) {
  return function->items[1 + static_cast<int>(part)];
}

}  // namespace stillframe::capture
