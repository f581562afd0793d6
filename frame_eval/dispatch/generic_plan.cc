#include "frame_eval/dispatch/generic_plan.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe {
namespace {

using Value = GenericPlan::Value;
using enum Value::Kind;

Value ValueOf(const SnapshotPlan& plan, int number) {
  const DeoptValue& given = plan.deopt_values[number];
  Value value = {.may_be_input = given.may_be_loaded && !given.is_constant,
                 .index = given.index,
                 .number = number,
                 .object = given.object.get()};
  if (given.form == Form::kEmpty || given.form == Form::kConstant) value.kind = kConstant;
  if (given.form == Form::kInput) value.kind = kInput;
  if (given.form == Form::kObject) value.kind = kObject;
  if (given.form == Form::kUntouched) value.kind = kUntouched;
  if (given.form == Form::kPythonScalar && given.dtype != DType::kBool)
    value.kind = given.dtype == DType::kInt64 ? kInt : kFloat;
  return value;
}

bool ComesFromSlot(const InputPlan& inputs, int input) {
  const Source& source = inputs.inputs[input].source;
  return source.parent >= 0 ? ComesFromSlot(inputs, source.parent)
                            : source.kind == Source::Kind::kSlot;
}

}  // namespace

std::vector<bool> GenericPlan::FindUses(const objects::Operation& operation,
                                        const InputPlan& inputs) {
  const SnapshotPlan& plan = operation.operands;
  std::vector<bool> inputs_in_use(inputs.inputs.size());
  std::vector<bool> is_visited(plan.deopt_values.size());
  // The array in a tagged union is in a local that is never read, and exists only in its own case.
  const auto visit = [&](const auto& self, int number, bool is_in_union) -> void {
    const DeoptValue& value = plan.deopt_values[number];
    if (is_visited[number] || (is_in_union && value.form == Form::kArray)) return;
    is_visited[number] = true;
    if (value.form == Form::kInput) inputs_in_use[value.index] = true;
    if (value.form == Form::kObject || value.form == Form::kArray ||
        (value.form == Form::kInput && !inputs.inputs[value.index].guard.is_scalar() &&
         ComesFromSlot(inputs, value.index)))
      in_use.push_back(ValueOf(plan, number));
    for (const int item : value.items) self(self, item, value.form == Form::kUnion);
  };
  for (const SnapshotPlan::Frame& frame : plan.frames) {
    const size_t popped = &frame == &plan.frames.back() ? operation.generic->use.pops : 0;
    visit(visit, frame.function, false);
    for (const int slot : std::span(frame.slots).first(frame.slots.size() - popped))
      visit(visit, slot, false);
  }
  return inputs_in_use;
}

GenericPlan::GenericPlan(const objects::Operation& operation, const InputPlan& inputs)
    : revalidation(inputs, FindUses(operation, inputs), operation.generic->last_irrelevant_read) {
  const SnapshotPlan& plan = operation.operands;
  const objects::GenericForm& form = *operation.generic;
  absl::flat_hash_map<int, Value> boxed;
  // A number that is in several places is boxed once.
  const auto value_of = [&](int number) {
    Value value = ValueOf(plan, number);
    if (const auto earlier = boxed.find(number); earlier != boxed.end()) return earlier->second;
    if (plan.deopt_values[number].form != Form::kUnion) return value;
    value.kind = kUnion;
    value.first_case = static_cast<int>(cases.size());
    for (const int item : plan.deopt_values[number].items) cases.push_back(ValueOf(plan, item));
    return value;
  };
  for (const SnapshotPlan::Frame& planned : plan.frames) {
    const cpython::Bytecode& bytecode = *form.code[frames.size()];
    const DeoptValue& function = plan.deopt_values[planned.function];
    words_of_frames += frames.empty() ? 0 : cpython::WordsOfFrame(bytecode.code());
    Frame& frame = frames.emplace_back(
        bytecode.code(), &bytecode[planned.position],
        ValueOf(plan, function.form == Form::kFunction ? function.items[0] : planned.function));
    for (const int number : std::span(planned.slots).first(cpython::LocalSlotCount(frame.code))) {
      const Value& value = frame.locals.emplace_back(value_of(number));
      if (value.is_number())
        boxed[number] = {.kind = kLocal,
                         .index = static_cast<int>(frame.locals.size()) - 1,
                         .depth = static_cast<int>(frames.size()) - 1};
    }
  }
  for (int depth = form.use.depth(); depth > 0; --depth)
    operands.push_back(form.use.Reads(depth) ? value_of(plan.frames.back().slots.end()[-depth])
                                             : Value{kConstant});
  for (int input = 0; input < std::ssize(inputs.inputs); ++input) {
    const Guard::Kind kind = inputs.inputs[input].guard.kind;
    if (kind == Guard::Kind::kInt || kind == Guard::Kind::kFloat)
      numbers[kind == Guard::Kind::kFloat ? 1 : 0].emplace_back(input,
                                                                inputs.inputs[input].first_slot);
  }
  const cpython::Instruction* instruction = frames.back().instruction;
  is_call = instruction->opcode == cpython::Opcode::kCall;
  if (is_call)
    std::erase_if(operands,
                  [](const Value& any) { return any.kind == kConstant && any.object == nullptr; });
  may_append_string =
      instruction->opcode == cpython::Opcode::kOperator &&
      static_cast<cpython::Operator>(instruction->argument) == cpython::Operator::kAdd &&
      instruction[1].opcode == cpython::Opcode::kStoreLocal;
}

}  // namespace stillframe
