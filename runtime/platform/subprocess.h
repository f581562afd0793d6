// Runs other programs, such as the NPU's linker and its emulator.
//
// Their inputs and outputs are files that live only in memory, so nothing is left behind on disk.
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

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // This is negative if the file could not be opened.
  int number() const { return number_; }

 private:
  int number_;
};

// Creates an anonymous file in memory with these contents.
Descriptor MemoryFile(std::string_view bytes = {});
std::string ContentsOf(const Descriptor& file);

// Starts a program, which gets `files[i]` as its descriptor `i`. The child has a process group of
// its own, so that Ctrl-C reaches only this process.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command, const std::vector<int>& files);
// The path by which the child can open `files[index]`.
std::string PathOfFile(int index);
// Returns whether the child has succeeded. If its status cannot be had, that counts as success.
bool WaitFor(pid_t child);

}  // namespace stillframe::runtime
