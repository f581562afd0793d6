// Emits the parts of fast paths that look a key up in a real dict or set.
//
// Each makes the first few of CPython's probes. It fails unless those end at the key or at an empty
// bucket, and pass only entries with other hashes, so that no `__eq__` would have been called.
#pragma once

#include "absl/functional/function_ref.h"
#include "codegen/ir/fast_path.h"

namespace stillframe::cpython {

// A key that is an exact string, or an int that is its own hash.
struct HashedKey {
  bool is_string;
  ir::Word hash;
  // Whether a stored key is certainly equal to it. The stored key is never null.
  absl::FunctionRef<ir::Word(ir::Word)> matches;
};

// Gives whether the dict has the key, and if so the address of its value. Either way that can be
// read.
std::pair<ir::Word, ir::Word> ProbeDict(ir::Word dict, const HashedKey& key);
// Gives whether the set or the frozen set has the key. `any_object` is read in place of a null.
ir::Word ProbeSet(ir::Word set, const HashedKey& key, ir::Word any_object);

}  // namespace stillframe::cpython
