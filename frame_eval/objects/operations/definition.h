// Gives each kind of operation its one definition: its effects, its two forms in the host, and its
// fast paths.
//
// The definitions are in families/, where each file has the code of a few related operations and
// ends with their table. Capture, the analyses and the runtime all read those tables.
#pragma once

#include <optional>

#include "codegen/ir/fast_path.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

class ObjectRuntime;
struct FastPathRequest;

// The first operand of an operation is called its subject.
struct Effects {
  // It gives an item or a variable of the subject.
  bool looks_up = false;
  // It stores its last operand in the subject.
  bool stores = false;
  bool overwrites = false;  // That may take the place of another object.
  // The subject's storage is read or written in place, which needs the GIL if the subject is real.
  bool accesses_storage = false;
  // It frees no object, other than a number or a string that it overwrites.
  bool leaves_objects_alive = false;
  // It fails where Python would raise, so a generic form can take its place if it often fails.
  bool fails_where_python_raises = false;
  // It may run code that writes to arrays.
  bool may_change_arrays = false;
};

inline constexpr Effects kEffectsOfLoad = {.looks_up = true,
                                           .accesses_storage = true,
                                           .leaves_objects_alive = true,
                                           .fails_where_python_raises = true};
inline constexpr Effects kEffectsOfStore = {.stores = true,
                                            .overwrites = true,
                                            .accesses_storage = true,
                                            .leaves_objects_alive = true,
                                            .fails_where_python_raises = true};

// Returns nothing if the operation has no fast path for the case; see fast_paths/writer.h.
using WriteFastPath = std::optional<ir::FastPath> (*)(const FastPathRequest&);

// Each of these may be null.
struct FastPaths {
  WriteFastPath on_real = nullptr;  // It may serve unboxed subjects as well.
  WriteFastPath on_unboxed = nullptr;
  WriteFastPath with_new_key = nullptr;  // It adds an entry to an unboxed dict or set.
};

struct Definition {
  Operation::Kind kind;
  const char* name;  // For the text form of a graph.
  Effects effects = {};

  // These two take the operands from `slots` and put the result there. They return the work done,
  // or `kFailed`, and may throw `std::bad_alloc`.
  //
  // The form for real objects, which can do whatever the operation is asked for. It is null for the
  // calls and the generic forms that dispatch/region_run.h carries out itself.
  int64_t (*on_real)(ObjectRuntime& run, const Operation& operation, PyObject* subject,
                     int64_t* slots) = nullptr;
  // The form that is tried first if the run has an unboxed heap. `subject` is null unless it is an
  // unboxed object. If this returns nothing, the operands escape and `on_real` is called.
  std::optional<int64_t> (*on_unboxed)(ObjectRuntime& run, const Operation& operation,
                                       heap::UnboxedObject* subject, int64_t* slots) = nullptr;
  FastPaths fast_paths = {};
  // If this is cleared, nothing escapes for the operation, and `on_real` gets no subject.
  bool needs_subject = true;
};

const Definition& DefinitionOf(Operation::Kind kind);
inline const Effects& EffectsOf(const Operation& operation) {
  return DefinitionOf(operation.kind).effects;
}

// These refine the definition by what the operation calls.
bool LeavesObjectsAlive(const Operation& operation);
bool MayChangeArrays(const Operation& operation);
const FastPaths& FastPathsOf(const Operation& operation);

}  // namespace stillframe::objects
