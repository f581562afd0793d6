// Captures the instructions of a `match` statement that test a subject against a sequence, a
// mapping or a class pattern. The rest of the statement is ordinary comparisons and jumps.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;

const AbstractValue* MatchKeys(Context& context, const AbstractValue* subject,
                               const AbstractValue* keys) {
  // A repeated key is an error, which CPython's compiler rules out only among constants.
  if (!IsDict(subject) || (keys->literal == nullptr && keys->items.size() != 1))
    core::BailOutOn(Reason::kMappingPatternOn, subject);
  AbstractValues values;
  for (const AbstractValue* key : keys->items) {
    if (!context.path.Decide(Contains(context, subject, core::Resolve(context, key))))
      return context.values.None();
    values.push_back(GetEntry(context, subject, core::Resolve(context, key)));
  }
  return context.values.Tuple(values);
}

const AbstractValue* MatchClass(Context& context, const AbstractValue* subject,
                                const AbstractValue* type, const AbstractValue* keywords,
                                int positional) {
  if (!IsClass(type)) core::BailOut(Reason::kPatternNamesNoClass);
  if (!IsInstance(context, subject, type)) return context.values.None();
  AbstractValues values;
  AbstractValues names;
  if (positional == 1 && type->form == Form::kConstant &&
      cpython::MatchesItself(AsType(type->object))) {
    values.push_back(subject);
  } else if (positional > 0) {
    const AbstractValue* listed = LoadAttribute(context, type, Name<"__match_args__">());
    if (IsTuple(listed)) names = ItemsOf(context, listed, "a pattern with");
    if (std::ssize(names) < positional) core::BailOut(Reason::kPatternHasTooManyParts);
    names.resize(positional);
  }
  std::ranges::copy(ItemsOf(context, keywords, "a pattern with"), std::back_inserter(names));
  std::vector<PyObject*> seen;
  for (const AbstractValue* value : names) {
    PyObject* name = context.inputs.AsConstant(value);
    if (name == nullptr || !PyUnicode_CheckExact(name) || PyUnicode_CHECK_INTERNED(name) == 0 ||
        std::ranges::count(seen, name) != 0) {
      core::BailOut(Reason::kPatternWithNames);
    }
    seen.push_back(name);
    if (values.emplace_back(LoadAttribute(context, subject, name)) == nullptr)
      core::BailOut(Reason::kPatternThatReadsProperty);
  }
  return context.values.Tuple(values);
}

}  // namespace

const AbstractValue* MatchPattern(Context& context, const Instruction& instruction) {
  if (instruction.opcode == Opcode::kMatchClass) {
    const AbstractValues three = core::Pop(context, 3);
    return MatchClass(context, three[0], three[1], three[2], instruction.argument);
  }
  const AbstractValue* top = core::Resolve(context, context.path.Peek(1));
  if (instruction.opcode == Opcode::kMatchKeys)
    return MatchKeys(context, core::Resolve(context, context.path.Peek(2)), top);
  if (instruction.opcode == Opcode::kGetLength) return context.values.Python(Length(context, top));
  if (TypeOf(top) == nullptr) core::BailOutOn(Reason::kPatternOn, top);
  return context.values.Bool(HasTrait(
      context, top,
      instruction.argument == Py_TPFLAGS_SEQUENCE ? Trait::kIsSequence : Trait::kIsMapping));
}

}  // namespace stillframe::capture
