// Captures recursive calls, which cannot be inlined to their full depth.
//
// If the region starts at the top of the recursive function, it calls itself directly, with new
// values for the arguments that change and the same other inputs. Any other recursive call is a
// graph break, and the real call then enters such a region.
#include "frame_eval/capture/bytecode/instructions.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

bool IsPassedAsNumber(Context& context, const AbstractValue* own, const AbstractValue* given) {
  return own->is_scalar() && SlotsOf(own->dtype()) == 1 && own->form == given->form &&
         own->dtype() == given->dtype() && context.inputs.BoxOf(own) == nullptr &&
         context.inputs.BoxOf(given) == nullptr;
}

// Starts again unless the region takes each argument that this call changes, in a way that fits.
void LearnArguments(Context& context, const AbstractValues& given) {
  core::RetryHints& hints = context.hints;
  bool has_learnt = !std::exchange(hints.recurses, true);
  for (int slot = 0; slot < std::ssize(given); ++slot) {
    const AbstractValue* own = context.entry.arguments[slot];
    if (own == given[slot] || own->form == Form::kUntouched || own->form == Form::kEmpty) continue;
    const auto [way, is_new] = hints.passed_by_address.emplace(slot, false);
    const bool needs_address = !way->second && !IsPassedAsNumber(context, own, given[slot]);
    way->second |= needs_address;
    has_learnt |= is_new || needs_address;
  }
  if (has_learnt) throw core::Restart{};
}

}  // namespace

// In a short function of numbers that uses no name but its own, the calls take most of the time.
// Inlining one level removes more than half of them.
bool InlinesIntoItself(Context& context, const core::Frame& callee) {
  const auto is_number_or_unbound = [](const AbstractValue* value) {
    return value->is_python_scalar() || value->form == Form::kEmpty;
  };
  return context.path.state().frame_state.frames.size() == 1 && context.entry.starts_function &&
         context.policy.can_use_real_objects && !context.policy.needs_virtual_objects &&
         callee.bytecode().size() <= tuning::kLongestInlinedIntoItself &&
         !callee.bytecode().HasLoopAfter(-1) &&
         PyTuple_GET_SIZE(callee.bytecode().code()->co_names) <= 1 &&
         std::ranges::all_of(callee.slots, is_number_or_unbound);
}

const AbstractValue* Recurse(Context& context, const core::Frame& callee) {
  const std::vector<core::Frame>& frames = context.path.state().frame_state.frames;
  const bool is_root = callee.profile == frames[0].profile;
  if (!is_root && context.hints.recursive.insert(callee.profile).second) throw core::Restart{};
  const bool is_direct =
      is_root && context.entry.starts_function && callee.use == ResultUse::kPush &&
      callee.function->form == Form::kInput &&
      context.inputs.Ask(Source::Kind::kIsSameAs, callee.function, frames[0].function->input);
  if (!is_direct)
    core::BailOut({Reason::kRecursiveCallOf, ToString(callee.bytecode().code()->co_name)});
  AbstractValues given = callee.slots;
  for (int slot = 0; slot < std::ssize(given); ++slot) {
    if (context.entry.arguments[slot]->is_scalar())
      given[slot] = core::Resolve(context, given[slot]);
  }
  LearnArguments(context, given);
  Operation operation = {.kind = Operation::Kind::kRecurse,
                         .frames = static_cast<int>(frames.size())};
  AbstractValues operands = {callee.function};
  for (const auto& [slot, by_address] : context.hints.passed_by_address) {
    const AbstractValue* argument = given[slot];
    operands.push_back(by_address ? argument
                                  : context.values.Make({argument->form, argument->ir_value}));
    operation.passed.push_back(
        {context.inputs.SlotOf(context.entry.arguments[slot]->ir_value), by_address});
  }
  context.locals.survey.NoteRecursion(context.path.state().frame_state);
  if (std::ranges::count(context.entry.arguments, Form::kUntouched, &AbstractValue::form) != 0)
    context.locals.survey.NoteForgottenLocal(frames[0]);
  context.graph.NoteArithmetic();
  context.objects.Ask({.kind = Operation::Kind::kDescend, .frames = operation.frames}, {},
                      std::nullopt);
  return context.objects.Recurse(std::move(operation), operands, context.entry.first_result);
}

}  // namespace stillframe::capture
