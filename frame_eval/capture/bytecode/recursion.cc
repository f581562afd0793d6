// A region that starts where its function does calls itself directly, with the arguments that
// change put in the place of its own. Any other recursive call is made for real, and so enters such
// a region.
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

bool IsPassedAsNumber(const Term* own, const Term* given) {
  return own->is_scalar() && SlotsOf(own->dtype()) == 1 && own->form == given->form &&
         own->dtype() == given->dtype();
}

// Starts again unless the region takes each argument that this call changes, in a way that fits.
void LearnArguments(Tracer& tracer, const Terms& given) {
  trace::Lessons& lessons = tracer.lessons;
  bool has_learnt = !std::exchange(lessons.recurses, true);
  for (int slot = 0; slot < std::ssize(given); ++slot) {
    const Term* own = tracer.arguments[slot];
    if (own == given[slot] || own->form == Form::kUntouched || own->form == Form::kEmpty) continue;
    const auto [way, is_new] = lessons.passed_by_address.emplace(slot, false);
    const bool needs_address = !way->second && !IsPassedAsNumber(own, given[slot]);
    way->second |= needs_address;
    has_learnt |= is_new || needs_address;
  }
  if (has_learnt) throw trace::Restart{};
}

}  // namespace

const Term* Recurse(Tracer& tracer, const trace::Frame& callee) {
  const std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  const bool is_root = callee.profile == frames[0].profile;
  if (!is_root && tracer.lessons.recursive.insert(callee.profile).second) throw trace::Restart{};
  const bool is_direct =
      is_root && tracer.starts_function && callee.use == ResultUse::kPush &&
      callee.function->form == Form::kInput &&
      tracer.inputs.Ask(Source::Kind::kIsSameAs, callee.function, frames[0].function->input);
  if (!is_direct)
    throw trace::Stop{ir::ExitKind::kStep,
                      "a recursive call of `" + ToString(callee.bytecode().code()->co_name) + "`"};
  Terms given = callee.slots;
  for (int slot = 0; slot < std::ssize(given); ++slot) {
    if (tracer.arguments[slot]->is_scalar()) given[slot] = tracer.Settle(given[slot]);
  }
  LearnArguments(tracer, given);
  Operation operation = {.kind = Operation::Kind::kRecurse,
                         .frames = static_cast<int>(frames.size())};
  Terms operands = {callee.function};
  for (const auto& [slot, by_address] : tracer.lessons.passed_by_address) {
    const Term* argument = given[slot];
    operands.push_back(by_address ? argument
                                  : tracer.terms.Make({argument->form, argument->value}));
    operation.passed.push_back({tracer.inputs.SlotOf(tracer.arguments[slot]->value), by_address});
  }
  tracer.locals.survey.NoteRecursion(tracer.state().machine);
  if (std::ranges::count(tracer.arguments, Form::kUntouched, &Term::form) != 0)
    tracer.locals.survey.NoteForgottenLocal(frames[0]);
  tracer.NoteArithmetic();
  tracer.objects.Ask({.kind = Operation::Kind::kDescend, .frames = operation.frames}, {},
                     std::nullopt);
  return tracer.objects.Recurse(std::move(operation), operands, tracer.first_result);
}

}  // namespace stillframe::capture
