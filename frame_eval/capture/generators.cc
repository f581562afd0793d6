// Generators whose items go to one built-in, as in `sum(x * x for x in xs)`, or to one loop. The
// generator is inlined, and each `yield` becomes a step of the built-in.
#include "frame_eval/capture/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

bool IsExpression(const PyCodeObject* code) { return ToString(code->co_name) == "<genexpr>"; }

// The generator that the caller's loop is to go on with.
const Term* Rest(Tracer& tracer) {
  const trace::Frame& frame = tracer.frame();
  const trace::Frame& caller = tracer.state().machine.frames.end()[-2];
  const int loop_slots = caller.instruction().argument;
  if (std::ssize(frame.slots) != frame.local_count() + loop_slots ||
      frame.bytecode().code()->co_ncellvars != 0) {
    trace::Unsupported("a loop over more than one `for`, or over closures,",
                       "Write it as one loop.");
  }
  Terms items = caller.slots.end()[-1 - loop_slots]->items;
  items.back() = frame.slots[frame.local_count()];
  return tracer.terms.Compound(Form::kGenerator, items);
}

}  // namespace

const Term* FromPrelude(Tracer& tracer, const char* name) {
  PyRef function = FindInModule("stillframe._prelude", name);
  if (!function) throw std::runtime_error("the prelude is missing");
  return tracer.inputs.Read({Source::Kind::kConstant, -1, 0, std::move(function)});
}

const Term* MakeGenerator(Tracer& tracer, const Term* function, const Call& call) {
  const trace::Frame frame = NewFrame(tracer, function, call);
  const PyCodeObject* code = frame.bytecode().code();
  if ((code->co_flags & CO_GENERATOR) == 0 || !call.keywords.empty() ||
      call.use != ResultUse::kPush || call.needs_frame) {
    trace::Unsupported("a generator or coroutine (`" + ToString(code->co_name) + "`)",
                       "Write it as a loop.");
  }
  Terms items = call.positional;
  // From 3.15 on, the expression itself does this before it starts.
  if (IsExpression(code)) items[0] = GetIterator(tracer, tracer.Settle(items[0]));
  items.insert(items.begin(), function);
  return tracer.terms.Compound(Form::kGenerator, items);
}

const Term* Consume(Tracer& tracer, const Term* iterable, const Term* total,
                    trace::Consumer consumer, const Term* key) {
  tracer.PrepareForTransaction();
  if (iterable->form == Form::kGenerator) iterable = GetIterator(tracer, iterable);
  const bool is_generator = iterable->form == Form::kGenerator;
  Terms call = iterable->items;
  if (key != nullptr) {
    call = {FromPrelude(tracer, is_generator ? "keyed_at_once" : "keyed"), key,
            is_generator ? iterable : GetIterator(tracer, iterable)};
  } else if (!is_generator) {
    call = {FromPrelude(tracer, "each"), GetIterator(tracer, iterable)};
  } else if (call[0]->Is(AsObject(&PyMap_Type))) {
    call[0] = FromPrelude(tracer, "mapped");
  }
  if (call[0]->form == Form::kObject)
    trace::Unsupported("a generator whose function has been stored");
  trace::Frame frame = NewFrame(tracer, call[0], {.positional = {call.begin() + 1, call.end()}});
  frame.consumer = std::make_shared<trace::Consumer>(std::move(consumer));
  tracer.BeginTransaction();
  tracer.Push(total);
  tracer.state().machine.frames.push_back(std::move(frame));
  return nullptr;
}

bool IsFinite(const Term* generator) {
  const Term* maker = generator->items[0];
  return maker->form == Form::kConstant ||
         (maker->form == Form::kFunction &&
          IsExpression(reinterpret_cast<PyCodeObject*>(maker->object)));
}

// Between two items, an expression with one `for` is no different from a new one over the rest of
// its iterator. So each item is the first of a new one, and an exit needs no generator that has
// started.
void AskForItem(Tracer& tracer, const Term* generator) {
  if (!IsFinite(generator))
    trace::Unsupported("a loop over a generator function", "Write it as one loop.");

  Consume(tracer, generator, tracer.terms.Empty(), {});
  tracer.frame().use = ResultUse::kNextItem;
}

void Yield(Tracer& tracer) {
  trace::Frame& frame = tracer.frame();
  const Term* item = tracer.PopToStore();
  if (frame.use == ResultUse::kNextItem) {
    frame.slots = {Rest(tracer), item};
    frame.position = trace::kReturned;
    return;
  }
  const Term*& total = tracer.state().machine.frames.end()[-2].slots.back();
  total = tracer.Settle(total);
  const Term* result = frame.consumer->take(tracer, total, item);
  if (result == nullptr) {
    tracer.Push(tracer.terms.None());
    ++frame.position;
    return;
  }
  if (!frame.profile->is_prelude && !IsExpression(frame.bytecode().code()))
    trace::Unsupported("closing a generator before its end");
  frame.slots = {result};
  frame.position = trace::kReturned;
}

}  // namespace stillframe::capture
