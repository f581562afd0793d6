// What a region takes from the Python heap, and what it assumes about each thing taken. All of it
// is read on entry, and again at a poll, since nothing else can change it in between.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "frame_eval/guards/array_class.h"
#include "frame_eval/guards/holder.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Where a region is entered: a function's locals, then its stack. References are borrowed.
struct FrameView {
  PyObject* function;
  std::span<PyObject* const> slots;
};

// How the wrapper that `try_ast` returns begins.
struct WrapperHead {
  PyObject_HEAD PyObject* callable;
};
// The types of wrappers say so here when they are made.
void RegisterWrapperType(const PyTypeObject* type);
bool IsWrapper(PyObject* object);

struct Source {
  enum class Kind : uint8_t {
    kFunction,
    kSlot,  // `index`
    // The rest are parts of an earlier input.
    kGlobal,  // `key`, of a function
    kCode,
    kDefaults,
    kKeywordDefaults,
    kClosure,
    kModuleAttribute,  // `key`
    // `key`, of an instance or a class; see attributes.h.
    kAttribute,
    kMethod,
    kPropertyGetter,
    kPlainStore,  // `None`, if there is one
    kCellContents,
    kItem,  // `index`, of a tuple or a list
    kDictKey,
    kDictValue,
    kWrapped,
    kFixedAttribute,  // `key`, of a built-in type that never changes it
    kIteratorState,   // What `__reduce__` gives
  };

  Kind kind = Kind::kFunction;
  int parent = -1;
  int index = 0;
  PyRef key = {};
};

// Longer containers are not taken apart, and a guard takes all longer lengths as one.
inline constexpr Py_ssize_t kMostUnrolledItems = 64;

// The length of a tuple, a list or a dict, as a guard sees it; -1 for anything else.
Py_ssize_t CountedLength(PyObject* container);

struct Guard {
  enum class Kind : uint8_t {
    kAnything,
    kMissing,
    kIdentity,
    kWeakIdentity,  // For code objects, which would otherwise keep each other alive.
    kEqualString,
    // These become the region's arguments.
    kBool,
    kInt,
    kFloat,
    kNumpyScalar,
    kArray,
    // None of the above, and of `type`; and of `length`, if that is not negative.
    kOther,
  };

  Kind kind = Kind::kAnything;
  // Not owned, since a class would keep its methods' code alive. Nothing is assumed about a class
  // that can die.
  PyTypeObject* type = nullptr;
  PyRef object = {};
  ArrayClass array = {};  // Only its dtype, for a NumPy scalar.
  Py_ssize_t length = -1;

  // One of `kMissing`, the arguments' kinds and `kOther`.
  static Guard Of(PyObject* object);
};

struct Input {
  Source source;
  Guard guard;
};

// The inputs of one call.
struct LoadedInputs {
  absl::InlinedVector<PyRef, 12> objects;
  absl::InlinedVector<int64_t, 32> slots;

  // Adds the slots of the last object: one for a scalar; an array's sizes but those of length 1,
  // then its buffer, data and strides.
  void Unbox(const Guard& guard);
};

struct InputPlan {
  std::vector<Input> inputs;
  // Arguments that fix the structure of the graph, such as an axis.
  std::vector<std::pair<int, int64_t>> constant_slots;

  // Whether two holders are the same, where a variable that is assigned could be in both.
  std::map<std::pair<Holder, Holder>, bool> aliases;

  // Loads up to the first input whose own guard fails, and returns that, or else -1.
  int FailingInput(const FrameView& frame, LoadedInputs& loaded) const;
  // Returns false if any guard fails. Sets no error.
  bool Load(const FrameView& frame, LoadedInputs& loaded) const;
  // Whether a function that was inlined is gone, so that the guards can never hold again.
  bool IsObsolete() const;
  // Whether loading again would give the same.
  bool IsCurrent(const FrameView& frame, const LoadedInputs& loaded) const;
};

// Null if it is missing.
PyRef Fetch(const Source& source, const FrameView& frame, const LoadedInputs& loaded);

}  // namespace stillframe
