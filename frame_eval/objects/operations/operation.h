// Describes an operation that compiled code asks the host to do on real or unboxed objects. Each
// `kHost` node of a graph refers to one, and `ObjectRuntime` carries it out.
//
// Apart from a generic form, an operation runs none of the user's code, so the values that the
// region has read on entry and the assignments that it has deferred both stay valid. Where that is
// not certain, or where Python would raise, the operation has no effect and the region leaves.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/guard.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/objects/operations/needs.h"
#include "frame_eval/objects/operations/removals.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

struct Distribution;
struct GenericForm;
struct UnboxedCall;

struct Operation {
  // Each has a definition; see definition.h.
  enum class Kind : uint8_t {
    kTake,  // Gives the operand itself, and materialises it if it is virtual.
    kTest,  // Gives whether the operand matches `expected`.
    // Gives whether the operand is an instance with no `__bool__` or `__len__`, and so is true.
    kIsTrueInstance,
    kAreSame,  // Computes `is`. Addresses are not enough, since an object may have escaped.
    kLength,
    kGetElement,  // Indexes a list, a tuple or a packed sequence by an int.
    kSetElement,
    kAppend,
    kGetEntry,  // Indexes a dict.
    kSetEntry,
    kGetVariable,  // Reads the variable named `object` in a holder of the kind `holder`.
    kSetVariable,
    kLacksAttribute,  // Fails if the instance has an attribute of its own named `object`.
    // Empties a list and gives its items in a new one, as `list.sort` does while it calls a key
    // function. The items go back at the next `kReveal`, or when the region leaves.
    kHide,
    kReveal,
    kNext,          // Advances a built-in iterator. It gives the address 0 at the end.
    kCall,          // Calls the built-in `object`, if the operands meet `needs`.
    kGetSubstring,  // Indexes a string by one int, or slices it between two.
    // Joins two strings. Any further operands are the other strings that compiled code still has.
    kAppendString,
    kRequireData,  // Fails unless the operand is fit for a library call; see `IsData`.
    // Calls the function `object`. NumPy's own code runs, so an exception is propagated as it is,
    // and the call is not repeated to raise it.
    kLibraryCall,
    kCheckCall,  // Fails if the call that follows would exceed the recursion limit.
    // Calls the region's function with the number `function`. Each operand is a bare number or an
    // address.
    kCallFunction,
    // Makes the operand the exception that is being handled, and gives the one before, or `None`.
    kBeginHandler,
    kEndHandler,      // Puts that earlier exception back.
    kMatchException,  // Gives whether the exception is of the class, or of one of the classes.
    kGeneric,         // Has our interpreter run one instruction; see generic_form.h.
    // Notes that the frames have given up the operand. It fails if unknown code has seen the object
    // and the program may notice its death; see exposed_objects.h.
    kDrop,
    kForcedDeopt,  // For tests; see `ForceDeopt`. It is the last kind.
  };

  bool is_part_of_call() const { return kind == Kind::kCheckCall || kind == Kind::kCallFunction; }

  const DeoptValue& operand(int index) const {
    return operands.deopt_values[operands.values[index]];
  }
  const DeoptValue& last_operand() const { return operands.deopt_values[operands.values.back()]; }

  Kind kind = Kind::kTake;
  // A copy of the form and index of a leading operand. It saves following the pointers to the
  // operand's `DeoptValue`.
  struct Place {
    Form form = Form::kEmpty;
    int index = 0;
  };
  PyRef object = {};
  Holder::Kind holder = Holder::Kind::kAttributes;
  PyRef keywords = {};  // The names of a call's keyword arguments, as a tuple.
  Needs needs = {};     // What a `kCall` or a `kRequireData` requires of its operands.

  Removal removal = Removal::kNothing;
  std::array<Place, 3> places = {};
  SnapshotPlan operands = {};

  std::shared_ptr<const GenericForm> generic = nullptr;

  // These describe a call of one of the region's functions.
  int function = 0;
  int frames = 0;           // How many frames the caller has, counting inlined ones.
  bool calls_root = false;  // The callee has the code that the region starts in.

  // These describe a library call.
  std::string name = {};  // The function's name, as `explain` shows it.
  // The current instruction of the outermost frame, which warnings are attributed to.
  const cpython::Instruction* place = nullptr;
  // If an inlined frame makes the call, these are a code object with that frame's file and line,
  // and the input that is a function with its globals.
  PyRef caller_code = {};
  int caller_function = -1;
  const Distribution* draw = nullptr;  // For a random draw, how to do it without the call.
  // If the call fails, the region deoptimises to a point before it, and the call is made again.
  bool is_repeated = false;
  // The result is a new object that depends only on the arguments' values, and computing it takes
  // much longer than copying it.
  bool is_expensive = false;
  // The call is likely to be made again with the same values; see repeated_calls.h.
  bool may_recur = false;
  bool changes_error_state = false;  // The function is a method of `np.errstate`.
  bool delivers_summaries = false;   // The function is `summaries.deliver`.
  bool exposes_bits = false;         // See `ir::HostAttributes`.
  std::string portable = {};         // The JSON that stands for the call in a package.

  // The guard on the result; `kAnything` discards the result. If `same_as` or `instance_of` is set,
  // the result must be that input, or have that input as its class.
  Guard expected = {};
  int same_as = -1;
  int instance_of = -1;
  // A NaN counts as a result of an unexpected class, since unboxing it would lose its identity.
  bool refuses_nan = false;
  // The guard is for a float, but an int passes too; see number_word.h.
  bool gives_number_word = false;

  // Where it would fail, it gives the address 0 instead.
  bool may_give_null = false;
  // It stands in for quicker code, whose failures say nothing of its own.
  bool is_fallback = false;

  // What is known of the first operand.
  struct Subject {
    PyTypeObject* type = nullptr;  // Its class, if built in. A named tuple counts as a tuple.
    bool is_likely_unboxed = false;
    // It has no dict, or at least does not keep the attribute `object` there.
    bool has_no_dict = false;
    bool may_have_dict = false;
    bool is_likely_to_have_dict = false;
    char typecode = 0;  // The likely one, if it is an `array.array`.
  };
  Subject subject = {};
  bool has_string_key = false;  // The second operand is known to be a string.
  // The operation may store an iterator or a dict's view, which then has to be a real object.
  bool stores_iterator = false;
  // The library call would convert its first operand to an array, so we may do that for it.
  bool takes_array = false;
  // The call is an `in` that compares the items in turn, so checking them also gives its result.
  bool searches_items = false;
  // A `kAppendString` may change its first operand; see growing_strings.h.
  bool may_grow = false;
  // How many characters it may still copy where CPython might not.
  mutable int64_t allowance = tuning::kFirstAllowanceOfAppend;
  // These are set once the region is complete; see heap_plan.h.
  const UnboxedCall* unboxed_call = nullptr;
  int inline_cache = -1;        // The index of the cache's first word in `HeapPlan::words`.
  bool borrows_result = false;  // See borrowed_results.h.
  bool has_new_number = false;  // A fast path stores one of the heap's spare numbers.

  mutable heap::AllocationSite origin = {};
  mutable Attribute attribute{object.get()};
};

// For tests. With a positive count, regions that are compiled from now on have a `kForcedDeopt` at
// each snapshot. Each one that runs decrements the count, and the one that reaches zero fails.
// Returns what was left of the previous count.
int64_t ForceDeopt(int64_t count);
bool IsForcingDeopts();

}  // namespace stillframe::objects
