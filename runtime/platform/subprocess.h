// Runs other programs on files that live in memory, so that nothing is left behind.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

// Defines a function that returns the bytes of the file that the build names in SF_EMBEDDED_FILE.
#define SF_EMBED(Function)                                                             \
  asm(".pushsection .rodata\n.Lsf_embedded_" #Function ": .incbin \"" SF_EMBEDDED_FILE \
      "\"\n.Lsf_embedded_end_" #Function ":\n.popsection");                            \
  [[gnu::visibility("hidden")]] extern const char kEmbedded##Function[] asm(           \
      ".Lsf_embedded_" #Function);                                                     \
  [[gnu::visibility("hidden")]] extern const char kEndOf##Function[] asm(              \
      ".Lsf_embedded_end_" #Function);                                                 \
  static std::string_view Function() { return {kEmbedded##Function, kEndOf##Function}; }

namespace stillframe::runtime {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // It is negative if it could not be made.
  int number() const { return number_; }

 private:
  int number_;
};

Descriptor MemoryFile(std::string_view bytes = {});
std::string ContentsOf(const Descriptor& file);

// The child has `files` as its descriptors from 0. It has a process group of its
// own, so that Ctrl-C is left to this process.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command, const std::vector<int>& files);
// What the child calls one of them.
std::string PathOfFile(int index);
// Returns whether it has succeeded, as far as can be known.
bool WaitFor(pid_t child);

}  // namespace stillframe::runtime
