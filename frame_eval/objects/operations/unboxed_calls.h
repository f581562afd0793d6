// The built-in functions and methods that work on native objects without making them real.
#pragma once

#include <optional>
#include <string_view>

#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::objects {

// Nothing means that the call is declined, and has changed nothing.
using NativeResult = std::optional<store::Cell>;
// They are `store::Plain`.
using NativeArguments = std::span<const store::Cell>;

struct NativeCall {
  std::string_view name;  // The built-in's `__qualname__`.
  NativeResult (*function)(store::Store&, NativeArguments);
  size_t least_arguments;
  size_t most_arguments;
  // Whether it makes a container, and so takes a first argument that is not native.
  enum class Makes : uint8_t { kNothing, kNew, kCopy };
  Makes makes = Makes::kNothing;
};

// unboxed_sequences.cc and unboxed_tables.cc
std::span<const NativeCall> CallsOnSequences();
std::span<const NativeCall> CallsOnTables();

// Whether a native object of the class is a `store::Table`.
bool IsTable(const PyTypeObject* type);

inline store::Cell NoneCell() { return store::Cell::Of(Py_None); }

// What a loop over it would give, if that is plain to see.
using Cells = absl::InlinedVector<store::Cell, 8>;
std::optional<Cells> CellsOf(store::Store& store, store::Cell iterable);

// `dict[key]`, with a `defaultdict`'s default, and `dict[key] = value`.
NativeResult GetEntry(store::Store& store, store::Cell dict, store::Cell key);
NativeResult SetEntry(store::Store& store, store::Cell dict, store::Cell key, store::Cell value);
// Null at the end.
NativeResult NextOfCursor(store::Store& store, store::Cursor& cursor);

// unboxed_arrays.cc. What `np.array` would make of a list of numbers, or of rows or arrays of them.
// It is null, with no error set, if that is not plain.
bool IsArrayLike(store::Cell list);
PyRef ArrayOf(store::Cell list);

}  // namespace stillframe::objects
