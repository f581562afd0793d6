// How to turn what a region leaves in its output slots back into Python objects and frames.
#pragma once

#include <cstdint>
#include <vector>

#include "frame_eval/guards/holder.h"
#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe {

// The forms that a Python value takes while it is not a real object.
enum class Form : uint8_t {
  kEmpty,     // An unbound variable, or the empty slot below a callable.
  kConstant,  // `object`
  kInput,     // A real object that compiled code does not look into.
  kPythonScalar,
  kNumpyScalar,
  kArray,
  kEither,  // One of the items, which are scalars, `None` or empty. Its own value is that item's
            // index.
  kTuple,
  kList,
  kDict,              // Keys and values in turn.
  kSlice,             // start, stop, step
  kRange,             // start, stop, step
  kRangeIterator,     // next, stop, step, first
  kSequenceIterator,  // index, sequence
  kReversed,          // index, sequence
  kEnumerate,         // count, iterator
  kZip,               // iterators
  kMethod,            // self, and the function if it has Python code; `object` is the name
  kCell,              // contents
  // `object` is the code. The items are a real function with the same globals, then the defaults,
  // keyword defaults, annotations and closure, each of which may be empty.
  kFunction,
};

struct Recipe {
  Form form = Form::kEmpty;
  DType dtype = DType::kInt64;
  int rank = 0;
  int index = 0;  // Of the input, or of the first output slot.
  PyRef object = {};
  std::vector<int> items = {};
};

// Recipes are named by their index, so a value that occurs twice is made once.
struct SnapshotPlan {
  struct Frame {
    int function;
    // An outer frame is at the call of the next, with the callable and the arguments popped.
    int position;
    std::vector<int> slots;
  };

  // An assignment that compiled code has only noted.
  struct Write {
    Holder holder;
    PyRef name;
    int value;
  };

  std::vector<Recipe> recipes;
  std::vector<Write> writes;
  std::vector<Frame> frames;  // From the outermost; none for a return.
  int result = -1;
};

}  // namespace stillframe
