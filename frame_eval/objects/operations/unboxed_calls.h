// The built-in functions and methods that work on native objects without making them real.
#pragma once

#include <optional>
#include <string_view>

#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::objects {

// Nothing means that the call is declined, and has changed nothing.
using UnboxedResult = std::optional<heap::TaggedValue>;
// They are `heap::Plain`.
using UnboxedArguments = std::span<const heap::TaggedValue>;

struct UnboxedCall {
  std::string_view name;  // The built-in's `__qualname__`.
  UnboxedResult (*function)(heap::UnboxedHeap&, UnboxedArguments);
  size_t least_arguments;
  size_t most_arguments;
  // Whether it makes a container, and so takes a first argument that is not native.
  enum class Makes : uint8_t { kNothing, kNew, kCopy };
  Makes makes = Makes::kNothing;
};

// unboxed_sequences.cc and unboxed_tables.cc
std::span<const UnboxedCall> CallsOnSequences();
std::span<const UnboxedCall> CallsOnTables();

// Whether a native object of the class is a `heap::Table`.
bool IsTable(const PyTypeObject* type);

inline heap::TaggedValue TaggedNone() { return heap::TaggedValue::Of(Py_None); }

// What a loop over it would give, if that is plain to see.
using TaggedValues = absl::InlinedVector<heap::TaggedValue, 8>;
std::optional<TaggedValues> TaggedValuesOf(heap::UnboxedHeap& heap, heap::TaggedValue iterable);

// `dict[key]`, with a `defaultdict`'s default, and `dict[key] = value`.
UnboxedResult GetEntry(heap::UnboxedHeap& heap, heap::TaggedValue dict, heap::TaggedValue key);
UnboxedResult SetEntry(heap::UnboxedHeap& heap, heap::TaggedValue dict, heap::TaggedValue key,
                       heap::TaggedValue value);
// Null at the end.
UnboxedResult NextOfCursor(heap::UnboxedHeap& heap, heap::Cursor& cursor);

// unboxed_arrays.cc. What `np.array` would make of a list of numbers, or of rows or arrays of them.
// It is null, with no error set, if that is not plain.
bool IsArrayLike(heap::TaggedValue list);
PyRef ArrayOf(heap::TaggedValue list);

}  // namespace stillframe::objects
