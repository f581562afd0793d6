// Keeps what tiering has learnt of a code object in the disk cache, for later runs.
//
// A profile is a short text, and has the cache's checksum and its checks of ownership. It is only a
// hint: guards still decide what is valid, and trials what is kept. It is found by the names and
// the bytecode of the code, so it outlasts a move of the file, and edits to other functions.
#pragma once

#include <string>

#include "codegen/llvm/disk_cache.h"
#include "frame_eval/support/python.h"

namespace stillframe {

void SetProfileCache(codegen::DiskCache cache);

// One profile of one code object.
class StoredProfile {
 public:
  // Reads it, if there is one. `kind` tells the profiles of a code object apart.
  StoredProfile(const char* kind, PyCodeObject* code);

  const std::string& text() const { return text_; }
  // The sampler's thread writes it soon, unless it is what the cache has already.
  void Replace(std::string text);

 private:
  std::string key_;  // It is empty if there is no cache.
  std::string text_;
};

// Writes the profiles that have been replaced. It can be called without the GIL.
void WriteProfiles();

}  // namespace stillframe
