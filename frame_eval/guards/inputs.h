// Describes what a region reads from the Python heap, and what it assumes about each object.
//
// An input is a source, which says where to find an object, and a guard. One pass over the inputs
// decides whether a variant fits a call, and fills in its arguments. The inputs are read on entry.
// After other code has run, they are checked again; see revalidation.h.
#pragma once

#include <climits>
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

// The frame at which a region is entered. Its slots are the locals, followed by the stack. All the
// references are borrowed.
struct FrameView {
  PyObject* function;
  cpython::Locals locals;
  std::span<PyObject* const> stack = {};

  int size() const { return locals.size() + static_cast<int>(stack.size()); }
  PyObject* operator[](int slot) const {
    return slot < locals.size() ? locals[slot] : stack[slot - locals.size()];
  }
};

// Says where an input comes from. A source that asks a question gives `None` for yes and is missing
// for no, so that an ordinary guard can check the answer.
struct Source {
  enum class Kind : uint8_t {
    kFunction,  // The frame's function.
    kSlot,      // The slot `index` of the frame.
    kConstant,  // The object `key`.
    kReferent,  // The target of the weak reference `key`.

    // The rest are derived from an earlier input, the parent.
    kItself,    // The parent again, for a guard that gives its address.
    kIsSameAs,  // Asks whether the parent is the same object as the input `index`.
    kGlobal,    // The global `key` of a function.
    kCode,      // A function's code. If `index` is 0, it is missing while a debugger watches it.
    kDefaults,
    kKeywordDefaults,
    kClosure,          // The cell `index` of a function's closure.
    kModuleAttribute,  // The attribute `key` of a module.
    kCellContents,
    kItem,       // The item `index` of a tuple or a list.
    kDictKey,    // The key of a dict's entry `index`.
    kDictValue,  // The value of a dict's entry `index`.
    kDictItem,   // A dict's value for `key`, or `NotImplemented` if that would run the user's code.
    kField,      // The field `key` of a structured array.
    kWrapped,    // The callable inside a wrapper.
    kFixedAttribute,     // The attribute `key` of a built-in object that never changes it.
    kIteratorPart,       // The part `index`; see `cpython::IteratorPart` and `GeneratorPart`.
    kArgumentsOfGetter,  // The arguments that an `itemgetter` or an `attrgetter` was made with.
    kIsUnshared,         // Asks whether the program has only one reference to the parent.
    kOwnNames,           // The names in an instance's dict, joined with spaces.

    // These concern the attribute `key` of an instance or a class; see `Attribute`.
    kAttribute,
    kMethod,
    kLacksAttribute,
    kIsStored,

    // These concern classes; see attributes.h.
    kClass,
    kInClass,     // The attribute `key` of a class, unbound.
    kAfterClass,  // The same, but searching only the bases that follow the input `index`.
    kHasTrait,    // Asks whether a class has the `Trait` `index`, for the name `key` if needed.
    // Tests a class's instances against the class in the input `index`. It gives `None` for yes and
    // `...` for no, and is missing if there is no answer.
    kIsInstanceOf,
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
  int first_slot = 0;
  // How many reads capture had made when it last read this input. Any later code may rely on it.
  int last_read = INT_MAX;
};

// The inputs of one call.
struct LoadedInputs {
  References<96> objects;
  absl::InlinedVector<int64_t, 64> slots;
  // The nanoseconds that the guards on lifetimes have taken, roughly, until somebody resets it.
  mutable int64_t cost_of_guards = 0;

  // Adds an object for which the guard holds, and its slots.
  void Add(PyRef object, const Guard& guard);
};

// A variable that is read on entry or assigned on exit. A null name stands for all the variables of
// the holder.
struct HeapAccess {
  Holder holder;
  PyObject* name;
  bool assigns;
};

// A reference that exists on entry, and that the region overwrites or pops.
struct Reference {
  int slot = -1;   // The slot of the frame that holds it, if any.
  int input = -1;  // Otherwise, the input that is a variable's old value.
  // Any generators that it leads to have been inlined, and closing them runs no code.
  bool has_inlined_generators = false;
  // It is released in a loop, so leaving the region for it could cost time on every iteration.
  bool is_in_loop = false;
};

// Whether the program could notice that the references are released late; see lifetimes.h.
// `other_references` counts the references that the compiler itself holds to an object.
bool IsLateReleaseNoticeable(std::span<const Reference> references, const FrameView& frame,
                             const LoadedInputs& loaded,
                             absl::FunctionRef<int64_t(PyObject*)> other_references);

// Whether the last of the inputs, a float, is a NaN or an infinity that has the same bits as an
// earlier input but is a different object. Its bits then do not identify it.
bool HasTwinSentinel(std::span<PyObject* const> inputs);
// Whether the last of the inputs, a float of Python or NumPy, is any NaN or such an infinity.
bool NeedsBox(std::span<PyObject* const> inputs);

// The inputs of a variant, and the further conditions under which it may run.
struct InputPlan {
  std::vector<Input> inputs;
  size_t slot_count = 0;
  // Slots that must have a given value, because it fixes the structure of the graph, as an axis
  // does.
  std::vector<std::pair<int, int64_t>> constant_slots;
  // The slot of each short axis, and its length at capture. In a hot region these are constants.
  std::vector<std::pair<int, int64_t>> short_axes;
  // Float inputs that the region identifies by their bits alone; see `NeedsBox`.
  std::vector<int> floats_without_box;
  // Pairs of holders that could share an assigned variable, and whether they must be the same.
  std::vector<std::pair<std::pair<Holder, Holder>, bool>> aliases;
  // The variables and lists that are hoisted. Operations on real objects must not interfere with
  // them; see `ObjectRuntime::Permits`.
  std::vector<HeapAccess> accesses;
  std::vector<int> hoisted_lists;
  // The region releases the first `released_count` of these late, when it ends, so the delay must
  // be unnoticeable. It leaves before releasing any of the others, so the variant is used only
  // while a delay of those would be noticeable.
  std::vector<Reference> references;
  size_t released_count = 0;

  // Loads inputs until a guard fails. Returns the index of that input, or -1 if all guards hold.
  int FailingInput(const FrameView& frame, LoadedInputs& loaded) const;
  // Whether the loaded inputs meet `floats_without_box`, `aliases` and `constant_slots`.
  bool AdmitsValues(const LoadedInputs& loaded) const;
  // Whether the conditions on `references` hold.
  bool AdmitsLifetimes(const FrameView& frame, const LoadedInputs& loaded) const;
  // Returns false if any guard fails. Sets no error.
  bool Load(const FrameView& frame, LoadedInputs& loaded) const;
  // Whether an inlined function or a class has been freed, so that the guards can never hold again.
  bool IsObsolete() const;
};

// Reads a source that has a parent. Returns a new reference, or null if the object is missing.
PyObject* FetchFrom(const Source& source, PyObject* parent, const LoadedInputs& loaded);
// The same for the usual sources, which hold their objects. The reference is borrowed. For any
// other source the result may be null although the object is there.
PyObject* PeekAt(const Source& source, PyObject* parent, const LoadedInputs& loaded);
// Reads any source.
PyRef Fetch(const Source& source, const FrameView& frame, const LoadedInputs& loaded);

}  // namespace stillframe
