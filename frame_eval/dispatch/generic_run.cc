#include "frame_eval/dispatch/generic_run.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frame_eval/cpython/small_ints.h"
#include "frame_eval/dispatch/region_run.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/interpreter/temporaries.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using interpreter::Result;
using objects::GenericForm;

using Kind = GenericPlan::Value::Kind;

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

template <typename Item>
void MakeRoom(std::vector<Item>& items, size_t size, Item filler = {}) {
  if (items.size() < size) [[unlikely]]
    items.resize(size, filler);
}

}  // namespace

class GenericRun::Stepper final : public interpreter::Interpreter {
 public:
  Stepper(cpython::Frame real, const GenericForm& form, RegionHost& host)
      : Interpreter(real, *form.code.back()), form_(form), host_(host) {}

 private:
  // A call that is itself a graph break is left to CPython.
  void BeforeCall(PyObject* callable) override {
    if (!form_.is_graph_break || PyGen_CheckExact(callable)) host_.InterceptCall(callable);
  }
  void AfterCall() override { host_.EndInterception(); }

  const GenericForm& form_;
  RegionHost& host_;
};

bool GenericRun::Run(const objects::Operation& operation, int64_t* slots) {
  snapshot_ = &operation.operands;
  form_ = operation.generic.get();
  slots_ = slots;
  if (form_->plan == nullptr) [[unlikely]]
    form_->plan = std::make_shared<GenericPlan>(operation, run_.plan_);
  if (std::exchange(plan_, form_->plan.get()) != form_->plan.get()) {
    MakeRoom(frames_, plan_->frames.size(), run_.real_frame_);
    MakeRoom(memory_, plan_->revalidation.memory_size());
    MakeRoom(stack_, 1 + form_->use.depth() + form_->use.pushes);
  }
  // Pending warnings have to come first, and the exit gives them.
  if (cpython::RecursionLeft(run_.thread_) <= std::ssize(plan_->frames) || !run_.warnings.empty() ||
      (plan_->words_of_frames > 0 &&
       !cpython::Frame::HasRoom(run_.thread_, plan_->words_of_frames)) ||
      plan_->revalidation.KeepsDeadArray(run_.inputs_))
    return false;
  for (const Value& value : plan_->in_use) {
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
  ClearStack();
  made_.reset();
  if (outcome != Outcome::kStays) return false;
  ++completed_;
  if (run_.heap_ != nullptr) run_.exposed_.Mark(run_.heap_->state().exposed);
  return true;
}

inline void GenericRun::ClearStack() {
  while (stack_size_ > 0) Py_XDECREF(stack_[stack_size_--]);
}

PyObject* GenericRun::Materialize(int number) {
  if (made_ == nullptr)
    made_ = std::make_unique<Materializer>(*snapshot_, run_.inputs_, slots_, run_.kept_,
                                           run_.heap_.get());
  PyObject* object = made_->Get(number);
  has_failed_ |= made_->failed();
  return object;
}

[[gnu::always_inline]] inline PyObject* GenericRun::Find(const Value& value) {
  if (value.kind == Kind::kInput) return run_.inputs_.objects[value.index];
  if (value.kind == Kind::kConstant) return value.object;
  if (value.kind == Kind::kLocal) return frames_[value.depth].locals()[value.index];
  if (value.kind != Kind::kObject) return Materialize(value.number);
  auto* handle = std::bit_cast<PyObject*>(slots_[value.index]);
  if (handle == nullptr || !heap::IsUnboxed(handle)) return handle;
  PyObject* real = run_.heap_->Escape(handle);
  has_failed_ |= real == nullptr;
  return real;
}

[[gnu::always_inline]] inline PyObject* GenericRun::Make(const Value& value) {
  return value.is_number() ? MakeNumber(value) : Py_XNewRef(Find(value));
}

PyObject* GenericRun::MakeNumber(const Value& value) {
  const bool is_float = value.kind == Kind::kFloat;
  const int64_t bits = slots_[value.index];
  if (is_float && !std::isfinite(std::bit_cast<double>(bits)))
    return Py_XNewRef(Materialize(value.number));
  if (value.may_be_input) {
    for (const auto& [input, slot] : plan_->numbers[is_float ? 1 : 0]) {
      if (run_.inputs_.slots[slot] == bits) return Py_NewRef(run_.inputs_.objects[input]);
    }
  }
  PyObject* made =
      is_float ? PyFloat_FromDouble(std::bit_cast<double>(bits)) : PyLong_FromLong(bits);
  has_failed_ |= made == nullptr;
  return made;
}

[[gnu::always_inline]] inline void GenericRun::WriteLocals(cpython::Frame real,
                                                           const GenericPlan::Frame& planned) {
  const cpython::Locals locals = real.locals();
  int slot = -1;
  for (const Value& any : planned.locals) {
    const Value& value = CaseOf(any);
    PyObject* now = locals[++slot];
    if (value.kind == Kind::kUntouched) {
      if (now != nullptr && !IsAtom(now)) run_.next_exposed_.Add(now, now);
    } else if (value.is_number() ? !TryToReuse(now, value, slots_[value.index])
                                 : Find(value) != now) {
      now = Make(value);
      if (has_failed_) return;
      // If the instruction is declined after all, the exit needs all the operation's objects.
      PyRef old = real.SwapLocal(slot, PyRef::Steal(now));
      if (old && !PyLong_CheckExact(old.get())) run_.kept_.push_back(std::move(old));
    }
  }
}

inline bool GenericRun::LoadOperands() {
  bool may_run = true;
  for (const Value& any : plan_->operands) {
    const Value& value = CaseOf(any);
    PyObject* operand = nullptr;
    if (value.kind != Kind::kOther) {
      operand = Make(value);
    } else {
      // It has a materialiser of its own, so that the stack alone holds what is made for it.
      Materializer made(*snapshot_, run_.inputs_, slots_, run_.kept_, run_.heap_.get());
      operand = Py_XNewRef(made.Get(value.number));
      has_failed_ |= made.failed();
    }
    stack_[++stack_size_] = operand;
    // NumPy would write over a large temporary, which the run's own references would prevent.
    if (operand != nullptr && PyArray_CheckExact(operand))
      may_run &= PyArray_NBYTES(AsArray(operand)) < interpreter::kLeastReusedBytes;
  }
  // The same goes for a string that CPython would grow in place.
  return may_run && !has_failed_ &&
         !(plan_->may_append_string && PyUnicode_CheckExact(stack_[1]) &&
           PyUnicode_CheckExact(stack_[2]));
}

GenericRun::Outcome GenericRun::RunIn(cpython::Frame real, size_t depth) {
  const GenericPlan::Frame& planned = plan_->frames[depth];
  frames_[depth] = real;
  WriteLocals(real, planned);
  if (has_failed_) return Outcome::kDeclined;
  real.MoveTo(*planned.instruction);
  const Outcome outcome =
      &planned == &plan_->frames.back() ? RunInstruction(real) : RunInCallee(real, depth + 1);
  if (outcome == Outcome::kLeaves) CompleteFrame(real, depth);
  return outcome == Outcome::kUnwinds ? Unwind(real, depth) : outcome;
}

GenericRun::Outcome GenericRun::RunInCallee(cpython::Frame caller, size_t depth) {
  const GenericPlan::Frame& callee = plan_->frames[depth];
  cpython::Frame real = cpython::Frame::Push(caller.thread(), Find(callee.function), callee.code);
  real.Link();
  std::optional<HeldFrameScope> held;
  if (IsSampling()) held.emplace(real);
  const Outcome outcome = RunIn(real, depth);
  held.reset();
  real.Unlink();
  if (outcome != Outcome::kLeaves) real.Pop();
  return outcome;
}

inline GenericRun::Outcome GenericRun::RunInstruction(cpython::Frame real) {
  if (!LoadOperands()) return Outcome::kDeclined;
  const int start = position_ = snapshot_->frames.back().position;
  if (!run_.has_exposed()) run_.host->ReleaseStack();
  run_.Expose();
  plan_->revalidation.Release(run_.loaded_, memory_.data());
  if (made_ != nullptr) references_to_made_ = made_->CountReferences();
  {
    const ActivityScope activity(run_.thread_, ActivityScope::kInterpreter, *run_.account);
    if (plan_->is_call && form_->is_graph_break &&
        interpreter::IsOrdinaryCall({stack_.data() + 1, stack_size_})) {
      Call(*plan_->frames.back().instruction);
    } else {
      Step(real);
    }
  }
  const bool has_raised = result_ == Result::kRaised || result_ == Result::kReraised;
  if (has_raised) raised_ = TakeException();
  if (form_->is_graph_break && result_ != Result::kNeedsCPython)
    run_.host->NoteGraphBreak(run_.variant_, form_->exit);
  const bool can_go_on = has_raised ? form_->is_caught : result_ == Result::kDone;
  if (!can_go_on || !AreAssumptionsValid()) {
    run_.stop.result = result_;
    run_.exception = std::move(raised_);
    return Outcome::kLeaves;
  }
  if (has_raised) return Outcome::kUnwinds;
  const bool jumps = position_ != start + 1;
  const bool is_true = form_->use.gives_bool && stack_[stack_size_] == Py_True;
  slots_[0] = jumps || is_true ? GenericForm::kJumpsOrIsTrue : GenericForm::kGoesOn;
  for (int i = 1; !jumps && i <= form_->use.pushes; ++i)
    Deliver(i, stack_[stack_size_ - form_->use.pushes + i]);
  return Outcome::kStays;
}

inline void GenericRun::Call(const cpython::Instruction& instruction) {
  const size_t keywords = instruction.object != nullptr ? PyTuple_GET_SIZE(instruction.object) : 0;
  PyObject* result = PyObject_Vectorcall(
      stack_[1], &stack_[1] + 1, (stack_size_ - 1 - keywords) | PY_VECTORCALL_ARGUMENTS_OFFSET,
      instruction.object);
  result_ = result != nullptr ? Result::kDone : Result::kRaised;
  ClearStack();
  if (result == nullptr) return;
  stack_[++stack_size_] = result;
  ++position_;
}

void GenericRun::Step(cpython::Frame real) {
  Stepper stepper(real, *form_, *run_.host);
  stepper.position = position_;
  if (std::cmp_less(stack_size_, form_->use.depth())) stepper.stack.emplace_back();
  for (PyObject* operand : std::span(stack_).subspan(1, std::exchange(stack_size_, 0)))
    stepper.stack.push_back(PyRef::Steal(operand));
  result_ = stepper.Step();
  position_ = stepper.position;
  for (PyRef& value : stepper.stack) stack_[++stack_size_] = value.release();
}

bool GenericRun::HasSameLocals(size_t depth) {
  const cpython::Locals locals = frames_[depth].locals();
  int slot = 0;
  return std::ranges::all_of(plan_->frames[depth].locals, [&](const Value& any) {
    const Value& value = CaseOf(any);
    PyObject* now = locals[slot++];
    if (!value.is_number()) return value.kind == Kind::kUntouched || Find(value) == now;
    if (now == nullptr) return false;
    const int64_t bits = slots_[value.index];
    if (value.kind == Kind::kFloat)
      return PyFloat_CheckExact(now) && std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(now)) == bits;
    const heap::TaggedValue number = heap::PlainObject(now);
    return number.tag == heap::Tag::kInt && number.bits == bits;
  });
}

inline bool GenericRun::AreAssumptionsValid() {
  // This may run Python code of its own, so it comes first.
  if (cpython::IsTraced(run_.thread_) ||
      FrameInterceptor::OtherHook(run_.thread_) != run_.other_hook)
    return false;
  run_.stop.changed_input = plan_->revalidation.Check(run_.loaded_, memory_.data());
  if (run_.stop.changed_input >= 0 || run_.exposed_.HasChanged() ||
      (run_.variant_.can_raise && !run_.RefreshErrorPolicy()))
    return false;
  for (size_t depth = 0; depth < plan_->frames.size(); ++depth) {
    if (cpython::IsMonitored(plan_->frames[depth].code)) return false;
    if (!frames_[depth].HasBeenSeen()) continue;
    // Compiled code would go on without the object that has been taken from the frame.
    if (made_ != nullptr && made_->CountReferences() > references_to_made_) return false;
    // An inlined call is going to have another frame next time, unless the exception ends it.
    if (!HasSameLocals(depth) || (depth > 0 && !raised_ && frames_[depth].HasIdentity()))
      return false;
  }
  return true;
}

inline void GenericRun::Deliver(int slot, PyObject* object) {
  slots_[slot] = std::bit_cast<int64_t>(object);
  if (object != nullptr) run_.exposed_.Add(object, object);
}

GenericRun::Outcome GenericRun::Unwind(cpython::Frame real, size_t depth) {
  if (depth + 1 < plan_->frames.size() || result_ == Result::kRaised) {
    RestoreException(std::move(raised_));
    real.AddToTraceback();
    raised_ = TakeException();
  }
  if (depth > 0) return Outcome::kUnwinds;
  int slot = 0;
  slots_[slot++] = GenericForm::kRaises;
  if (plan_->frames[depth].instruction->handler_takes_place) Deliver(slot++, real.Place().get());
  Deliver(slot, std::exchange(raised_, {}).get());
  return Outcome::kStays;
}

void GenericRun::CompleteFrame(cpython::Frame real, size_t depth) {
  const SnapshotPlan::Frame& planned = snapshot_->frames[depth];
  const bool is_innermost = depth + 1 == plan_->frames.size();
  const auto planned_stack = std::span(planned.slots).subspan(real.locals().size());
  const int window = is_innermost ? form_->use.depth() : 0;
  LiveFrame live = {PyRef::Borrow(real.function()),
                    is_innermost ? position_ : planned.position,
                    planned.use,
                    {},
                    real};
  for (const int number : planned_stack.first(planned_stack.size() - window))
    live.slots.push_back(PyRef::Borrow(Materialize(number)));
  for (int i = 0; is_innermost && std::cmp_less(i, stack_size_); ++i) {
    const bool is_left_out = i < window && !form_->use.Reads(window - i);
    live.slots.push_back(
        PyRef::Borrow(is_left_out ? Materialize(planned_stack.end()[i - window]) : stack_[i + 1]));
  }
  if (has_failed_ && !std::exchange(run_.stop.lacks_memory, true)) DropError();
  run_.unwound.push_back(std::move(live));
}

}  // namespace stillframe
