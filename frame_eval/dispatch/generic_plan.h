// Lays out what a generic form has to do each time, in the form that is quickest to follow.
//
// It says the same as the operation's `SnapshotPlan`, and can be made only once the region's inputs
// are all known. generic_run.h follows it.
#pragma once

#include <vector>

#include "frame_eval/guards/revalidation.h"
#include "frame_eval/objects/operations/generic_form.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe {

struct GenericPlan {
  struct Value {
    enum class Kind : uint8_t {
      kConstant,  // The object in `object`, which is null for an empty slot.
      kInput,     // The input `index`.
      kObject,    // These three are in the operation's slot `index`.
      kInt,
      kFloat,
      kLocal,      // The same object as the local `index` of the frame at `depth`.
      kUntouched,  // What the frame has already.
      kUnion,      // The slot `index` chooses among the `cases` from `first_case` on.
      kOther,      // It needs a `Materializer`.
    };

    bool is_number() const { return kind == Kind::kInt || kind == Kind::kFloat; }

    Kind kind = Kind::kOther;
    bool may_be_input = false;  // A number that may have been loaded from one.
    int index = 0;
    int number = 0;  // Its index among the deopt values.
    int first_case = 0;
    int depth = 0;
    PyObject* object = nullptr;
  };
  struct Frame {
    PyCodeObject* code;
    const cpython::Instruction* instruction;
    Value function;  // It may be any function that has the right globals.
    std::vector<Value> locals;
  };

  GenericPlan(const objects::Operation& operation, const InputPlan& inputs);

  std::vector<Frame> frames;
  std::vector<Value> cases;
  size_t words_of_frames = 0;  // For all but the outermost.
  // The top of the stack, as deep as the instruction reaches. What it does not read is left empty.
  std::vector<Value> operands;
  // The objects and arrays that the frames still have after the instruction, apart from those that
  // a variable outside the frames is known to hold.
  std::vector<Value> in_use;
  // The inputs that are ints and those that are floats, each with its slot.
  std::array<std::vector<std::pair<int, int>>, 2> numbers;
  // It is a call, and `operands` begins with the callable and has no empty slot.
  bool is_call = false;
  bool may_append_string = false;  // The instruction is like `text += more` on a local.
  Revalidation revalidation;

 private:
  // Fills in `in_use`, and returns which inputs are in use.
  std::vector<bool> FindUses(const objects::Operation& operation, const InputPlan& inputs);
};

}  // namespace stillframe
