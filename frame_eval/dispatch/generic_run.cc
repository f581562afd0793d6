#include "frame_eval/dispatch/generic_run.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frame_eval/cpython/small_ints.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/interpreter/temporaries.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using interpreter::Result;
using objects::GenericForm;

using Kind = GenericPlan::Value::Kind;

const GenericPlan& PlanOf(const objects::Operation& operation, const InputPlan& inputs) {
  std::shared_ptr<const GenericPlan>& plan = operation.generic->plan;
  if (plan == nullptr) [[unlikely]]
    plan = std::make_shared<GenericPlan>(operation, inputs);
  return *plan;
}

// Whether the object that a local has from the last generic form can serve for this number.
bool TryToReuse(PyObject* old, const GenericPlan::Value& number, int64_t bits) {
  if (old == nullptr) return false;
  if (number.kind == Kind::kInt)
    return PyLong_CheckExact(old) &&
           (cpython::ValueOfOneDigit(old) == bits ||
            (Py_REFCNT(old) == 1 && cpython::TryToOverwriteInt(old, bits)));
  const auto value = std::bit_cast<double>(bits);
  if (!PyFloat_CheckExact(old) || !std::isfinite(value)) return false;
  if (Py_REFCNT(old) == 1) reinterpret_cast<PyFloatObject*>(old)->ob_fval = value;
  return std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(old)) == bits;
}

}  // namespace

GenericRun::GenericRun(RegionRun& run, const objects::Operation& operation, int64_t* slots)
    : Interpreter(run.real_frame_, *operation.generic->code.back()),
      run_(run),
      snapshot_(operation.operands),
      form_(*operation.generic),
      plan_(PlanOf(operation, run.plan_)),
      slots_(slots),
      locals_(plan_.local_count) {
  position = snapshot_.frames.back().position;
}

bool GenericRun::Run() {
  if (cpython::RecursionLeft(run_.thread_) <= std::ssize(plan_.frames) ||
      (plan_.words_of_frames > 0 &&
       !cpython::Frame::HasRoom(run_.thread_, plan_.words_of_frames)) ||
      plan_.revalidation.KeepsDeadArray(run_.inputs_))
    return false;
  for (const Value& value : plan_.in_use) {
    if (PyObject* object = Find(value))
      run_.next_exposed_.Add(object, value.kind == Kind::kObject
                                         ? std::bit_cast<PyObject*>(slots_[value.index])
                                         : object);
  }
  const Outcome outcome = RunIn(run_.real_frame_, 0);
  if (outcome == Outcome::kDeclined) {
    run_.next_exposed_.MoveAll(run_.kept_);
    DropError();
  }
  if (outcome != Outcome::kStays) return false;
  if (run_.heap_ != nullptr) run_.exposed_.Mark(run_.heap_->state().exposed);
  return true;
}

PyObject* GenericRun::Materialize(int number) {
  if (made_ == nullptr)
    made_ = std::make_unique<Materializer>(snapshot_, run_.inputs_, slots_, run_.kept_,
                                           run_.heap_.get());
  PyObject* object = made_->Get(number);
  has_failed_ |= made_->failed();
  return object;
}

inline PyObject* GenericRun::Find(const Value& value) {
  if (value.kind == Kind::kInput) return run_.inputs_.objects[value.index];
  if (value.kind == Kind::kConstant) return value.object;
  if (value.kind == Kind::kLocal) return locals_[value.index];
  if (value.kind != Kind::kObject) return Materialize(value.number);
  auto* handle = std::bit_cast<PyObject*>(slots_[value.index]);
  if (handle == nullptr || !heap::IsUnboxed(handle)) return handle;
  PyObject* real = run_.heap_->Escape(handle);
  has_failed_ |= real == nullptr;
  return real;
}

inline PyObject* GenericRun::Make(const Value& value) {
  const bool is_float = value.kind == Kind::kFloat;
  if (!is_float && value.kind != Kind::kInt) return Py_XNewRef(Find(value));
  const int64_t bits = slots_[value.index];
  if (is_float && !std::isfinite(std::bit_cast<double>(bits)))
    return Py_XNewRef(Materialize(value.number));
  for (const auto& [input, slot] : plan_.numbers[is_float ? 1 : 0]) {
    if (value.may_be_input && run_.inputs_.slots[slot] == bits)
      return Py_NewRef(run_.inputs_.objects[input]);
  }
  PyObject* made =
      is_float ? PyFloat_FromDouble(std::bit_cast<double>(bits)) : PyLong_FromLongLong(bits);
  has_failed_ |= made == nullptr;
  return made;
}

void GenericRun::WriteLocals(cpython::Frame real, const GenericPlan::Frame& planned) {
  const cpython::Locals locals = real.locals();
  int slot = 0;
  for (const Value& any : planned.locals) {
    const Value& value = CaseOf(any);
    PyObject* now = locals[slot];
    if (value.kind == Kind::kUntouched) {
      if (now != nullptr && !IsAtom(now)) run_.next_exposed_.Add(now, now);
    } else if (value.kind == Kind::kInt || value.kind == Kind::kFloat
                   ? !TryToReuse(now, value, slots_[value.index])
                   : Find(value) != now) {
      now = Make(value);
      if (has_failed_) return;
      // If the instruction is declined after all, the exit needs all the operation's objects.
      PyRef old = real.SwapLocal(slot, PyRef::Steal(now));
      if (old && !PyLong_CheckExact(old.get())) run_.kept_.push_back(std::move(old));
    }
    locals_[local_count_++] = now;
    ++slot;
  }
}

bool GenericRun::LoadOperands() {
  for (const Value& any : plan_.operands) {
    const Value& value = CaseOf(any);
    if (value.kind != Kind::kOther) {
      stack.push_back(PyRef::Steal(Make(value)));
      continue;
    }
    // It has a materialiser of its own, so that the stack alone holds what is made for it.
    Materializer made(snapshot_, run_.inputs_, slots_, run_.kept_, run_.heap_.get());
    stack.push_back(PyRef::Borrow(made.Get(value.number)));
    has_failed_ |= made.failed();
  }
  // NumPy would write over a large temporary, and CPython would grow a string in place. The run's
  // own references to those would prevent both.
  const auto is_large_array = [](const PyRef& operand) {
    return operand && PyArray_CheckExact(operand.get()) &&
           PyArray_NBYTES(AsArray(operand.get())) >= interpreter::kLeastReusedBytes;
  };
  const auto is_string = [](const PyRef& operand) { return PyUnicode_CheckExact(operand.get()); };
  return !has_failed_ && std::ranges::none_of(stack, is_large_array) &&
         !(plan_.may_append_string && std::ranges::all_of(stack, is_string));
}

GenericRun::Outcome GenericRun::RunIn(cpython::Frame real, size_t depth) {
  WriteLocals(real, plan_.frames[depth]);
  if (has_failed_) return Outcome::kDeclined;
  frames_.push_back(real);
  real.MoveTo(*plan_.frames[depth].instruction);
  Outcome outcome = Outcome::kDeclined;
  if (depth + 1 == plan_.frames.size()) {
    frame = real;
    if (LoadOperands()) outcome = RunInstruction();
  } else {
    const GenericPlan::Frame& callee = plan_.frames[depth + 1];
    cpython::Frame inner = cpython::Frame::Push(real.thread(), Find(callee.function), callee.code);
    inner.Link();
    {
      std::optional<HeldFrameScope> held;
      if (IsSampling()) held.emplace(inner);
      outcome = RunIn(inner, depth + 1);
    }
    inner.Unlink();
    if (outcome != Outcome::kLeaves || depth + 1 >= plan_.first_generator) inner.Pop();
  }
  if (outcome == Outcome::kLeaves) CompleteFrame(real, depth);
  if (outcome != Outcome::kUnwinds) return outcome;
  if (depth + 1 < plan_.frames.size() || result_ == Result::kRaised) {
    RestoreException(std::move(raised_));
    real.AddToTraceback();
    raised_ = TakeException();
  }
  if (std::cmp_not_equal(depth, form_.catcher)) return outcome;
  Catch(real, depth);
  return Outcome::kStays;
}

GenericRun::Outcome GenericRun::RunInstruction() {
  const int start = position;
  if (!run_.has_exposed()) run_.host->ReleaseStack();
  run_.Expose();
  Revalidation::Before before;
  plan_.revalidation.Release(run_.loaded_, before);
  if (!run_.warnings.empty()) run_.GiveWarnings();
  {
    const ActivityScope activity(run_.thread_, ActivityScope::kInterpreter, *run_.account);
    raised_ = std::move(run_.exception);
    result_ = raised_ ? Result::kRaised : Step();
  }
  const bool has_raised = result_ == Result::kRaised || result_ == Result::kReraised;
  if (has_raised && !raised_) raised_ = TakeException();
  if (form_.is_graph_break && result_ != Result::kNeedsCPython)
    run_.host->NoteGraphBreak(run_.variant_, run_.variant_.exits[form_.exit]);
  const bool can_go_on =
      has_raised ? form_.catcher != GenericForm::kNoFrame : result_ == Result::kDone;
  if (!can_go_on || !AreAssumptionsValid(before)) {
    run_.stop.result = result_;
    run_.exception = std::move(raised_);
    return Outcome::kLeaves;
  }
  if (has_raised) return Outcome::kUnwinds;
  const bool jumps = position != start + 1;
  const bool is_true = form_.use.gives_bool && Peek(1) == Py_True;
  slots_[0] = jumps || is_true ? GenericForm::kJumpsOrIsTrue : GenericForm::kGoesOn;
  for (int i = 1; !jumps && i <= form_.use.pushes; ++i) Deliver(i, Peek(form_.use.pushes + 1 - i));
  return Outcome::kStays;
}

bool GenericRun::AreAssumptionsValid(const Revalidation::Before& before) {
  // This may run Python code of its own, so it comes first.
  if (cpython::IsTraced(run_.thread_) ||
      FrameInterceptor::OtherHook(run_.thread_) != run_.other_hook)
    return false;
  run_.stop.changed_input = plan_.revalidation.Check(run_.loaded_, before);
  if (run_.stop.changed_input >= 0 || run_.exposed_.HasChanged() || !run_.RefreshErrorPolicy())
    return false;
  PyObject* const* local = locals_.data();
  for (size_t depth = 0; depth < frames_.size(); ++depth) {
    const cpython::Locals locals = frames_[depth].locals();
    for (int slot = 0; slot < locals.size(); ++slot) {
      if (locals[slot] != *local++) return false;
    }
    // An exception that has passed through a frame refers to it, but only for its traceback.
    const bool may_be_replaced = depth == 0 || raised_ || !frames_[depth].HasIdentity();
    if (!may_be_replaced || cpython::IsMonitored(plan_.frames[depth].code)) return false;
  }
  return true;
}

void GenericRun::Deliver(int slot, PyObject* object) {
  slots_[slot] = std::bit_cast<int64_t>(object);
  if (object != nullptr) run_.exposed_.Add(object, object);
}

void GenericRun::Catch(cpython::Frame real, size_t depth) {
  int slot = 0;
  slots_[slot++] = GenericForm::kRaises;
  if (plan_.frames[depth].instruction->handler_takes_place) Deliver(slot++, real.Place().get());
  Deliver(slot, raised_.get());
}

void GenericRun::CompleteFrame(cpython::Frame real, size_t depth) {
  const SnapshotPlan::Frame& planned = snapshot_.frames[depth];
  const bool is_innermost = depth + 1 == plan_.frames.size();
  const auto planned_stack = std::span(planned.slots).subspan(real.locals().size());
  const int window = is_innermost ? form_.use.depth() : 0;
  LiveFrame live = {PyRef::Borrow(real.function()),
                    is_innermost ? position : planned.position,
                    planned.use,
                    {},
                    real};
  // A generator has to own its frame, and the frames inside it have to be pushed after that.
  if (depth >= plan_.first_generator) {
    live.function = PyRef::Borrow(Materialize(planned.function));
    live.pushed.reset();
    for (int slot = 0; slot < real.locals().size(); ++slot)
      live.slots.push_back(PyRef::Borrow(real.locals()[slot]));
  }
  for (const int number : planned_stack.first(planned_stack.size() - window))
    live.slots.push_back(PyRef::Borrow(Materialize(number)));
  for (int i = 0; is_innermost && i < std::ssize(stack); ++i) {
    const bool is_left_out = i < window && !form_.use.Reads(window - i);
    live.slots.push_back(is_left_out ? PyRef::Borrow(Materialize(planned_stack.end()[i - window]))
                                     : std::move(stack[i]));
  }
  if (has_failed_ && !std::exchange(run_.stop.lacks_memory, true)) DropError();
  run_.unwound.push_back(std::move(live));
}

void GenericRun::BeforeCall(PyObject* callable) {
  if (!form_.is_graph_break || PyGen_CheckExact(callable)) run_.host->InterceptCall(callable);
}

void GenericRun::AfterCall() { run_.host->EndInterception(); }

}  // namespace stillframe
