#include "frame_eval/dispatch/decoration.h"

#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/dispatch/lent_arguments.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/hook/stack_guard.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

class DecoratedCall final : public FrameInterceptor {
 public:
  DecoratedCall(Decoration& decoration, PyObject* callable, TimedCall* timed)
      : decoration_(decoration),
        timed_(timed),
        callable_(callable),
        only_code_(FunctionCount() == 1 && PyFunction_Check(callable) ? CodeOf(callable)
                                                                      : nullptr) {}

  // The innermost function decides, so that another decorator's wrapper around it does not count.
  Outcome outcome() const { return outcome_; }

 private:
  Py_ssize_t FunctionCount() const { return PyTuple_GET_SIZE(decoration_.functions.get()); }

  Py_ssize_t DepthOf(const PyCodeObject* code) const {
    if (code == only_code_) return 0;
    for (Py_ssize_t depth = FunctionCount() - 1; depth >= 0; --depth) {
      PyObject* function = cpython::Referent(PyTuple_GET_ITEM(decoration_.functions.get(), depth));
      if (function != nullptr && CodeOf(function) == code) return depth;
    }
    return -1;
  }

  bool Wants(PyCodeObject* code) const override { return DepthOf(code) >= 0; }

  PyObject* Run(cpython::Frame frame) override {
    // An outer function of the chain may call the next from CPython, so the hook stays armed.
    const Py_ssize_t depth = DepthOf(frame.code());
    if (depth == FunctionCount() - 1) Disarm();
    Outcome outcome = Outcome::kPlain;
    const bool may_be_called_again = callable_ != frame.function();
    PyObject* result = RunFrame(frame, decoration_.options, decoration_.stats, outcome, {timed_});
    if (depth > deepest_ || (depth == deepest_ && outcome == Outcome::kDeoptimized))
      outcome_ = outcome;
    deepest_ = std::max(deepest_, depth);
    if (may_be_called_again) Arm();
    return result;
  }

  Decoration& decoration_;
  TimedCall* timed_;
  PyObject* callable_;
  const PyCodeObject* only_code_;  // Set for a lone function, so that `DepthOf` need not search.
  Outcome outcome_ = Outcome::kPlain;
  Py_ssize_t deepest_ = -1;
};

PyObject* CallFunctionInPlace(PyObject* function, PyObject* const* arguments, size_t count,
                              PyObject* keywords) {
  const PyRef decoration = PyRef::Borrow(StateOfStub(function));
  // Only C code can have taken the stub away.
  if (!decoration) return cpython::CallUndiverted(function, arguments, count, keywords);
  return CallDecorated(AsDecoration(decoration.get()), function, function, arguments, count,
                       keywords);
}

// Returns null unless a call of the copy would do just what one of the function does.
PyObject* UndecoratedCopy(const Decoration& decoration, PyObject* function) {
  PyObject* copy =
      decoration.undecorated ? cpython::Referent(decoration.undecorated.get()) : nullptr;
  if (copy == nullptr || !PyFunction_Check(function)) return nullptr;
  const auto& ours = *reinterpret_cast<PyFunctionObject*>(copy);
  const auto& theirs = *reinterpret_cast<PyFunctionObject*>(function);
  const bool is_same =
      CodeOf(copy) == CodeOf(function) && ours.func_defaults == theirs.func_defaults &&
      ours.func_kwdefaults == theirs.func_kwdefaults && ours.func_closure == theirs.func_closure &&
      ours.func_globals == theirs.func_globals && ours.func_name == theirs.func_name &&
      ours.func_qualname == theirs.func_qualname;
  return is_same ? copy : nullptr;
}

}  // namespace

PyRef NewDecoration(PyObject* functions, const Options& options, PyObject* arguments) {
  std::vector<PyRef> references;
  for (PyObject* function : ItemsOfSequence(functions)) {
    if (!PyFunction_Check(function))
      return PyRef::Steal(PyErr_Format(PyExc_TypeError, "expected Python functions"));
    if (!references.emplace_back(PyRef::Steal(PyWeakref_NewRef(function, nullptr)))) return {};
  }
  std::unique_ptr<Decoration> decoration(new Decoration{{options.code_options.fastmath},
                                                        NewTuple(Borrowed(references)),
                                                        PyRef::Borrow(arguments),
                                                        options});
  if (!decoration->functions) return {};
  PyRef owner = PyRef::Steal(PyCapsule_New(decoration.get(), nullptr,
                                           [](PyObject* dying) { delete &AsDecoration(dying); }));
  if (owner) std::ignore = decoration.release();
  return owner;
}

Decoration& AsDecoration(PyObject* owner) {
  return *static_cast<Decoration*>(PyCapsule_GetPointer(owner, nullptr));
}

PyObject* CallDecorated(Decoration& decoration, PyObject* self, PyObject* callable,
                        PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (StackBytesLeft() < tuning::kStackForCall) {
    return CallOnNewStack(
        [&] { return CallDecorated(decoration, self, callable, arguments, count, keywords); });
  }
  const cpython::CallAllowance allowance(PyThreadState_Get());
  ++decoration.stats.calls;
  const bool may_compile = PyTuple_GET_SIZE(decoration.functions.get()) != 0;
  std::optional<TimedCall> timed;
  if (may_compile && IsCompared(decoration.options))
    timed.emplace(decoration.calls, std::span(arguments, PyVectorcall_NARGS(count)));
  const bool is_retired = timed.has_value() && timed->side() == Side::kPlain;
  if (PyObject* copy = is_retired ? UndecoratedCopy(decoration, callable) : nullptr) {
    const PyRef kept = PyRef::Borrow(copy);
    const LentArguments lent(self, copy, arguments, count, keywords);
    return reinterpret_cast<PyFunctionObject*>(copy)->vectorcall(copy, arguments, count, keywords);
  }
  // A wrapper's options override those of a function that is also decorated in place.
  const bool is_diverted = IsDecoratedFunction(callable);
  const auto call_on = [&] {
    return is_diverted ? cpython::CallUndiverted(callable, arguments, count, keywords)
                       : PyObject_Vectorcall(callable, arguments, count, keywords);
  };
  const LentArguments lent(self, callable, arguments, count, keywords);
  if (is_retired || !may_compile ||
      ((MustRunInCPython() || IsShortOfStack()) && !decoration.options.has_no_fallback)) {
    if (timed.has_value() && !is_retired) timed->Discard();
    std::optional<CPythonFrameInterceptor> frame;
    if (is_diverted) frame.emplace(CodeOf(callable));
    return call_on();
  }
  // NOLINTNEXTLINE(misc-const-correctness): the hook changes it.
  DecoratedCall call(decoration, callable, timed.has_value() ? &*timed : nullptr);
  PyObject* result = call_on();
  decoration.stats.compiled_calls += call.outcome() == Outcome::kCompiled ? 1 : 0;
  decoration.stats.hand_backs += call.outcome() == Outcome::kDeoptimized ? 1 : 0;
  return result;
}

bool DecorateInPlace(PyObject* function, PyObject* undecorated, PyObject* decoration) {
  AsDecoration(decoration).undecorated = PyRef::Steal(PyWeakref_NewRef(undecorated, nullptr));
  return AsDecoration(decoration).undecorated &&
         cpython::DivertWithState(function, CallFunctionInPlace, decoration);
}

}  // namespace stillframe
