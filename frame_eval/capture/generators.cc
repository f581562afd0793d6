// Generators whose items go to one built-in, as in `sum(x * x for x in xs)`, or to one loop. The
// generator is inlined, and each `yield` becomes a step of the built-in.
#include "frame_eval/capture/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

bool IsExpression(const PyCodeObject* code) { return ToString(code->co_name) == "<genexpr>"; }

// The prelude's generator that stands for a built-in iterator's.
const char* StandInFor(const Term* maker) {
  constexpr std::array<std::array<const char*, 3>, 6> kStandIns = {{
      {"builtins", "map", "mapped"},
      {"builtins", "filter", "filtered"},
      {"builtins", "enumerate", "numbered"},
      {"itertools", "islice", "sliced"},
      {"itertools", "pairwise", "paired"},
      {"itertools", "chain", "chained"},
  }};
  if (maker->form == Form::kPartial) return "accumulated";
  for (const auto& [module, name, stand_in] : kStandIns) {
    if (maker->form == Form::kConstant && maker->Is(FindInModule(module, name).get()))
      return stand_in;
  }
  return nullptr;
}

// Whether closing the generator at this `yield` would run any of its code.
bool IsInTry(const cpython::Bytecode& bytecode, int position) {
  const int handler = bytecode[position].handler;
  return bytecode.IsInHandler(position) ||
         (handler != cpython::kNoPosition &&
          bytecode[handler].opcode == cpython::Opcode::kPushException);
}

// Between two items, a generator with one plain loop is no different from a new one over the rest
// of its iterator. Its first trip then needs no code of its own, and an exit makes the very
// built-in. Null for any other.
const Term* Restarted(Tracer& tracer, const Term* generator) {
  const trace::Frame& frame = tracer.frame();
  const PyCodeObject* code = frame.bytecode().code();
  const int loop_slots = tracer.state().machine.frames.end()[-2].instruction().argument;
  const bool is_plain = frame.profile->is_prelude ? frame.local_count() == code->co_argcount + 1
                                                  : IsExpression(code) && code->co_ncellvars == 0;
  if (!is_plain || generator->suspended != nullptr ||
      std::ssize(frame.slots) != frame.local_count() + loop_slots)
    return nullptr;
  Terms items = {generator->items[0]};
  for (int slot = 0; slot < code->co_argcount; ++slot) {
    const bool has_moved = frame.slots[slot]->form == Form::kEmpty;
    items.push_back(frame.slots[has_moved ? frame.local_count() : slot]);
  }
  return tracer.terms.Compound(Form::kGenerator, items);
}

const Term* Suspended(Tracer& tracer) {
  const trace::Frame& frame = tracer.frame();
  if (IsInTry(frame.bytecode(), frame.position))
    trace::Unsupported("a loop over a generator that yields inside `try` or `with`");
  Term generator = {.form = Form::kGenerator,
                    .items = {frame.function},
                    .cell = frame.position + 1,
                    .suspended = &frame.bytecode()};
  for (int slot = 0; slot < std::ssize(frame.slots); ++slot) {
    const bool is_live =
        slot >= frame.local_count() || frame.bytecode().IsLive(frame.position, slot);
    generator.items.push_back(is_live ? frame.slots[slot] : tracer.terms.Empty());
  }
  return tracer.terms.Make(std::move(generator));
}

trace::Frame FrameOf(Tracer& tracer, const Term* generator) {
  const Term* function = generator->items[0];
  if (function->form == Form::kObject)
    trace::Unsupported("a generator whose function has been stored");
  Terms rest(generator->items.begin() + 1, generator->items.end());
  if (generator->suspended == nullptr) {
    if (function->form == Form::kPartial) rest.push_back(function->items[2]->items[1]);
    if (const char* name = StandInFor(function)) function = FromPrelude(tracer, name);
    return NewFrame(tracer, function, {.positional = rest});
  }
  rest.push_back(tracer.terms.None());
  return {&tracer.find_profile(generator->suspended->code()), function, generator->cell, rest};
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
  if (key != nullptr) {
    iterable = tracer.terms.Compound(
        Form::kGenerator, {FromPrelude(tracer, is_generator ? "keyed_at_once" : "keyed"), key,
                           is_generator ? iterable : GetIterator(tracer, iterable)});
  } else if (!is_generator) {
    iterable = tracer.terms.Compound(Form::kGenerator,
                                     {FromPrelude(tracer, "each"), GetIterator(tracer, iterable)});
  }
  trace::Frame frame = FrameOf(tracer, iterable);
  frame.consumer = std::make_shared<trace::Consumer>(std::move(consumer));
  tracer.BeginTransaction();
  tracer.Push(total);
  tracer.state().machine.frames.push_back(std::move(frame));
  return nullptr;
}

bool IsFinite(const Term* generator) {
  const Term* maker = generator->items[0];
  if (maker->Is(FindInModule("itertools", "islice").get())) return true;
  const auto is_finite = [](const Term* item) {
    return item->form != Form::kGenerator || IsFinite(item);
  };
  return std::ranges::all_of(generator->items, is_finite) &&
         (maker->form == Form::kConstant || maker->form == Form::kPartial ||
          (maker->form == Form::kFunction &&
           IsExpression(reinterpret_cast<PyCodeObject*>(maker->object))));
}

void AskForItem(Tracer& tracer, const Term* generator) {
  // After an exit, the prelude's frame would show in a traceback.
  if (generator->items[0]->form == Form::kPartial)
    trace::Unsupported("a loop over `accumulate`", "Make a list of it first.");
  Consume(tracer, generator, tracer.terms.Empty(), {});
  tracer.frame().use = ResultUse::kNextItem;
}

const Term* TakeIteratorApart(Tracer& tracer, const Term* input) {
  using Kind = Source::Kind;
  trace::InputReader& inputs = tracer.inputs;
  if (!input->IsObjectOf(&PyGen_Type)) return inputs.ExpandIterator(input);
  // If a loop over it is a break anyway, each trip would make it anew.
  const auto is_loop = [](const auto& place) {
    return place.first->bytecode[place.second].opcode == cpython::Opcode::kForNext;
  };
  if (std::ranges::any_of(std::views::keys(tracer.lessons.stops), is_loop) ||
      !inputs.Ask(Kind::kIsUnshared, input))
    return input;
  const auto part = [&](int index) { return inputs.Read(Kind::kIteratorPart, input, index); };
  const Term* function = part(cpython::kGeneratorFunction);
  if (function->form == Form::kEmpty || part(cpython::kGeneratorSlotCount)->form == Form::kEmpty)
    return input;
  auto* code = reinterpret_cast<PyCodeObject*>(inputs.Read(Kind::kCode, function)->object);
  if (code == nullptr) return input;
  const trace::CodeProfile& profile = tracer.find_profile(code);
  const cpython::Bytecode& bytecode = profile.bytecode;
  const int64_t unit = inputs.Specialize(part(cpython::kGeneratorNextUnit)->value)->bits;
  int next = 2;
  while (next < bytecode.size() && bytecode[next].first_unit != unit) ++next;
  // `yield from` has no instructions of its own.
  if (profile.is_library || next >= bytecode.size() || IsInTry(bytecode, next - 1) ||
      bytecode[next - 1].opcode != cpython::Opcode::kYield ||
      bytecode[next - 2].opcode == cpython::Opcode::kUnsupported)
    return input;
  Term generator = {
      .form = Form::kGenerator, .items = {function}, .cell = next, .suspended = &bytecode};
  const int64_t slots = inputs.Specialize(part(cpython::kGeneratorSlotCount)->value)->bits;
  for (int slot = 0; slot < slots; ++slot) {
    if (slot >= cpython::LocalSlotCount(code)) {
      generator.items.push_back(TakeIteratorApart(tracer, part(slot)));
    } else {
      generator.items.push_back(bytecode.IsLive(next, slot) ? part(slot) : tracer.terms.Empty());
    }
  }
  return tracer.terms.Make(std::move(generator));
}

void Yield(Tracer& tracer) {
  trace::Frame& frame = tracer.frame();
  const Term* item = tracer.PopToStore();
  if (frame.use == ResultUse::kNextItem) {
    const trace::Frame& caller = tracer.state().machine.frames.end()[-2];
    const Term* rest = Restarted(tracer, caller.slots.end()[-1 - caller.instruction().argument]);
    frame.slots = {rest != nullptr ? rest : Suspended(tracer), item};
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
  if (IsInTry(frame.bytecode(), frame.position))
    trace::Unsupported("closing a generator inside `try` or `with`");
  frame.slots = {result};
  frame.position = trace::kReturned;
}

}  // namespace stillframe::capture
