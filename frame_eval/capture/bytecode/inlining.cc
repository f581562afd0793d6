// Functions with Python code: their making, the binding of their arguments, and their frames.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

using cpython::FunctionPart;
using Kind = Source::Kind;

constexpr size_t kDeepestInlining = 32;
// In instructions. Beside so many a real call costs little, and each copy would take long to
// compile.
constexpr int kLongestInlined = 2000;
// A frugal region takes in whatever is that short, and others while it stays that small.
constexpr int kShortFunction = 60;
constexpr int kLargestFrugalRegion = 1000;
constexpr int kLargestWeighedRegion = 16'000;
constexpr int64_t kTimeOfCall = 50;  // See `trace::State::saved_time`.
constexpr const char* kMismatch = "a call's arguments do not match the function";

class Binder {
 public:
  Binder(Tracer& tracer, const Term* function, PyCodeObject* code)
      : tracer_(tracer),
        function_(function),
        code_(code),
        named_count_(code->co_argcount + code->co_kwonlyargcount),
        slots_(cpython::LocalSlotCount(code), tracer.terms.Empty()) {}

  Terms Bind(const Call& call) {
    const auto fixed = std::min<ptrdiff_t>(std::ssize(call.positional), code_->co_argcount);
    std::copy_n(call.positional.begin(), fixed, slots_.begin());
    const Terms extra(call.positional.begin() + fixed, call.positional.end());
    Terms extra_keywords;
    for (const auto& [name, value] : call.keywords) {
      const int slot = FindParameter(name);
      if (slot < 0) {
        extra_keywords.insert(extra_keywords.end(),
                              {tracer_.terms.Constant(ToPython(name).get()), value});
      } else if (std::exchange(slots_[slot], value)->form != Form::kEmpty) {
        trace::Fails(kMismatch);
      }
    }
    int next = named_count_;
    const auto gather = [&](int flag, Form form, Terms items) {
      for (const Term*& item : items)
        item = item->form == Form::kEither ? tracer_.Settle(item) : tracer_.Share(item);
      if ((code_->co_flags & flag) != 0) {
        slots_[next++] =
            tracer_.terms.Make({.form = form, .items = items, .is_fixed = form == Form::kDict});
      } else if (!items.empty()) {
        trace::Fails(kMismatch);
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

  const Term* DefaultFor(int slot) {
    const bool is_positional = slot < code_->co_argcount;
    const Term* defaults =
        function_->form == Form::kFunction
            ? PartOf(function_,
                     is_positional ? FunctionPart::kDefaults : FunctionPart::kKeywordDefaults)
            : tracer_.inputs.Read(is_positional ? Kind::kDefaults : Kind::kKeywordDefaults,
                                  function_);
    if (defaults->form == Form::kEmpty) trace::Fails(kMismatch);
    const Term* key = is_positional ? tracer_.terms.Int(slot - code_->co_argcount)
                                    : tracer_.terms.Constant(cpython::SlotName(code_, slot));
    return GetItem(tracer_, defaults, key);
  }

  Tracer& tracer_;
  const Term* function_;
  PyCodeObject* code_;
  int named_count_;
  Terms slots_;
};

PyCodeObject* CodeOf(Tracer& tracer, const Term* function) {
  // The interpreter could not take a gradient's place.
  const bool is_unwatched =
      tracer.state().machine.IsInGradient() || tracer.lessons.exports.has_value();
  PyObject* code = function->form == Form::kFunction
                       ? function->object
                       : tracer.inputs.Read(Kind::kCode, function, is_unwatched ? 1 : 0)->object;
  if (code == nullptr ||
      (!is_unwatched && cpython::IsMonitored(reinterpret_cast<PyCodeObject*>(code))))
    throw trace::Stop{ir::ExitKind::kStep, "a debugger watches the function that is called"};
  return reinterpret_cast<PyCodeObject*>(code);
}

// Capture would stop somewhere inside a library's function, where users can do nothing about it.
void RefuseLibrary(Tracer& tracer, const Term* function, PyCodeObject* code) {
  if (!tracer.find_profile(code).is_library) return;
  const std::string name = ToString(code->co_qualname);
  if (name == "errstate.__init__") return;
  // A region has one way to treat arithmetic errors.
  if (name == "errstate.__enter__" || name == "errstate.__exit__")
    throw trace::Stop{ir::ExitKind::kStep, "`np.errstate` begins or ends"};
  trace::Unsupported("a call of " + Describe(function), "Make the call outside the function.");
}

}  // namespace

void RefuseIfTooLong(const cpython::Bytecode& bytecode) {
  if (!bytecode.is_too_long()) return;
  throw trace::Stop{ir::ExitKind::kUnsupported,
                    "`" + ToString(bytecode.code()->co_qualname) + "` has more than " +
                        std::to_string(cpython::kMostInstructions) +
                        " instructions, and so runs plainly",
                    "Split it into smaller functions."};
}

trace::Frame NewFrame(Tracer& tracer, const Term* function, const Call& call) {
  PyCodeObject* code = CodeOf(tracer, function);
  if (tracer.state().machine.frames.size() == kDeepestInlining)
    throw trace::Stop{ir::ExitKind::kStep, "calls are nested deeply"};
  RefuseIfTooLong(tracer.find_profile(code).bytecode);
  const trace::CodeProfile& root = *tracer.state().machine.frames[0].profile;
  const int room = (root.is_weighed ? kLargestWeighedRegion : kLargestFrugalRegion) - tracer.size();
  const int longest =
      root.is_frugal ? std::clamp(room, kShortFunction, kLongestInlined) : kLongestInlined;
  if (tracer.find_profile(code).bytecode.size() > longest &&
      tracer.state().transaction == nullptr && !tracer.lessons.exports.has_value())
    throw trace::Stop{ir::ExitKind::kStep, "a call of a long function"};
  return {&tracer.find_profile(code),
          function,
          0,
          Binder(tracer, function, code).Bind(call),
          call.use,
          call.is_decorated,
          call.fastmath};
}

const Term* CallFunction(Tracer& tracer, const Term* function, const Call& call) {
  PyCodeObject* code = CodeOf(tracer, function);
  // Neither a package nor a gradient can end its region there.
  if (tracer.NeedsVirtualObjects() && tracer.find_profile(code).is_library &&
      ToString(code->co_qualname).starts_with("errstate.__e"))
    return tracer.terms.None();
  if (!call.is_decorated) RefuseLibrary(tracer, function, code);
  if ((code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0)
    return MakeGenerator(tracer, function, call);
  trace::Frame frame = NewFrame(tracer, function, call);
  std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  // One decorator's wrapper may be on the stack several times, as different functions.
  const auto is_same = [&](const trace::Frame& outer) {
    return outer.profile == frame.profile &&
           (function->form == Form::kFunction || outer.function->object == function->object);
  };
  if (tracer.lessons.recursive.contains(frame.profile) || std::ranges::any_of(frames, is_same)) {
    if (call.needs_frame)
      throw trace::Stop{ir::ExitKind::kStep, "a recursive call of a special method"};
    return Recurse(tracer, frame);
  }
  tracer.state().saved_time += kTimeOfCall;
  frames.push_back(std::move(frame));
  return nullptr;
}

const Term* MakeFunction(Tracer& tracer, const Term* code) {
  Term function = {.form = Form::kFunction,
                   .object = code->object,
                   .items = Terms(1 + cpython::kFunctionPartCount, tracer.terms.Empty())};
  function.items[0] = tracer.frame().globals_owner();
  return tracer.terms.Make(std::move(function));
}

const Term* WithPart(Tracer& tracer, const Term* function, FunctionPart part, const Term* value) {
  if (function->form != Form::kFunction ||
      (part == FunctionPart::kClosure && value->form != Form::kTuple)) {
    throw trace::Stop{ir::ExitKind::kStep, "a real function is being made"};
  }
  Term whole = *function;
  whole.items[1 + static_cast<int>(part)] = value;
  return tracer.terms.Make(std::move(whole));
}

const Term* PartOf(const Term* function, FunctionPart part) {
  return function->items[1 + static_cast<int>(part)];
}

}  // namespace stillframe::capture
