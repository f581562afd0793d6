// What is known of a code object, apart from any one capture.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/guards/guard.h"

namespace stillframe {

// Objects that live as long as their library, and so can be held by a guard.
bool IsPermanent(PyObject* object);

// What compiled code may assume of an object that it comes by as it runs. A function, a class or a
// module is a class of its own.
struct ValueClass {
  Guard guard;
  PyRef weak = {};  // To that object, or to a type that can die.

  static ValueClass Of(PyObject* object);
  static ValueClass OfType(PyTypeObject* type);
  bool IsDead() const;
};

// A place where compiled code looks at such an object.
class FeedbackSlot {
 public:
  // The classes to compile for, given the likeliest, which may be null. None if nothing is known,
  // or if there are too many.
  std::vector<ValueClass> Predict(const ValueClass* likeliest);
  void NoteMiss(PyObject* object);
  bool IsMegamorphic() const;

 private:
  void Add(const ValueClass& added);

  std::vector<ValueClass> seen_;
  int misses_ = 0;
};

struct CodeProfile {
  explicit CodeProfile(PyCodeObject* code);

  // Whether its code is no business of a decorated function's in `root`: capture would stop
  // somewhere inside, where users can do nothing about it.
  bool IsForeignTo(const CodeProfile& root) const {
    return is_library || (!package.empty() && package != root.package);
  }

  cpython::Bytecode bytecode;
  bool is_library = false;  // NumPy's or Python's own.
  bool is_prelude = false;
  std::string package;  // The installed one that it is part of.

  std::set<int> failed_speculations;  // Positions.
  std::map<std::pair<int, int>, FeedbackSlot>
      feedback_slots;  // By position, and order within the instruction.
  // Nobody has said that it is hot. So a region that starts in a loop ends with it, and less is
  // inlined.
  bool is_frugal = false;
  bool is_weighed = false;              // A region that is too large to pay will be refused whole.
  bool has_aliased_containers = false;  // So none is read on entry.
  bool meets_non_finite = false;        // In a small array; see `ir::Graph::meets_non_finite`.
  // Compiled code unboxes numbers, and so could not tell a sentinel from an equal number.
  bool compares_numbers_by_identity = false;
  bool was_cut_short = false;  // A region ended in it for its size.
};

}  // namespace stillframe
