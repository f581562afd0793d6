// Holds what is known of a code object across captures, including its type feedback.
//
// Compiled code speculates, and its exits record here which speculations have failed and which
// classes have turned up. The next capture reads that, and so does not repeat the wrong guess.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/guards/guard.h"
#include "frame_eval/guards/holder.h"

namespace stillframe {

// Whether the object lives as long as its library, so that a guard may hold a strong reference.
bool IsPermanent(PyObject* object);

// What compiled code may assume of an object that it obtains at run time. A function, a class or a
// module is recognised by identity, and so is a `ValueClass` of its own.
struct ValueClass {
  Guard guard;
  // A weak reference to that function, class or module, or to a type that can be collected.
  PyRef weak = {};
  // A float may be a NaN, so compiled code has to keep the object too.
  bool may_be_nan = false;

  static ValueClass Of(PyObject* object);
  static ValueClass OfType(PyTypeObject* type);
  bool IsDead() const;
};

// The classes that have been seen at one place where compiled code checks such an object.
class FeedbackSlot {
 public:
  // Returns the classes to compile for, given capture's own guess and another slot that has seen
  // the same objects, either of which may be null. The list is empty if nothing is known or the
  // slot is megamorphic.
  std::vector<ValueClass> Predict(const ValueClass* likeliest, const FeedbackSlot* other);
  // Returns whether its class is new here.
  bool Note(PyObject* object);
  // Returns whether that has changed anything.
  bool Add(const ValueClass& added);
  void CountMiss() { ++misses_; }
  int misses() const { return misses_; }
  bool IsMegamorphic() const;

  // These serve to carry the feedback over to a later run of the program.
  const std::vector<ValueClass>& seen() const { return seen_; }
  void Recall(const ValueClass& seen, int misses);

 private:
  std::vector<ValueClass> seen_;
  int misses_ = 0;
};

// What our interpreter has found out about an instruction in hot code. It decides where compiled
// code has a generic form and not an exit; see capture/bytecode/generic_forms.cc.
enum Behaviour : uint8_t {
  kRuns = 1,
  kFails = 2,  // Its compiled form fails a check, or would.
  kRaises = 4,
  kAnyBehaviour = kRuns | kFails | kRaises,
};

struct CodeProfile {
  explicit CodeProfile(PyCodeObject* code);

  // Whether this code belongs to a library or to another package than `root`. Users can do nothing
  // about a graph break inside such code.
  bool IsForeignTo(const CodeProfile& root) const {
    return is_library || (!package.empty() && package != root.package);
  }

  // Returns null if there is no such feedback slot.
  const FeedbackSlot* FindSlot(int position, int number) const;
  FeedbackSlot& returns() { return feedback_slots[{0, kSlotOfReturns}]; }

  cpython::Bytecode bytecode;
  bool is_library = false;  // It is part of NumPy or of Python's standard library.
  bool is_prelude = false;  // It is part of _jit/prelude.py.
  std::string package;      // The installed Python package that it is part of, if any.

  // The positions at which a speculation has failed.
  std::set<int> failed_speculations;
  // The key is a position and the number of the slot within that instruction. Negative numbers are
  // for what our interpreter has seen: the operands and the results, by their depth on the stack.
  // One more slot, at position 0, has the classes that the function returns.
  static constexpr int kSlotOfReturns = -1;
  static constexpr int SlotOfOperand(int depth) { return -2 * depth; }
  static constexpr int SlotOfResult(int depth) { return (-2 * depth) - 1; }
  std::map<std::pair<int, int>, FeedbackSlot> feedback_slots;
  std::vector<uint8_t> behaviours = std::vector<uint8_t>(bytecode.size());  // By position.
  // The variables that unknown code has changed while a region had them as inputs. Each name is
  // interned and is only compared. A cell has none.
  std::set<std::pair<Holder::Kind, const PyObject*>> changed_names;
  // A sample has found the function on a stack twice.
  bool is_recursive = false;
  // A run has reached a hoisted container through another reference, so none is hoisted any more.
  bool has_aliased_containers = false;
  // A small array has held an infinity or a NaN; see `ir::Graph::meets_non_finite`.
  bool meets_non_finite = false;
  // The code applies `is` to numbers. Compiled code unboxes them, and so could not tell a sentinel
  // from an equal number.
  bool compares_numbers_by_identity = false;
  // A region has ended in this code because it grew too large.
  bool hit_size_limit = false;
};

}  // namespace stillframe
