// Declares the table of each family of operations; see ../definition.h.
#pragma once

#include <span>

#include "frame_eval/objects/operations/definition.h"

namespace stillframe::objects {

std::span<const Definition> IdentityOperations();
std::span<const Definition> SequenceOperations();
std::span<const Definition> TableOperations();
std::span<const Definition> VariableOperations();
std::span<const Definition> StringOperations();
std::span<const Definition> CallOperations();
std::span<const Definition> HandlerOperations();

// The fast paths of the built-ins in unboxed_calls.h. They are in the family of their container.
extern const FastPaths kItemOfDeque, kAppendToDeque, kPopOfLast, kPopOfFirst;
extern const FastPaths kContainsKey, kGetOrDefault, kSetDefault, kAddToSet;
// The fast path of `ord`, `==` and `!=` on strings.
std::optional<ir::FastPath> WriteCallOnString(const FastPathRequest& request);

// These do `kGetElement` and `kSetElement` for the sequences of packed_sequences.h.
int64_t AccessPackedItem(ObjectRuntime& run, const Operation& operation, PyObject* sequence,
                         int64_t* slots);
std::optional<ir::FastPath> WritePackedItem(const FastPathRequest& request);

}  // namespace stillframe::objects
