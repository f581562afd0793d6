// What a region takes from the Python heap, and what it assumes about each thing taken. All of it
// is read on entry, and again at a poll, since nothing else can change it in between.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/guard.h"
#include "frame_eval/guards/holder.h"
#include "frame_eval/support/references.h"

namespace stillframe {

// Where a region is entered. Its slots are the locals, then the stack. References are borrowed.
struct FrameView {
  PyObject* function;
  cpython::Locals locals;
  std::span<PyObject* const> stack = {};

  int size() const { return locals.size() + static_cast<int>(stack.size()); }
  PyObject* operator[](int slot) const {
    return slot < locals.size() ? locals[slot] : stack[slot - locals.size()];
  }
};

// A source that asks a question gives `None` for yes, and is missing for no.
struct Source {
  enum class Kind : uint8_t {
    kFunction,
    kSlot,      // `index`
    kConstant,  // `key`
    kReferent,  // Of `key`, a weak reference.

    // The rest are parts of an earlier input, the parent.
    kSame,
    kIsSameAs,  // The input `index`.
    kGlobal,    // `key`, of a function
    kCode,      // Missing while a debugger watches it, unless there is an index.
    kDefaults,
    kKeywordDefaults,
    kClosure,
    kModuleAttribute,  // `key`
    kCellContents,
    kItem,       // `index`, of a tuple or a list
    kDictKey,    // `index`
    kDictValue,  // `index`
    kDictItem,   // `key`. It gives `NotImplemented` if finding it would run the user's code.
    kField,      // `key`, of a structured array
    kWrapped,
    kFixedAttribute,     // `key`, of a built-in type that never changes it
    kIteratorPart,       // `index`; see `cpython::IteratorPart` and `GeneratorPart`
    kArgumentsOfGetter,  // Of an `itemgetter` or an `attrgetter`.
    kIsUnshared,
    kOwnNames,  // Those in an instance's dict, as one string with spaces.

    // `key`, of an instance or a class; see `Attribute`.
    kAttribute,
    kMethod,
    kLacksAttribute,
    kIsStored,

    // Of classes; see attributes.h.
    kClass,
    kInClass,       // `key`, unbound
    kAfterClass,    // `key`, after the input `index`
    kHasTrait,      // `index`, and perhaps `key`
    kIsInstanceOf,  // The input `index`. It gives `None` for yes and `...` for no.
  };

  Kind kind = Kind::kFunction;
  int parent = -1;
  int index = 0;
  PyRef key = {};
  mutable Attribute attribute{key.get()};
};

struct Input {
  Source source;
  Guard guard;
};

// The inputs of one call.
struct LoadedInputs {
  References<96> objects;
  absl::InlinedVector<int64_t, 64> slots;
  int loads = 1;                       // That hold these objects, this one included.
  mutable int64_t cost_of_trials = 0;  // Of `IsLateReleaseNoticeable`, for the ledger to take.

  // Adds an object for which the guard holds, and its slots.
  void Add(PyRef object, const Guard& guard);
};

// A variable that is read on entry, or assigned on exit. Without a name, it is all of the holder's.
struct HeapAccess {
  Holder holder;
  PyObject* name;
  bool assigns;
};

// A reference that exists on entry, and that the region overwrites or pops.
struct Reference {
  int slot = -1;                        // Of the frame.
  int input = -1;                       // Otherwise, the input that is a variable's old value.
  bool has_inlined_generators = false;  // Closing those runs no code.
  bool is_in_loop = false;  // Leaving for its sake could then cost something on every trip.
};

// Whether the program could notice that the references are released late; see lifetimes.h.
// `other_references` counts those that the compiler has to an object.
bool IsLateReleaseNoticeable(std::span<const Reference> references, const FrameView& frame,
                             const LoadedInputs& loaded,
                             absl::FunctionRef<int64_t(PyObject*)> other_references);

// Whether the last of the inputs is a float that is not finite, and an earlier one is another
// object with the same bits.
bool HasTwinSentinel(std::span<PyObject* const> inputs);

struct InputPlan {
  std::vector<Input> inputs;
  size_t slot_count = 0;
  // Arguments that fix the structure of the graph, such as an axis.
  std::vector<std::pair<int, int64_t>> constant_slots;
  // The lengths that short axes had at first. In a hot region, these are constants too.
  std::vector<std::pair<int, int64_t>> short_axes;
  // Floats that the region tells from the other inputs by their bits; see `HasTwinSentinel`.
  std::vector<int> untagged_floats;
  // Whether two holders are the same, where a variable that is assigned could be in both.
  std::vector<std::pair<std::pair<Holder, Holder>, bool>> aliases;
  // What the region itself must leave alone when it works on real objects.
  std::vector<HeapAccess> accesses;
  std::vector<int> hoisted_lists;
  // The region lets go of the first `released_count` of these only when it ends, which must make no
  // difference. It leaves before it releases one of the others, which must be worth it.
  std::vector<Reference> references;
  size_t released_count = 0;

  // Loads up to the first input whose own guard fails, and returns that, or else -1.
  int FailingInput(const FrameView& frame, LoadedInputs& loaded) const;
  // Whether the aliases and the constants hold, once all is loaded.
  bool AdmitsValues(const LoadedInputs& loaded) const;
  // Whether it releases what it may, and no less; see `references`.
  bool AdmitsLifetimes(const FrameView& frame, const LoadedInputs& loaded) const;
  // Returns false if any guard fails. Sets no error.
  bool Load(const FrameView& frame, LoadedInputs& loaded) const;
  // Whether a function that was inlined or a class is gone, so that the guards can never hold
  // again.
  bool IsObsolete() const;
  // Whether loading again would give the same.
  bool IsCurrent(const FrameView& frame, const LoadedInputs& loaded) const;
};

// Null if it is missing.
PyRef Fetch(const Source& source, const FrameView& frame, const LoadedInputs& loaded);

}  // namespace stillframe
