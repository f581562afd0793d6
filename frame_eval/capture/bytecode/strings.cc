// Captures the work on strings that has operations of its own: indexing, slicing, and appending to
// a local variable. For the last, see objects/operations/growing_strings.h.
#include "absl/container/flat_hash_set.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

// Returns the local that takes the result, if the statement also reads it. Otherwise it returns -1.
int UpdatedLocal(const core::Frame& frame) {
  const cpython::Bytecode& bytecode = frame.bytecode();
  const cpython::Instruction& store = bytecode[frame.position + 1];
  if (store.opcode != cpython::Opcode::kStoreLocal) return -1;
  for (int position = frame.position; position >= 0 && bytecode[position].line >= store.line;
       --position) {
    if (bytecode[position].opcode == cpython::Opcode::kLoadLocal &&
        bytecode[position].argument == store.argument)
      return store.argument;
  }
  return -1;
}

// Appends each address in the state that may be that of a string, apart from the one in `skipped`.
void AddPossibleStrings(core::FrameState& frame_state, const AbstractValue* const* skipped,
                        AbstractValues& strings) {
  AbstractValues pending;
  for (const AbstractValue** root : frame_state.Roots()) {
    if (root != skipped) pending.push_back(*root);
  }
  absl::flat_hash_set<const AbstractValue*> visited;
  while (!pending.empty()) {
    const AbstractValue* value = pending.back();
    pending.pop_back();
    if (!visited.insert(value).second) continue;
    if (value->form == Form::kObject && (value->type == nullptr || value->type == &PyUnicode_Type))
      strings.push_back(value);
    pending.insert(pending.end(), value->items.begin(), value->items.end());
  }
}

}  // namespace

const AbstractValue* GetSubstring(Context& context, const AbstractValue* text,
                                  const AbstractValue* key) {
  AbstractValues operands = {text, key};
  if (key->form == Form::kSlice && IsAbsent(key->items[2])) {
    operands = {text, IsAbsent(key->items[0]) ? context.values.Int(0) : key->items[0],
                IsAbsent(key->items[1]) ? context.values.Int(INT64_MAX) : key->items[1]};
  }
  if (context.policy.needs_virtual_objects) return nullptr;
  for (const AbstractValue*& bound : std::span(operands).subspan(1)) {
    if (!bound->is_scalar() || bound->dtype() != DType::kInt64) return nullptr;
    bound = context.values.Python(bound->ir_value);
  }
  return context.objects.Create({Operation::Kind::kGetSubstring}, operands,
                                context.objects.predictor.Like(&PyUnicode_Type));
}

const AbstractValue* AppendToString(Context& context, AbstractValues operands) {
  if (TypeOf(operands[0]) != &PyUnicode_Type || TypeOf(operands[1]) != &PyUnicode_Type)
    return nullptr;
  const int local = UpdatedLocal(context.path.frame());
  if (local < 0 || context.policy.needs_virtual_objects) return nullptr;
  const AbstractValue* prediction = context.objects.predictor.Like(&PyUnicode_Type);
  Operation operation = {Operation::Kind::kAppendString};
  // An exit from a transaction goes back to its start, and needs the string as it was then.
  if (context.path.state().transaction != nullptr || operands[0]->form != Form::kObject)
    return context.objects.Create(std::move(operation), operands, prediction);

  operation.may_grow = true;
  const bool is_bound_to_it = context.path.frame().slots[local] == operands[0];
  AddPossibleStrings(context.path.state().frame_state,
                     is_bound_to_it ? &context.path.frame().slots[local] : nullptr, operands);
  AbstractValue grown = *context.objects.Change(std::move(operation), operands, prediction);
  grown.type = &PyUnicode_Type;
  const AbstractValue* result = context.values.Make(std::move(grown));
  // The old address must be in no later snapshot.
  if (is_bound_to_it) context.path.frame().slots[local] = result;
  return result;
}

}  // namespace stillframe::capture
