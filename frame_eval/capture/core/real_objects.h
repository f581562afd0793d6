// Captures work on real objects, which compiled code knows only by their addresses.
//
// Each piece of such work is an `Operation` that the host carries out for a `kHost` node. This
// class emits those nodes, materialises the virtual objects that escape into them, and checks their
// results against the classes that type feedback predicts.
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

  // Emits an operation that has no effect. `likely` is a prediction of its result, or null.
  const AbstractValue* Load(Operation operation, const AbstractValues& operands,
                            const AbstractValue* likely);
  // The same for an operation that always makes a new object of the type of `prediction`.
  const AbstractValue* Create(Operation operation, const AbstractValues& operands,
                              const AbstractValue* prediction);
  // The same for an operation that gives an unboxed number, or nothing if `dtype` is empty.
  ir::Value* Ask(Operation operation, const AbstractValues& operands, std::optional<DType> dtype);
  // Emits an operation that changes its first operand. Nothing in the instruction may fail after
  // that, so the result's class is not checked yet. If `likely` is `None`, so is the result.
  const AbstractValue* Change(Operation operation, const AbstractValues& operands,
                              const AbstractValue* likely);
  // Emits a call of one of the region's functions. Its operands must have been popped, and each
  // argument must be a number or a `kObject`.
  const AbstractValue* CallFunction(Operation operation, const AbstractValues& arguments,
                                    const ValueClass& expected, const AbstractValue* likely);

  // Emits a library call that is the whole of the instruction, whose operands have been popped. A
  // call that `writes` cannot be repeated after an exit. If the caller has set
  // `operation.is_repeated`, the call is dropped when its result is unused.
  const AbstractValue* CallLibrary(Operation operation, AbstractValues operands,
                                   const AbstractValue* likely, bool writes);

  // Emits an operation on the operands as they are, and checks that its result is of the expected
  // class. `exit` is taken on failure, and by default goes back to the deoptimisation point.
  const AbstractValue* Receive(Operation operation, const AbstractValues& operands,
                               const ValueClass& expected, const AbstractValue* likely,
                               ir::Exit* exit = nullptr);

  // Checks the class of an object whose class is not known yet, and forks the path if several are
  // predicted, other than for int and float, which give a tagged union. If the feedback slot is
  // megamorphic, the value is returned as it is.
  const AbstractValue* Open(const AbstractValue* value);
  // Whether the object is unchecked, and has only been seen to be `None` or an instance that is
  // always true.
  bool IsLikelyOptionalInstance(const AbstractValue* value);
  // Builds the real object for a value, and returns it as a `kObject`. Unless the value is an input
  // or a constant, the result takes its place throughout the state.
  const AbstractValue* Materialize(const AbstractValue* value);
  // Returns any value as an object of which only the address is known. A number is boxed for that,
  // and stays as it is in the state.
  const AbstractValue* Unchecked(const AbstractValue* value);

  // Materialises what unknown code could tell from a copy of the value, either by keeping the value
  // or by only looking at it.
  void Expose(const AbstractValue* value, bool may_be_kept) {
    Prepare(value, may_be_kept ? Use::kKeeps : Use::kCompares, false, {});
  }

  // Like `InputReader::Items`, but it also loads the items of a real tuple whose length is known.
  std::optional<AbstractValues> Items(const AbstractValue* sequence);
  const AbstractValue* Element(const AbstractValue* sequence, ir::Value* index,
                               const AbstractValue* likely);

  // Returns the class of a value whose type is known, as an input of the region.
  const AbstractValue* ClassOf(const AbstractValue* value);
  // Emits `object is fixed`, where `fixed` is a constant or an input.
  ir::Value* IsSame(const AbstractValue* object, const AbstractValue* fixed);

  TypePredictor predictor;

  // Returns the float itself if it can be assumed not to be a NaN, and otherwise its one box.
  const AbstractValue* PrepareFloat(const AbstractValue* number);

 private:
  // Whether an operation only looks at an operand, may keep its items, or may keep the operand.
  enum class Use : uint8_t { kCompares, kKeepsItems, kKeeps };

  // Materialises the parts of the operands whose identity the program could observe afterwards.
  AbstractValues Prepare(const Operation& operation, const AbstractValues& operands, bool changes);
  // `is_held` says that the program can reach the value through a container that stays virtual.
  const AbstractValue* Prepare(const AbstractValue* value, Use use, bool is_held,
                               const AbstractValues& operands);
  // Builds the object for a view and attaches it. Otherwise each escape would make a new object.
  const AbstractValue* Box(const AbstractValue* view);
  ir::Node* Emit(Operation operation, const AbstractValues& operands, ir::Exit* exit = nullptr);
  const AbstractValue* Expect(Operation& operation, const ValueClass& expected);
  // Returns a value for an object that is known to be of the class. `input` is from `Expect`.
  const AbstractValue* Checked(const ValueClass& known, const AbstractValue* input,
                               absl::FunctionRef<ir::Value*(ir::Type)> new_value,
                               const AbstractValue* likely);
  // Whether constants and inputs may be used by their addresses.
  bool HasAddresses() const;
  // Whether the classes are int and float, and one operation should give either without a fork.
  bool SuitsNumberWord(const std::vector<ValueClass>& classes, int feedback_slot);
  const AbstractValue* ReceiveNumberWord(Operation operation, const AbstractValues& operands,
                                         int feedback_slot);
  // Forks the path on which of the classes the object has. If it has none, the region exits.
  const AbstractValue* Choose(const AbstractValue* object, const std::vector<ValueClass>& classes,
                              int feedback_slot);
  std::vector<ValueClass> Predict(int feedback_slot, const AbstractValue* likely,
                                  const FeedbackSlot* other = nullptr);
  // What our interpreter has seen of the operation's results, or null.
  const FeedbackSlot* ObservedResults(const Operation& operation,
                                      const AbstractValues& operands) const;
  // The same for a value that is an operand of the present instruction.
  const FeedbackSlot* ObservedOperands(const AbstractValue* value) const;
  // Each place in an instruction that looks at an object's class has a feedback slot of its own.
  int NewFeedbackSlot();
  FeedbackSlot& FeedbackSlotAt(int number);

  Context& context_;
  int feedback_slot_count_ = 0;
};

}  // namespace stillframe::capture::core
