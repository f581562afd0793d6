// Captures work on objects that have to be real: operations that the host carries out, the checks
// of what they give, and the making real of what has been virtual.
#pragma once

#include "frame_eval/capture/core/type_predictor.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::capture::core {

class Context;
using objects::Operation;

class RealObjects {
 public:
  RealObjects(Context& context, AbstractValueFactory& values)
      : predictor(values), context_(context) {}

  void BeginInstruction() { feedback_slot_count_ = 0; }

  // For an operation with no effect. `likely` is a model of its result, or null.
  const AbstractValue* Load(Operation operation, const AbstractValues& operands,
                            const AbstractValue* likely);
  // Likewise, for one that always makes a new object of `prediction`'s type.
  const AbstractValue* Create(Operation operation, const AbstractValues& operands,
                              const AbstractValue* prediction);
  // Likewise, for one that gives a bare number, or none.
  ir::Value* Ask(Operation operation, const AbstractValues& operands, std::optional<DType> dtype);
  // For one that changes its first operand. Nothing in the instruction may fail afterwards, so the
  // result is not looked at yet. It is `None` if `likely` is.
  const AbstractValue* Change(Operation operation, const AbstractValues& operands,
                              const AbstractValue* likely);
  // For a call of the region by itself, which the state is in the middle of.
  const AbstractValue* Recurse(Operation operation, const AbstractValues& operands,
                               const AbstractValue* likely);

  // For a call that is the whole of the instruction, whose operands have been popped. One that
  // `writes` cannot be repeated. One that `is_repeated` already is dropped if it is not used.
  const AbstractValue* CallLibrary(Operation operation, AbstractValues operands,
                                   const AbstractValue* likely, bool writes);

  // For one whose result must be of the class.
  const AbstractValue* Receive(Operation operation, const AbstractValues& operands,
                               const ValueClass& expected, const AbstractValue* likely,
                               ir::Exit* exit = nullptr);

  // Finds out the class of an object that has not been looked at, unless it can have too many.
  const AbstractValue* Open(const AbstractValue* value);
  // A term for the same value as a `kObject`, which takes its place in the state if it has
  // identity.
  const AbstractValue* Materialize(const AbstractValue* value);

  // `InputReader::Items`, and those of a real tuple whose length is known.
  std::optional<AbstractValues> Items(const AbstractValue* sequence);
  const AbstractValue* Element(const AbstractValue* sequence, ir::Value* index,
                               const AbstractValue* likely);

  // The class of an object whose type is known, as an input.
  const AbstractValue* ClassOf(const AbstractValue* value);
  ir::Value* IsSame(const AbstractValue* object, const AbstractValue* fixed);

  TypePredictor predictor;

 private:
  // What an operation may do with an operand.
  enum class Use : uint8_t { kCompares, kKeepsItems, kKeeps };

  AbstractValues Prepare(const Operation& operation, const AbstractValues& operands, bool changes);
  // `is_held` says that the program can reach the term through a container that stays virtual.
  const AbstractValue* Prepare(const AbstractValue* value, Use use, bool is_held,
                               const AbstractValues& operands);
  const AbstractValue* PrepareFloat(const AbstractValue* number);
  // A view would be made anew each time that it escapes, so it keeps the object of the first.
  const AbstractValue* Box(const AbstractValue* view);
  ir::Node* Emit(Operation operation, const AbstractValues& operands, ir::Exit* exit = nullptr);
  const AbstractValue* Expect(Operation& operation, const ValueClass& expected);
  const AbstractValue* Choose(const AbstractValue* object, const std::vector<ValueClass>& classes,
                              int feedback_slot);
  std::vector<ValueClass> Predict(int feedback_slot, const AbstractValue* likely);
  // Each place in an instruction that looks at an object's class has a feedback slot of its own.
  int NewFeedbackSlot();
  FeedbackSlot& FeedbackSlotAt(int number);

  Context& context_;
  int feedback_slot_count_ = 0;
};

}  // namespace stillframe::capture::core
