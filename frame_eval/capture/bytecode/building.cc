// Displays, comprehensions, formatted strings and unpacking.
#include <ranges>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;

// Nothing looks into the tuple that a region returns, so its items may keep their tags.
Terms PopItems(Tracer& tracer, int count) {
  const trace::Frame& frame = tracer.frame();
  const bool is_result = tracer.state().machine.frames.size() == 1 &&
                         frame.bytecode()[frame.position + 1].opcode == Opcode::kReturn;
  Terms items(count);
  for (const Term*& item : std::views::reverse(items)) {
    item = tracer.PopToStore();
    if (!is_result && item->form == Form::kEither) item = tracer.Settle(item);
  }
  return items;
}

const Term* ItemToUnpack(Tracer& tracer, const Term* sequence, ir::Value* index) {
  return sequence->is_array() ? numpy::Row(tracer, sequence, index)
                              : GetFromSequence(tracer, sequence, tracer.terms.Python(index));
}

// With a star, `after` is not negative.
void Unpack(Tracer& tracer, const Term* sequence, int before, int after) {
  ir::Builder& builder = tracer.builder;
  if (!IsSequence(tracer, sequence) && (!sequence->is_array() || after >= 0))
    trace::UnsupportedOn("unpacking", sequence);
  const bool is_fixed =
      sequence->form == Form::kInput && after < 0 && tracer.inputs.FixLength(sequence);
  ir::Value* length = is_fixed ? builder.Int(Py_SIZE(sequence->object)) : Length(tracer, sequence);
  tracer.Check(after < 0 ? builder.Equal(length, builder.Int(before))
                         : builder.LessEqual(builder.Int(before + after), length),
               "there are too many or too few values to unpack");
  for (int i = 1; i <= after; ++i) tracer.Push(ItemToUnpack(tracer, sequence, builder.Int(-i)));
  if (after >= 0) {
    trace::TermFactory& terms = tracer.terms;
    const Term* rest = GetFromSequence(
        tracer, sequence,
        terms.Compound(Form::kSlice, {terms.Int(before),
                                      after > 0 ? terms.Int(-after) : terms.None(), terms.None()}));
    tracer.Push(rest->form == Form::kObject
                    ? PlainCall::Of("builtins", "list", "i", {rest})
                          .Create(tracer, tracer.objects.models.Like(
                                              &PyList_Type, tracer.objects.models.Item(rest)))
                    : terms.Compound(Form::kList, rest->items));
  }
  for (int i = before - 1; i >= 0; --i) tracer.Push(ItemToUnpack(tracer, sequence, builder.Int(i)));
}

const Term* Format(Tracer& tracer, const Instruction& instruction) {
  if (instruction.opcode == Opcode::kConvert) {
    constexpr std::array kNames = {"str", "repr", "ascii"};
    return PlainCall::Of("builtins", kNames[instruction.argument - 1], "t", {tracer.Pop()})
        .Text(tracer);
  }
  const Terms operands = tracer.Pop(instruction.flag ? 2 : 1);
  if (!instruction.flag && TypeOf(operands[0]) == &PyUnicode_Type) return operands[0];
  return PlainCall::Of("builtins", "format", "t", operands).Text(tracer);
}

const Term* Display(Tracer& tracer, const Instruction& instruction) {
  trace::TermFactory& terms = tracer.terms;
  trace::Models& models = tracer.objects.models;
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case Opcode::kBuildTuple:
      return terms.Tuple(PopItems(tracer, count));
    case Opcode::kBuildList:
      return terms.Compound(Form::kList, PopItems(tracer, count));
    case Opcode::kBuildSet: {
      const Term* items = terms.Tuple(PopItems(tracer, count));
      return PlainCall::Of("builtins", "set", "k", {items})
          .Create(tracer, models.Like(&PySet_Type, models.Item(items)));
    }
    case Opcode::kBuildSlice:
      if (count == 2) tracer.Push(terms.None());
      return terms.Compound(Form::kSlice, tracer.Pop(3));
    case Opcode::kBuildString:
      return PlainCall::Of(&PyUnicode_Type, "join", "a",
                           {terms.Constant(Name<"">()), terms.Tuple(PopItems(tracer, count))})
          .Text(tracer);
    case Opcode::kBuildDict:
      return BuildDict(tracer, PopItems(tracer, 2 * count));
    case Opcode::kBuildDictWithKeys: {
      const Term* keys = tracer.Pop();
      const Terms values = PopItems(tracer, count);
      Terms entries;
      for (int i = 0; i < count; ++i)
        entries.insert(
            entries.end(),
            {terms.Constant(PyTuple_GET_ITEM(trace::Models::ExampleOf(keys), i)), values[i]});
      return BuildDict(tracer, entries);
    }
    case Opcode::kListToTuple: {
      const Term* list = tracer.Pop();
      if (const std::optional<Terms> items = tracer.objects.Items(list)) return terms.Tuple(*items);
      return PlainCall::Of("builtins", "tuple", "i", {list})
          .Create(tracer, models.Like(&PyTuple_Type, models.Item(list)));
    }
    default:
      return Format(tracer, instruction);
  }
}

void AddToContainer(Tracer& tracer, const Instruction& instruction) {
  const bool is_stored =
      instruction.opcode == Opcode::kAppendToList || instruction.opcode == Opcode::kAddToDict;
  const Term* operand = is_stored ? PopItems(tracer, 1)[0] : tracer.Pop();
  const Term* key = instruction.opcode == Opcode::kAddToDict ? tracer.Pop() : nullptr;
  const Term* container = tracer.Peek(instruction.argument);
  switch (instruction.opcode) {
    case Opcode::kAppendToList:
      return Append(tracer, container, operand);
    case Opcode::kAddToDict:
      return SetEntry(tracer, container, key, operand);
    case Opcode::kExtendList:
      // It may be part of a call's arguments, which have to be known.
      if (operand->form == Form::kInput && !tracer.lessons.generalizes &&
          IsSequence(tracer, operand)) {
        if (const std::optional<Terms> items = tracer.objects.Items(operand))
          operand = tracer.terms.Tuple(*items);
      }
      return Extend(tracer, container, operand);
    case Opcode::kUpdateDict:
    case Opcode::kMergeDict:
      return UpdateDict(tracer, container, operand, instruction.opcode == Opcode::kUpdateDict);
    default:
      CallPlainMethod(tracer, instruction.opcode == Opcode::kAddToSet ? "add" : "update",
                      {"set", {container, operand}});
  }
}

}  // namespace

bool Build(Tracer& tracer, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const bool spreads = opcode == Opcode::kUnpackStar || opcode == Opcode::kExtendList ||
                       (opcode == Opcode::kUnpack && !tracer.Settle(tracer.Peek(1))->is_array());
  if (opcode == Opcode::kExtendList) tracer.Peek(1) = RowsIfFew(tracer, tracer.Peek(1));
  if (spreads && ListFirst(tracer)) return false;
  if (opcode == Opcode::kUnpack) {
    Unpack(tracer, tracer.Pop(), instruction.argument, -1);
  } else if (opcode == Opcode::kUnpackStar) {
    Unpack(tracer, tracer.Pop(), instruction.argument & 0xff, instruction.argument >> 8);
  } else if (opcode >= Opcode::kAppendToList && opcode <= Opcode::kMergeDict) {
    AddToContainer(tracer, instruction);
  } else {
    tracer.Push(Display(tracer, instruction));
  }
  return true;
}

}  // namespace stillframe::capture
