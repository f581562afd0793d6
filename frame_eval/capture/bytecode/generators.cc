// Inlines a generator whose items go to one built-in, as in `sum(x * x for x in xs)`, or to a loop.
//
// For a built-in, each `yield` becomes a step of its `Consumer`. For a loop, each `yield` returns
// from the frame, and the suspended generator is an abstract value until the next item is wanted.
// The frame runs in a transaction (see core/deopt_points.h). If a loop's generator has effects or
// exits, it is resumable instead: an exit inside it makes a real generator that goes on from there.
// Lazy built-ins such as `map` are inlined too, as generators of the prelude.
//
// The first item of a virtual generator is its "maker": the callable that an exit calls on the
// other items to make the real object.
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

bool IsStrictZip(const AbstractValue* generator) {
  return generator->items[0]->Is(ZipMaker(true).get());
}

bool IsZip(const AbstractValue* generator) {
  return generator->items[0]->Is(ZipMaker(false).get()) || IsStrictZip(generator);
}

bool IsMapOfSeveral(const AbstractValue* generator) {
  return generator->items[0]->Is(AsObject(&PyMap_Type)) && generator->items.size() > 3;
}

// Appends the iterators that a virtual `zip` goes over.
void AppendZipped(const AbstractValue* zip, AbstractValues& iterators) {
  iterators.insert(iterators.end(), zip->items.begin() + (zip->form == Form::kGenerator ? 1 : 0),
                   zip->items.end());
}

// The prelude's generator that stands for a built-in iterator.
struct StandIn {
  const char* module;
  const char* maker;
  const char* name;
  bool restarts;  // See `Restarted`.
};

const StandIn* StandInFor(const AbstractValue* maker) {
  static constexpr auto kStandIns = std::to_array<StandIn>({
      {"builtins", "map", "mapped", true},
      {"builtins", "filter", "filtered", true},
      {"builtins", "enumerate", "numbered", true},
      {"itertools", "islice", "sliced", true},
      {"itertools", "takewhile", "taken", true},
      {"itertools", "starmap", "starmapped", true},
      {"itertools", "pairwise", "paired", false},
      {"itertools", "chain", "chained", false},
      {"stillframe._jit.prelude", "from_iterable", "flattened", false},
  });
  static constexpr StandIn kOfPartial = {"itertools", "accumulate", "accumulated", false};
  if (maker->form == Form::kPartial) return &kOfPartial;
  if (maker->form != Form::kConstant) return nullptr;
  const auto* found = std::ranges::find_if(kStandIns, [maker](const StandIn& stand_in) {
    return maker->Is(FindInModule(stand_in.module, stand_in.maker).get());
  });
  return found != kStandIns.end() ? found : nullptr;
}

// Whether closing the generator at this `yield` would run any of the user's code.
bool IsInTry(const CodeProfile& profile, int position) {
  if (profile.is_prelude) return false;
  const cpython::Bytecode& bytecode = profile.bytecode;
  // The `yield` of a `yield from` has an implicit handler, so look at the instruction before it.
  const int handler = bytecode[position - (bytecode[position - 1].is_yield_from() ? 1 : 0)].handler;
  return bytecode.IsInHandler(position) ||
         (handler != cpython::kNoPosition &&
          bytecode[handler].opcode == cpython::Opcode::kPushException);
}

// Between two items, a generator with one plain loop is equivalent to a new one over the rest of
// its iterator. This returns that new generator, or null if there is none. The first iteration then
// needs no code of its own, and an exit can make the real built-in iterator.
const AbstractValue* Restarted(Context& context, const AbstractValue* generator) {
  const core::Frame& frame = context.path.frame();
  const PyCodeObject* code = frame.bytecode().code();
  const int loop_slots = context.path.state().frame_state.frames.end()[-2].instruction().argument;
  if (IsZip(generator)) {
    AbstractValues parts = {frame.slots[frame.local_count()]};
    if (generator->items.size() > 2)
      AppendZipped(frame.slots[frame.local_count() + loop_slots], parts);
    return Zipped(context, parts, IsStrictZip(generator));
  }
  if (IsMapOfSeveral(generator)) {
    AbstractValues items = {generator->items[0], frame.slots[0]};
    AppendZipped(frame.slots[frame.local_count()], items);
    return context.values.Compound(Form::kGenerator, items);
  }
  const StandIn* stand_in = StandInFor(generator->items[0]);
  const bool is_plain =
      stand_in != nullptr ? stand_in->restarts : IsExpression(code) && code->co_ncellvars == 0;
  if (!is_plain || generator->suspended != nullptr ||
      std::ssize(frame.slots) != frame.local_count() + loop_slots)
    return nullptr;
  AbstractValues items = {generator->items[0]};
  for (int slot = 0; slot < code->co_argcount; ++slot) {
    const bool has_moved = frame.slots[slot]->form == Form::kEmpty;
    items.push_back(frame.slots[has_moved ? frame.local_count() : slot]);
  }
  return context.values.Compound(Form::kGenerator, items);
}

// Returns the innermost frame as a virtual generator that is suspended at its present `yield`.
const AbstractValue* Suspended(Context& context) {
  const core::Frame& frame = context.path.frame();
  if (IsInTry(*frame.profile, frame.position)) {
    // A resumable generator would have to be made real for each item.
    const size_t depth = context.path.state().frame_state.frames.size();
    if (frame.can_be_real())
      context.deopt_points.BailOutInFrame(depth - 2, {Reason::kYieldInsideTry});
    core::BailOut(Reason::kYieldInsideTry);
  }
  AbstractValue generator = {.form = Form::kGenerator,
                             .items = {frame.function},
                             .cell = frame.position + 1,
                             .suspended = &frame.bytecode()};
  for (int slot = 0; slot < std::ssize(frame.slots); ++slot) {
    const bool is_live = slot >= frame.local_count() || context.locals.MayBeRead(frame, slot) ||
                         (frame.can_be_real() && core::HoldsObject(frame.slots[slot]));
    generator.items.push_back(is_live ? frame.slots[slot] : context.values.Empty());
  }
  return context.values.Make(std::move(generator));
}

core::Frame FrameOfZip(Context& context, AbstractValues parts, bool is_strict) {
  const char* name = parts.size() == 1 ? "zipped_alone" : is_strict ? "zipped_strictly" : "zipped";
  if (parts.size() > 1)
    parts = {parts[0], Zipped(context, {parts.begin() + 1, parts.end()}, is_strict)};
  return NewFrame(context, FromPrelude(context, name), {.positional = parts});
}

// An iterator stays virtual only as a direct argument, and not inside a tuple. So a chain of
// iterators becomes a nest of chains with two parts each.
core::Frame FrameOfChain(Context& context, const AbstractValue* chain, AbstractValues parts) {
  if (std::ranges::none_of(parts, &AbstractValue::is_iterator)) {
    for (const AbstractValue*& part : parts) part = core::MaterializeIfIterator(context, part);
    return NewFrame(context, FromPrelude(context, "flattened"),
                    {.positional = {context.values.Tuple(parts)}});
  }
  const AbstractValue* first = std::exchange(parts[0], chain);
  const AbstractValue* others =
      parts.size() == 2 ? parts[1] : context.values.Compound(Form::kGenerator, parts);
  return NewFrame(context, FromPrelude(context, "chained"), {.positional = {first, others}});
}

core::Frame FrameOf(Context& context, const AbstractValue* generator) {
  const AbstractValue* function = generator->items[0];
  if (function->form == Form::kObject) core::BailOut(Reason::kStoredGeneratorFunction);
  AbstractValues rest(generator->items.begin() + 1, generator->items.end());
  if (IsMapOfSeveral(generator)) {
    return NewFrame(
        context, FromPrelude(context, "starmapped"),
        {.positional = {rest[0], Zipped(context, {rest.begin() + 1, rest.end()}, false)}});
  }
  if (IsZip(generator)) return FrameOfZip(context, rest, IsStrictZip(generator));
  if (function->Is(FindInModule("itertools", "chain").get()))
    return FrameOfChain(context, function, rest);
  if (generator->suspended == nullptr) {
    if (function->form == Form::kPartial) rest.push_back(function->items[2]->items[1]);
    if (const StandIn* stand_in = StandInFor(function))
      function = FromPrelude(context, stand_in->name);
    return NewFrame(context, function, {.positional = rest});
  }
  rest.push_back(context.values.None());
  return {&context.find_profile(generator->suspended->code()), function, generator->cell, rest};
}

void Enter(Context& context, core::Frame frame, const AbstractValue* total,
           core::Consumer consumer) {
  frame.consumer = std::make_shared<core::Consumer>(std::move(consumer));
  context.deopt_points.BeginTransaction();
  context.path.Push(total);
  context.path.state().frame_state.frames.push_back(std::move(frame));
}

// Whether `head` is a `yield from` whose value is used.
bool UsesResult(const cpython::Bytecode& bytecode, const Instruction& head) {
  int next = head.target;
  while (bytecode[next].opcode == cpython::Opcode::kNop) ++next;
  return head.is_yield_from() && bytecode[next].opcode != cpython::Opcode::kPop;
}

// Takes apart any real generators inside a virtual `zip` or `enumerate`.
const AbstractValue* WithPartsTakenApart(Context& context, const AbstractValue* iterator) {
  if (iterator->form == Form::kEnumerate)
    return Enumerated(context, TakeIteratorApart(context, iterator->items[1]), iterator->items[0]);
  if (iterator->form != Form::kZip) return iterator;
  AbstractValues parts;
  for (const AbstractValue* part : iterator->items)
    parts.push_back(TakeIteratorApart(context, part));
  return Zipped(context, parts, iterator->object != nullptr);
}

}  // namespace

const AbstractValue* Zipped(Context& context, AbstractValues iterators, bool is_strict) {
  if (std::ranges::count(iterators, Form::kGenerator, &AbstractValue::form) == 0) {
    return context.values.Make(
        {.form = Form::kZip, .object = is_strict ? Py_True : nullptr, .items = iterators});
  }
  iterators.insert(iterators.begin(), context.values.Constant(ZipMaker(is_strict).get()));
  return context.values.Compound(Form::kGenerator, std::move(iterators));
}

const AbstractValue* Enumerated(Context& context, const AbstractValue* iterator,
                                const AbstractValue* first) {
  if (iterator->form != Form::kGenerator)
    return context.values.Compound(Form::kEnumerate, {first, iterator});
  return context.values.Compound(
      Form::kGenerator, {context.values.Constant(AsObject(&PyEnum_Type)), iterator, first});
}

const AbstractValue* FromPrelude(Context& context, const char* name) {
  PyRef function = FindInModule("stillframe._jit.prelude", name);
  if (!function) throw std::runtime_error("the prelude is missing");
  return context.inputs.Read({Source::Kind::kConstant, -1, 0, std::move(function)});
}

const AbstractValue* MakeGenerator(Context& context, const AbstractValue* function,
                                   const Call& call) {
  const core::Frame frame = NewFrame(context, function, call);
  const PyCodeObject* code = frame.bytecode().code();
  if ((code->co_flags & CO_GENERATOR) == 0 || call.use != ResultUse::kPush || call.needs_frame) {
    core::BailOut({Reason::kNamedGenerator, ToString(code->co_name)});
  }
  if (!IsExpression(code) && !frame.profile->is_prelude &&
      std::ranges::count(context.path.state().frame_state.frames, frame.profile,
                         &core::Frame::profile) != 0)
    core::BailOut({Reason::kRecursiveGenerator, ToString(code->co_name)});
  AbstractValues items = call.positional;
  if (!call.keywords.empty()) {
    if (code->co_kwonlyargcount > 0 || (code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) != 0)
      core::BailOut(Reason::kKeywordCallOfVariadicGenerator);
    items.assign(frame.slots.begin(), frame.slots.begin() + code->co_argcount);
  }
  // From Python 3.15 on, a generator expression calls `iter` itself, before it first suspends.
  if (IsExpression(code)) items[0] = GetIterator(context, core::Resolve(context, items[0]));
  items.insert(items.begin(), function);
  return context.values.Compound(Form::kGenerator, items);
}

const AbstractValue* Consume(Context& context, const AbstractValue* iterable,
                             const AbstractValue* total, core::Consumer consumer,
                             const AbstractValue* key) {
  context.deopt_points.PrepareForTransaction();
  if (iterable->form == Form::kGenerator || GeneratorMethodOf(context, iterable) != nullptr)
    iterable = GetIterator(context, iterable);
  const bool is_generator = iterable->form == Form::kGenerator;
  if (key != nullptr) {
    iterable = context.values.Compound(Form::kGenerator,
                                       {FromPrelude(context, "keyed"), key,
                                        is_generator ? iterable : GetIterator(context, iterable)});
  } else if (!is_generator || IsZip(iterable)) {
    iterable = context.values.Compound(
        Form::kGenerator, {FromPrelude(context, "each"), GetIterator(context, iterable)});
  }
  Enter(context, FrameOf(context, iterable), total, std::move(consumer));
  return nullptr;
}

bool IsFiniteGenerator(const AbstractValue* generator) {
  const AbstractValue* maker = generator->items[0];
  if (maker->Is(FindInModule("itertools", "islice").get()) && !generator->items[3]->Is(Py_None))
    return true;
  // The iterables that it chains are not known yet.
  if (maker->Is(FindInModule("stillframe._jit.prelude", "from_iterable").get())) return false;
  const auto is_finite = [](const AbstractValue* item) {
    return item->form != Form::kGenerator || IsFiniteGenerator(item);
  };
  if (IsZip(generator))
    return std::ranges::any_of(generator->items | std::views::drop(1), is_finite);
  return std::ranges::all_of(generator->items, is_finite) &&
         (maker->form == Form::kConstant || maker->form == Form::kPartial ||
          (maker->form == Form::kFunction &&
           IsExpression(reinterpret_cast<PyCodeObject*>(maker->object))));
}

void AskForItem(Context& context, const AbstractValue* generator) {
  // After an exit, the prelude's frame would show in a traceback.
  if (generator->items[0]->form == Form::kPartial) core::BailOut(Reason::kLoopOverAccumulate);
  // Some built-ins pass on the return value of the generator inside them, and the stand-ins do not.
  if (UsesResult(context.path.frame().bytecode(), context.path.frame().instruction()) &&
      generator->items[0]->form == Form::kConstant)
    core::BailOut(Reason::kResultOfYieldFromBuiltInIterator);
  context.deopt_points.PrepareForTransaction();
  core::Frame frame = FrameOf(context, GetIterator(context, generator));
  frame.use = ResultUse::kNextItem;
  const Instruction& head = context.path.frame().instruction();
  if (!context.hints.resumable.contains(frame.profile) ||
      context.path.state().transaction != nullptr || !context.policy.can_use_real_objects ||
      head.is_yield_from())
    return Enter(context, std::move(frame), context.values.Empty(), {});
  context.path.Peek(head.argument) = context.values.Empty();
  context.path.state().frame_state.frames.push_back(std::move(frame));
}

const AbstractValue* TakeIteratorApart(Context& context, const AbstractValue* input) {
  using Kind = Source::Kind;
  core::InputReader& inputs = context.inputs;
  if (!input->IsObjectOf(&PyGen_Type))
    return WithPartsTakenApart(context, inputs.ExpandIterator(input));
  // If a loop is a graph break anyway, each iteration would have to rebuild the real generator.
  const auto is_loop = [](const auto& place) {
    return place.first->bytecode[place.second].opcode == cpython::Opcode::kForNext;
  };
  if (std::ranges::any_of(std::views::keys(context.hints.bailouts), is_loop) ||
      !inputs.Ask(Kind::kIsUnshared, input))
    return input;
  const auto part = [&](int index) { return inputs.Read(Kind::kIteratorPart, input, index); };
  const AbstractValue* function = part(cpython::kGeneratorFunction);
  if (function->form == Form::kEmpty || part(cpython::kGeneratorSlotCount)->form == Form::kEmpty)
    return input;
  auto* code = reinterpret_cast<PyCodeObject*>(inputs.Read(Kind::kCode, function)->object);
  if (code == nullptr) return input;
  const CodeProfile& profile = context.find_profile(code);
  const cpython::Bytecode& bytecode = profile.bytecode;
  const int64_t unit = inputs.Specialize(part(cpython::kGeneratorNextUnit)->ir_value)->bits;
  int next = 2;
  while (next < bytecode.size() && bytecode[next].first_unit != unit) ++next;
  if (profile.is_library || next >= bytecode.size() || IsInTry(profile, next - 1) ||
      bytecode[next - 1].opcode != cpython::Opcode::kYield)
    return input;
  AbstractValue generator = {
      .form = Form::kGenerator, .items = {function}, .cell = next, .suspended = &bytecode};
  const int64_t slots = inputs.Specialize(part(cpython::kGeneratorSlotCount)->ir_value)->bits;
  for (int slot = 0; slot < slots; ++slot) {
    if (slot >= cpython::LocalSlotCount(code)) {
      generator.items.push_back(TakeIteratorApart(context, part(slot)));
    } else {
      generator.items.push_back(bytecode.IsLive(next, slot) ? part(slot) : context.values.Empty());
    }
  }
  return context.values.Make(std::move(generator));
}

void Yield(Context& context) {
  core::Frame& frame = context.path.frame();
  if (context.path.state().frame_state.frames.size() == 1) core::BailOut(Reason::kYield);
  const AbstractValue* item = core::PopToStore(context);
  if (frame.use == ResultUse::kNextItem) {
    const core::Frame& caller = context.path.state().frame_state.frames.end()[-2];
    const AbstractValue* rest =
        frame.can_be_real()
            ? nullptr
            : Restarted(context, caller.slots.end()[-1 - caller.instruction().argument]);
    frame.slots = {rest != nullptr ? rest : Suspended(context), item};
    frame.position = core::kReturned;
    return;
  }
  const AbstractValue*& total = context.path.state().frame_state.frames.end()[-2].slots.back();
  total = core::Resolve(context, total);
  const AbstractValue* result = frame.consumer->take(context, total, item);
  if (result == nullptr) {
    context.path.Push(context.values.None());
    ++frame.position;
    return;
  }
  if (IsInTry(*frame.profile, frame.position))
    core::BailOut(Reason::kClosingGeneratorInsideTryOrWith);
  frame.slots = {result};
  frame.position = core::kReturned;
}

}  // namespace stillframe::capture
