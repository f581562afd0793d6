#include "frame_eval/capture/core/operands.h"

#include <ranges>

namespace stillframe::capture::core {

const AbstractValue* Resolve(Context& context, const AbstractValue* value) {
  value = context.objects.Open(value);
  if (value->form != Form::kUnion) return value;
  context.path.RequireDecisions();
  ir::Builder& builder = context.builder;
  size_t index = 0;
  while (index + 1 < value->items.size() &&
         !context.path.Decide(builder.Equal(value->ir_value, builder.Int(index))))
    ++index;
  context.path.Replace(value, value->items[index]);
  return value->items[index];
}

const AbstractValue* ResolveIfMaybeEmpty(Context& context, const AbstractValue* value) {
  const bool may_be_empty = value->form == Form::kUnion && value->items[0]->form == Form::kEmpty;
  return may_be_empty ? Resolve(context, value) : value;
}

const AbstractValue* MaterializeIfIterator(Context& context, const AbstractValue* value) {
  return value->is_iterator() ? context.objects.Materialize(value) : value;
}

const AbstractValue* Pop(Context& context) {
  return MaterializeIfIterator(context, PopIterable(context));
}

AbstractValues Pop(Context& context, int count) {
  AbstractValues popped(count);
  for (const AbstractValue*& value : std::views::reverse(popped)) value = Pop(context);
  return popped;
}

const AbstractValue* PopIterable(Context& context) {
  return Resolve(context, context.path.PopAsItIs());
}

const AbstractValue* PopToStore(Context& context) {
  return MaterializeIfIterator(context, context.path.PopAsItIs());
}

int64_t StaticInt(Context& context, const AbstractValue* value, const std::string& what) {
  if (!value->is_scalar() || IsInexact(value->dtype()))
    BailOutOn({Reason::kConstantOfOtherType, what}, value);
  const ir::Value* constant = context.inputs.Specialize(value->ir_value);
  if (constant == nullptr) BailOut({Reason::kConstantVaries, what});
  if (constant->range.low > INT64_MAX) BailOut({Reason::kConstantTooLarge, what});
  return constant->bits;
}

}  // namespace stillframe::capture::core
