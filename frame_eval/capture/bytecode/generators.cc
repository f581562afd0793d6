// Generators whose items go to one built-in, as in `sum(x * x for x in xs)`, or to one loop. The
// generator is inlined, and each `yield` becomes a step of the built-in.
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

bool IsExpression(const PyCodeObject* code) { return ToString(code->co_name) == "<genexpr>"; }

PyRef ZipMaker(bool is_strict) {
  return is_strict ? FindInModule("stillframe._jit.prelude", "strict_zip")
                   : PyRef::Borrow(AsObject(&PyZip_Type));
}

bool IsStrictZip(const Term* generator) { return generator->items[0]->Is(ZipMaker(true).get()); }

bool IsZip(const Term* generator) {
  return generator->items[0]->Is(ZipMaker(false).get()) || IsStrictZip(generator);
}

bool IsMapOfSeveral(const Term* generator) {
  return generator->items[0]->Is(AsObject(&PyMap_Type)) && generator->items.size() > 3;
}

void AppendZipped(const Term* zip, Terms& iterators) {
  iterators.insert(iterators.end(), zip->items.begin() + (zip->form == Form::kGenerator ? 1 : 0),
                   zip->items.end());
}

// The prelude's generator that stands for a built-in iterator.
struct StandIn {
  const char* module;
  const char* maker;
  const char* name;
  bool restarts;  // See `Restarted`.
  bool only_passes_on;
};

const StandIn* StandInFor(const Term* maker) {
  static constexpr auto kStandIns = std::to_array<StandIn>({
      {"builtins", "map", "mapped", true, false},
      {"builtins", "filter", "filtered", true, false},
      {"builtins", "enumerate", "numbered", true, true},
      {"itertools", "islice", "sliced", true, true},
      {"itertools", "takewhile", "taken", true, false},
      {"itertools", "starmap", "starmapped", true, false},
      {"itertools", "pairwise", "paired", false, true},
      {"itertools", "chain", "chained", false, true},
      {"stillframe._jit.prelude", "from_iterable", "flattened", false, true},
  });
  static constexpr StandIn kOfPartial = {"itertools", "accumulate", "accumulated", false, false};
  if (maker->form == Form::kPartial) return &kOfPartial;
  if (maker->form != Form::kConstant) return nullptr;
  const auto* found = std::ranges::find_if(kStandIns, [maker](const StandIn& stand_in) {
    return maker->Is(FindInModule(stand_in.module, stand_in.maker).get());
  });
  return found != kStandIns.end() ? found : nullptr;
}

// Whether Python would get its items in a loop of C's, with no arithmetic and nothing to box.
bool OnlyPassesOn(const Term* iterable) {
  if (iterable->is_array()) return false;
  if (iterable->form == Form::kGenerator) {
    const StandIn* stand_in = StandInFor(iterable->items[0]);
    if (stand_in == nullptr || !stand_in->only_passes_on) return false;
  }
  return std::ranges::all_of(iterable->items, OnlyPassesOn);
}

// Whether closing the generator at this `yield` would run any of the user's code.
bool IsInTry(const trace::CodeProfile& profile, int position) {
  if (profile.is_prelude) return false;
  const cpython::Bytecode& bytecode = profile.bytecode;
  // The `yield` of a `yield from` has a handler of its own.
  const int handler = bytecode[position - (bytecode[position - 1].is_yield_from() ? 1 : 0)].handler;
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
  if (IsZip(generator)) {
    Terms parts = {frame.slots[frame.local_count()]};
    if (generator->items.size() > 2)
      AppendZipped(frame.slots[frame.local_count() + loop_slots], parts);
    return Zipped(tracer, parts, IsStrictZip(generator));
  }
  if (IsMapOfSeveral(generator)) {
    Terms items = {generator->items[0], frame.slots[0]};
    AppendZipped(frame.slots[frame.local_count()], items);
    return tracer.terms.Compound(Form::kGenerator, items);
  }
  const StandIn* stand_in = StandInFor(generator->items[0]);
  const bool is_plain =
      stand_in != nullptr ? stand_in->restarts : IsExpression(code) && code->co_ncellvars == 0;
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
  if (IsInTry(*frame.profile, frame.position))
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

trace::Frame FrameOfZip(Tracer& tracer, Terms parts, bool is_strict) {
  const char* name = parts.size() == 1 ? "zipped_alone" : is_strict ? "zipped_strictly" : "zipped";
  if (parts.size() > 1)
    parts = {parts[0], Zipped(tracer, {parts.begin() + 1, parts.end()}, is_strict)};
  return NewFrame(tracer, FromPrelude(tracer, name), {.positional = parts});
}

// An iterator stays virtual only as an argument of its own.
trace::Frame FrameOfChain(Tracer& tracer, const Term* chain, Terms parts) {
  if (std::ranges::none_of(parts, &Term::is_iterator)) {
    for (const Term*& part : parts) part = tracer.Share(part);
    return NewFrame(tracer, FromPrelude(tracer, "flattened"),
                    {.positional = {tracer.terms.Tuple(parts)}});
  }
  const Term* first = std::exchange(parts[0], chain);
  const Term* others =
      parts.size() == 2 ? parts[1] : tracer.terms.Compound(Form::kGenerator, parts);
  return NewFrame(tracer, FromPrelude(tracer, "chained"), {.positional = {first, others}});
}

trace::Frame FrameOf(Tracer& tracer, const Term* generator) {
  const Term* function = generator->items[0];
  if (function->form == Form::kObject)
    trace::Unsupported("a generator whose function has been stored");
  Terms rest(generator->items.begin() + 1, generator->items.end());
  if (IsMapOfSeveral(generator)) {
    return NewFrame(
        tracer, FromPrelude(tracer, "starmapped"),
        {.positional = {rest[0], Zipped(tracer, {rest.begin() + 1, rest.end()}, false)}});
  }
  if (IsZip(generator)) return FrameOfZip(tracer, rest, IsStrictZip(generator));
  if (function->Is(FindInModule("itertools", "chain").get()))
    return FrameOfChain(tracer, function, rest);
  if (generator->suspended == nullptr) {
    if (function->form == Form::kPartial) rest.push_back(function->items[2]->items[1]);
    if (const StandIn* stand_in = StandInFor(function))
      function = FromPrelude(tracer, stand_in->name);
    return NewFrame(tracer, function, {.positional = rest});
  }
  rest.push_back(tracer.terms.None());
  return {&tracer.find_profile(generator->suspended->code()), function, generator->cell, rest};
}

void Enter(Tracer& tracer, const Term* generator, const Term* total, trace::Consumer consumer) {
  trace::Frame frame = FrameOf(tracer, generator);
  frame.consumer = std::make_shared<trace::Consumer>(std::move(consumer));
  tracer.BeginTransaction();
  tracer.Push(total);
  tracer.state().machine.frames.push_back(std::move(frame));
}

bool UsesResult(const cpython::Bytecode& bytecode, const Instruction& head) {
  int next = head.target;
  while (bytecode[next].opcode == cpython::Opcode::kNop) ++next;
  return head.is_yield_from() && bytecode[next].opcode != cpython::Opcode::kPop;
}

// `zip` and `enumerate` of what has been a real generator.
const Term* WithPartsTakenApart(Tracer& tracer, const Term* iterator) {
  if (iterator->form == Form::kEnumerate)
    return Enumerated(tracer, TakeIteratorApart(tracer, iterator->items[1]), iterator->items[0]);
  if (iterator->form != Form::kZip) return iterator;
  Terms parts;
  for (const Term* part : iterator->items) parts.push_back(TakeIteratorApart(tracer, part));
  return Zipped(tracer, parts, iterator->object != nullptr);
}

}  // namespace

const Term* Zipped(Tracer& tracer, Terms iterators, bool is_strict) {
  if (std::ranges::count(iterators, Form::kGenerator, &Term::form) == 0) {
    return tracer.terms.Make(
        {.form = Form::kZip, .object = is_strict ? Py_True : nullptr, .items = iterators});
  }
  iterators.insert(iterators.begin(), tracer.terms.Constant(ZipMaker(is_strict).get()));
  return tracer.terms.Compound(Form::kGenerator, std::move(iterators));
}

const Term* Enumerated(Tracer& tracer, const Term* iterator, const Term* first) {
  if (iterator->form != Form::kGenerator)
    return tracer.terms.Compound(Form::kEnumerate, {first, iterator});
  return tracer.terms.Compound(Form::kGenerator,
                               {tracer.terms.Constant(AsObject(&PyEnum_Type)), iterator, first});
}

const Term* FromPrelude(Tracer& tracer, const char* name) {
  PyRef function = FindInModule("stillframe._jit.prelude", name);
  if (!function) throw std::runtime_error("the prelude is missing");
  return tracer.inputs.Read({Source::Kind::kConstant, -1, 0, std::move(function)});
}

const Term* MakeGenerator(Tracer& tracer, const Term* function, const Call& call) {
  const trace::Frame frame = NewFrame(tracer, function, call);
  const PyCodeObject* code = frame.bytecode().code();
  if ((code->co_flags & CO_GENERATOR) == 0 || call.use != ResultUse::kPush || call.needs_frame) {
    trace::Unsupported("a generator or coroutine (`" + ToString(code->co_name) + "`)",
                       "Write it as a loop.");
  }
  if (!IsExpression(code) && !frame.profile->is_prelude &&
      std::ranges::count(tracer.state().machine.frames, frame.profile, &trace::Frame::profile) != 0)
    trace::Unsupported("a recursive generator (`" + ToString(code->co_name) + "`)",
                       "Keep a stack in a list.");
  Terms items = call.positional;
  if (!call.keywords.empty()) {
    if (code->co_kwonlyargcount > 0 || (code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) != 0)
      trace::Unsupported(
          "a call with keywords of a generator that has `*` or `**` in its signature",
          "Give it ordinary parameters.");
    items.assign(frame.slots.begin(), frame.slots.begin() + code->co_argcount);
  }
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
  consumer.saves_nothing =
      key == nullptr &&
      (is_generator ? OnlyPassesOn(iterable)
                    : objects::IsPlainIterator(TypeOf(iterable)) && iterable->is_real());
  if (key != nullptr) {
    iterable = tracer.terms.Compound(Form::kGenerator,
                                     {FromPrelude(tracer, "keyed"), key,
                                      is_generator ? iterable : GetIterator(tracer, iterable)});
  } else if (!is_generator || IsZip(iterable)) {
    iterable = tracer.terms.Compound(Form::kGenerator,
                                     {FromPrelude(tracer, "each"), GetIterator(tracer, iterable)});
  }
  Enter(tracer, iterable, total, std::move(consumer));
  return nullptr;
}

bool IsFinite(const Term* generator) {
  const Term* maker = generator->items[0];
  if (maker->Is(FindInModule("itertools", "islice").get()) && !generator->items[3]->Is(Py_None))
    return true;
  // Its parts are not known yet.
  if (maker->Is(FindInModule("stillframe._jit.prelude", "from_iterable").get())) return false;
  const auto is_finite = [](const Term* item) {
    return item->form != Form::kGenerator || IsFinite(item);
  };
  if (IsZip(generator))
    return std::ranges::any_of(generator->items | std::views::drop(1), is_finite);
  return std::ranges::all_of(generator->items, is_finite) &&
         (maker->form == Form::kConstant || maker->form == Form::kPartial ||
          (maker->form == Form::kFunction &&
           IsExpression(reinterpret_cast<PyCodeObject*>(maker->object))));
}

void AskForItem(Tracer& tracer, const Term* generator) {
  // After an exit, the prelude's frame would show in a traceback.
  if (generator->items[0]->form == Form::kPartial)
    trace::Unsupported("a loop over `accumulate`", "Make a list of it first.");
  // Some built-ins pass on the result of the generator inside them.
  if (UsesResult(tracer.frame().bytecode(), tracer.frame().instruction()) &&
      generator->items[0]->form == Form::kConstant)
    trace::Unsupported("the result of `yield from` a built-in iterator");
  tracer.PrepareForTransaction();
  Enter(tracer, GetIterator(tracer, generator), tracer.terms.Empty(), {});
  tracer.frame().use = ResultUse::kNextItem;
}

const Term* TakeIteratorApart(Tracer& tracer, const Term* input) {
  using Kind = Source::Kind;
  trace::InputReader& inputs = tracer.inputs;
  if (!input->IsObjectOf(&PyGen_Type))
    return WithPartsTakenApart(tracer, inputs.ExpandIterator(input));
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
  if (profile.is_library || next >= bytecode.size() || IsInTry(profile, next - 1) ||
      bytecode[next - 1].opcode != cpython::Opcode::kYield)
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
  if (IsInTry(*frame.profile, frame.position))
    trace::Unsupported("closing a generator inside `try` or `with`");
  frame.slots = {result};
  frame.position = trace::kReturned;
}

}  // namespace stillframe::capture
