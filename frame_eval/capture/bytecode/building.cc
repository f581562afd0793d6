// Captures the instructions that build containers and formatted strings, add to the container of a
// comprehension, and unpack sequences. A new tuple, list or dict stays virtual where it can.
#include <ranges>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;

// Pops the items of a new container, and resolves tagged unions. A container that the region
// returns at once is never looked into, so its items may stay tagged, which saves forking the path.
AbstractValues PopItems(Context& context, int count) {
  const core::Frame& frame = context.path.frame();
  const bool is_result = context.path.state().frame_state.frames.size() == 1 &&
                         frame.bytecode()[frame.position + 1].opcode == Opcode::kReturn;
  AbstractValues items(count);
  for (const AbstractValue*& item : std::views::reverse(items)) {
    item = core::PopToStore(context);
    if (!is_result && item->form == Form::kUnion) item = core::Resolve(context, item);
  }
  return items;
}

const AbstractValue* ItemToUnpack(Context& context, const AbstractValue* sequence,
                                  ir::Value* index) {
  return sequence->is_array() ? numpy::Row(context, sequence, index)
                              : GetFromSequence(context, sequence, context.values.Python(index));
}

// `before` and `after` count the targets on each side of the star. With no star, `after` is -1.
void Unpack(Context& context, const AbstractValue* sequence, int before, int after) {
  ir::Builder& builder = context.builder;
  if (!IsSequence(context, sequence) && (!sequence->is_array() || after >= 0))
    core::BailOutOn(Reason::kUnpacking, sequence);
  const bool is_fixed =
      sequence->form == Form::kInput && after < 0 && context.inputs.FixLength(sequence);
  ir::Value* length = is_fixed ? builder.Int(Py_SIZE(sequence->object)) : Length(context, sequence);
  context.deopt.Check(after < 0 ? builder.Equal(length, builder.Int(before))
                                : builder.LessEqual(builder.Int(before + after), length),
                      Reason::kWrongNumberOfValuesToUnpack);
  for (int i = 1; i <= after; ++i)
    context.path.Push(ItemToUnpack(context, sequence, builder.Int(-i)));
  if (after >= 0) {
    core::AbstractValueFactory& values = context.values;
    const AbstractValue* rest = GetFromSequence(
        context, sequence,
        values.Compound(
            Form::kSlice,
            {values.Int(before), after > 0 ? values.Int(-after) : values.None(), values.None()}));
    context.path.Push(
        rest->form == Form::kObject
            ? PlainCall::Of("builtins", "list", Need::kContainer, {rest})
                  .Create(context, context.objects.predictor.Like(
                                       &PyList_Type, context.objects.predictor.Item(rest)))
            : values.Compound(Form::kList, rest->items));
  }
  for (int i = before - 1; i >= 0; --i)
    context.path.Push(ItemToUnpack(context, sequence, builder.Int(i)));
}

const AbstractValue* Format(Context& context, const Instruction& instruction) {
  if (instruction.opcode == Opcode::kConvert) {
    constexpr std::array kNames = {"str", "repr", "ascii"};
    return PlainCall::Of("builtins", kNames[instruction.argument - 1], Need::kBuiltIn,
                         {core::Pop(context)})
        .Text(context);
  }
  const AbstractValues operands = core::Pop(context, instruction.flag ? 2 : 1);
  if (!instruction.flag && TypeOf(operands[0]) == &PyUnicode_Type) return operands[0];
  return PlainCall::Of("builtins", "format", Need::kBuiltIn, operands).Text(context);
}

const AbstractValue* Display(Context& context, const Instruction& instruction) {
  core::AbstractValueFactory& operands = context.values;
  core::TypePredictor& predictor = context.objects.predictor;
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case Opcode::kBuildTuple:
      return operands.Tuple(PopItems(context, count));
    case Opcode::kBuildList:
      return operands.Compound(Form::kList, PopItems(context, count));
    case Opcode::kBuildSet: {
      const AbstractValue* items = operands.Tuple(PopItems(context, count));
      return PlainCall::Of("builtins", "set", Need::kKey, {items})
          .Create(context, predictor.Like(&PySet_Type, predictor.Item(items)));
    }
    case Opcode::kBuildSlice:
      if (count == 2) context.path.Push(operands.None());
      return operands.Compound(Form::kSlice, core::Pop(context, 3));
    case Opcode::kBuildString:
      return PlainCall::Of(
                 &PyUnicode_Type, "join", Need::kAnything,
                 {operands.Constant(Name<"">()), operands.Tuple(PopItems(context, count))})
          .Text(context);
    case Opcode::kBuildDict:
      return BuildDict(context, PopItems(context, 2 * count));
    case Opcode::kBuildDictWithKeys: {
      const AbstractValue* keys = core::Pop(context);
      const AbstractValues values = PopItems(context, count);
      AbstractValues entries;
      for (int i = 0; i < count; ++i)
        entries.insert(
            entries.end(),
            {operands.Constant(PyTuple_GET_ITEM(core::TypePredictor::ExampleOf(keys), i)),
             values[i]});
      return BuildDict(context, entries);
    }
    case Opcode::kListToTuple: {
      const AbstractValue* list = core::Pop(context);
      if (const std::optional<AbstractValues> items = context.objects.Items(list))
        return operands.Tuple(*items);
      return PlainCall::Of("builtins", "tuple", Need::kContainer, {list})
          .Create(context, predictor.Like(&PyTuple_Type, predictor.Item(list)));
    }
    default:
      return Format(context, instruction);
  }
}

void AddToContainer(Context& context, const Instruction& instruction) {
  const bool is_stored =
      instruction.opcode == Opcode::kAppendToList || instruction.opcode == Opcode::kAddToDict;
  const AbstractValue* operand = is_stored ? PopItems(context, 1)[0] : core::Pop(context);
  const AbstractValue* key =
      instruction.opcode == Opcode::kAddToDict ? core::Pop(context) : nullptr;
  const AbstractValue* container = context.path.Peek(instruction.argument);
  switch (instruction.opcode) {
    case Opcode::kAppendToList:
      return Append(context, container, operand);
    case Opcode::kAddToDict:
      return SetEntry(context, container, key, operand);
    case Opcode::kExtendList:
      // The list may hold the arguments of `f(a, *rest)`, which must be known at capture.
      if (operand->form == Form::kInput && !context.request.generalizes &&
          IsSequence(context, operand)) {
        if (const std::optional<AbstractValues> items = context.objects.Items(operand))
          operand = context.values.Tuple(*items);
      }
      return Extend(context, container, operand);
    case Opcode::kUpdateDict:
    case Opcode::kMergeDict:
      return UpdateDict(context, container, operand, instruction.opcode == Opcode::kUpdateDict);
    default:
      CallPlainMethod(context, instruction.opcode == Opcode::kAddToSet ? "add" : "update",
                      {"set", {container, operand}});
  }
}

}  // namespace

bool Build(Context& context, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const bool spreads =
      opcode == Opcode::kUnpackStar || opcode == Opcode::kExtendList ||
      (opcode == Opcode::kUnpack && !core::Resolve(context, context.path.Peek(1))->is_array());
  if (opcode == Opcode::kExtendList)
    context.path.Peek(1) = RowsIfFew(context, context.path.Peek(1));
  if (spreads && ConvertTopToList(context)) return false;
  if (opcode == Opcode::kUnpack) {
    Unpack(context, core::Pop(context), instruction.argument, -1);
  } else if (opcode == Opcode::kUnpackStar) {
    Unpack(context, core::Pop(context), instruction.argument & 0xff, instruction.argument >> 8);
  } else if (cpython::AddsToContainer(opcode)) {
    AddToContainer(context, instruction);
  } else {
    context.path.Push(Display(context, instruction));
  }
  return true;
}

}  // namespace stillframe::capture
