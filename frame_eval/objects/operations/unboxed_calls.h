// Declares the built-in functions and methods that work directly on unboxed objects.
//
// Each handles only the cases in which it is sure to match Python, and declines the rest. The
// operands then escape and the real built-in is called, so a missing case costs only time.
#pragma once

#include <optional>
#include <string_view>

#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::objects {

struct FastPaths;

// An empty result means that the call is declined, and has changed nothing.
using UnboxedResult = std::optional<heap::TaggedValue>;
// The arguments are in canonical form; see `heap::Plain`.
using UnboxedArguments = std::span<const heap::TaggedValue>;

// A slice of a list, which exists only as the second argument of a call that gets, sets or deletes
// items.
struct UnboxedSlice {
  heap::UnboxedObject head;
  std::array<heap::TaggedValue, 3> parts;
};

struct UnboxedCall {
  std::string_view name;  // The built-in's `__qualname__`.
  UnboxedResult (*function)(heap::UnboxedHeap&, UnboxedArguments);
  size_t least_arguments;
  size_t most_arguments;
  // Whether the call makes a container. Only with `kNew` may its first argument be something other
  // than an unboxed object.
  enum class Makes : uint8_t { kNothing, kNew, kCopy };
  Makes makes = Makes::kNothing;
  const FastPaths* fast_paths = nullptr;  // See families/families.h.
};

// These are in unboxed_sequences.cc and unboxed_tables.cc.
std::span<const UnboxedCall> CallsOnSequences();
std::span<const UnboxedCall> CallsOnTables();

// Whether an unboxed object of the class is a `heap::Table`.
bool IsTable(const PyTypeObject* type);

inline heap::TaggedValue TaggedNone() { return heap::TaggedValue::Of(Py_None); }

using TaggedValues = absl::InlinedVector<heap::TaggedValue, 24>;
// Returns the items that a loop over the iterable would give, or nothing if it is of another kind
// than those that can be read directly.
std::optional<TaggedValues> TaggedValuesOf(heap::UnboxedHeap& heap, heap::TaggedValue iterable);

// These do `dict[key]`, which may add a `defaultdict`'s default, and `dict[key] = value`.
UnboxedResult GetEntry(heap::UnboxedHeap& heap, heap::TaggedValue dict, heap::TaggedValue key);
UnboxedResult SetEntry(heap::UnboxedHeap& heap, heap::TaggedValue dict, heap::TaggedValue key,
                       heap::TaggedValue value);
// Returns the handle of the next item, which is null at the end.
heap::TaggedValue NextOfCursor(heap::UnboxedHeap& heap, heap::Cursor& cursor);

// `ArrayOf` does what `np.array` would for an unboxed list of numbers, or of rows or arrays of
// them. For any other list it returns null with no error set, and `IsArrayLike` is false. These are
// in unboxed_arrays.cc.
bool IsArrayLike(heap::TaggedValue list);
PyRef ArrayOf(heap::TaggedValue list);

}  // namespace stillframe::objects
