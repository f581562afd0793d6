// The parts of a `match` statement.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;

const Term* MatchKeys(Tracer& tracer, const Term* subject, const Term* keys) {
  // The compiler has seen to it that constants are distinct.
  if (!IsDict(subject) || (keys->literal == nullptr && keys->items.size() != 1))
    trace::UnsupportedOn("this mapping pattern on", subject);
  Terms values;
  for (const Term* key : keys->items) {
    if (!tracer.Decide(Contains(tracer, subject, tracer.Settle(key)))) return tracer.terms.None();
    values.push_back(GetEntry(tracer, subject, tracer.Settle(key)));
  }
  return tracer.terms.Tuple(values);
}

const Term* MatchClass(Tracer& tracer, const Term* subject, const Term* type, const Term* keywords,
                       int positional) {
  if (!IsClass(type)) trace::Fails("a pattern names no class");
  if (!IsInstance(tracer, subject, type)) return tracer.terms.None();
  Terms values;
  Terms names;
  if (positional == 1 && type->form == Form::kConstant &&
      cpython::MatchesItself(AsType(type->object))) {
    values.push_back(subject);
  } else if (positional > 0) {
    const Term* listed = LoadAttribute(tracer, type, Name<"__match_args__">());
    if (IsTuple(listed)) names = ItemsOf(tracer, listed, "a pattern with");
    if (std::ssize(names) < positional) trace::Fails("a pattern has too many parts");
    names.resize(positional);
  }
  std::ranges::copy(ItemsOf(tracer, keywords, "a pattern with"), std::back_inserter(names));
  std::vector<PyObject*> seen;
  for (const Term* term : names) {
    PyObject* name = tracer.inputs.AsConstant(term);
    if (name == nullptr || !PyUnicode_CheckExact(name) || PyUnicode_CHECK_INTERNED(name) == 0 ||
        std::ranges::count(seen, name) != 0) {
      trace::Unsupported("a pattern with these names");
    }
    seen.push_back(name);
    if (values.emplace_back(LoadAttribute(tracer, subject, name)) == nullptr)
      trace::Unsupported("a pattern that reads a property");
  }
  return tracer.terms.Tuple(values);
}

}  // namespace

const Term* MatchPattern(Tracer& tracer, const Instruction& instruction) {
  if (instruction.opcode == Opcode::kMatchClass) {
    const Terms three = tracer.Pop(3);
    return MatchClass(tracer, three[0], three[1], three[2], instruction.argument);
  }
  const Term* top = tracer.Settle(tracer.Peek(1));
  if (instruction.opcode == Opcode::kMatchKeys)
    return MatchKeys(tracer, tracer.Settle(tracer.Peek(2)), top);
  if (instruction.opcode == Opcode::kGetLength) return tracer.terms.Python(Length(tracer, top));
  if (TypeOf(top) == nullptr) trace::UnsupportedOn("a pattern on", top);
  return tracer.terms.Bool(HasTrait(
      tracer, top,
      instruction.argument == Py_TPFLAGS_SEQUENCE ? Trait::kIsSequence : Trait::kIsMapping));
}

}  // namespace stillframe::capture
