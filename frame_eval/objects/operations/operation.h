// What compiled code does to real objects, through the C API.
//
// An operation runs none of the user's code, so what the region has read on entry and what it has
// yet to write both stay good. Where that is not certain, or where Python would raise, it does
// nothing and the region leaves.
#pragma once

#include <string>

#include <array>
#include "frame_eval/cpython/instruction.h"
#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/guard.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/objects/operations/removals.h"

namespace stillframe::objects {

struct Distribution;
struct UnboxedCall;

struct Operation {
  enum class Kind : uint8_t {
    kTake,     // The operand itself, made real.
    kTest,     // Whether the operand is as expected.
    kAreSame,  // Two objects, of which one may have escaped since its address was taken.
    kLength,
    kGetElement,  // Of a list or a tuple, by an int.
    kSetElement,
    kAppend,
    kGetEntry,  // Of a dict.
    kSetEntry,
    kGetVariable,  // `object` is the name, in a holder of the kind `holder`.
    kSetVariable,
    kLacksAttribute,  // Fails if the instance has one named `object`.
    // As `list.sort` does while it calls a key, this empties a list, and gives its items in a new
    // one. They go back at the next `kReveal`, or when the region leaves.
    kHide,
    kReveal,
    kNext,         // Of a built-in iterator. The address is 0 at its end.
    kCall,         // Of the built-in `object`, if the operands are as `needs` says.
    kRequireData,  // Fails unless the operands are fit for a library call.
    // Of the function `object`. It is NumPy's own code that runs, so an exception is not raised
    // again.
    kLibraryCall,
    kDescend,  // Fails if a recursive call would pass the recursion limit.
    kRecurse,  // The region runs again, with the operands after the first `passed` as its inputs.
    kForcedDeopt,  // For tests; see `ForceDeopt`.
  };

  Kind kind = Kind::kTake;
  // How the first operands are found, since their recipes lie elsewhere in memory.
  struct Place {
    Form form = Form::kEmpty;
    int index = 0;
  };
  PyRef object = {};
  Holder::Kind holder = Holder::Kind::kAttributes;
  PyRef keywords = {};
  const char* needs = "";  // See plain.h.

  Removal removal = Removal::kNothing;
  std::array<Place, 3> places = {};
  SnapshotPlan operands = {};
  struct Argument {
    int slot;
    bool by_address;
  };
  std::vector<Argument> passed = {};
  int frames = 0;  // How many inlined frames make a recursive call.

  // Of a library call.
  std::string name = {};                        // The function's name, as `explain` shows it.
  const cpython::Instruction* place = nullptr;  // In the outermost frame, for warnings.
  // If another frame makes the call: code that has that frame's file and line, and a function with
  // its globals.
  PyRef caller_code = {};
  int caller_function = -1;
  const Distribution* draw = nullptr;  // A way to do it with no call.
  bool is_repeated = false;            // If it fails, the region goes back to before it.
  // Its result is new, depends on the values of its arguments alone, and takes long beside a copy.
  bool is_expensive = false;
  bool may_recur = false;  // With the same values; see repeated_calls.h.
  bool delivers_summaries = false;
  bool exposes_bits = false;  // See `ir::HostAttributes`.
  std::string portable = {};  // Its node in a package, as JSON.

  // The result, which `kAnything` drops. It may also have to be, or be of the class of, an input.
  Guard expected = {};
  int same_as = -1;
  int instance_of = -1;

  // What is known of the first operand.
  struct Subject {
    PyTypeObject* type = nullptr;  // If it is built in. A named tuple counts as a tuple.
    bool is_likely_unboxed = false;
    bool has_no_dict = false;  // Or at least does not keep the attribute `object` there.
  };
  Subject subject = {};
  bool stores_iterator = false;  // Or a view, which must be real then.
  bool takes_array = false;      // A library call that would make one of its first operand.
  // These are planned once the region is complete; see heap_plan.h.
  const UnboxedCall* unboxed_call = nullptr;
  int inline_cache = -1;

  // Roughly, in nanoseconds: what the code since the last operation saves, and what this costs on
  // real objects.
  int64_t saving = 0;
  int64_t cost = 0;
  mutable heap::Origin origin = {};
  mutable Attribute attribute{object.get()};
};

// For tests. With a count, regions that are compiled from now on have a `kForcedDeopt` at each
// snapshot, and the one that uses the count up fails. Returns what was left of the count before.
int64_t ForceDeopt(int64_t count);
bool IsForcingDeopts();

}  // namespace stillframe::objects
