// Says why compiled code stops: at a graph break, at a failed check, or for a wrong guess.
//
// Every exit of a graph has one of the reasons in reasons.def. Keeping them in one table lets code
// test for a reason without reading its text, and keeps the messages and remedies consistent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stillframe {
namespace ir {

// What the host does after an exit. frame_eval/dispatch/activation.cc acts on each kind.
enum class ExitKind : uint8_t {
  // The function returns.
  kReturn,
  // The program raises here, or computes something that the types cannot hold. The host repeats
  // the work since the snapshot on real objects. Users know this as a hand-back.
  kError,
  // A guess was wrong. The host compiles the rest again, without that guess.
  kSpeculation,
  // What follows is compiled as a region of its own when it is reached.
  kContinue,
  // The host makes a library call whose result's layout is known only afterwards.
  kLibraryCall,
  // The host runs one instruction that cannot be inside a region, such as a call that is not
  // inlined. It does not count as a graph break.
  kStep,
  // A graph break: the host runs one instruction that cannot be compiled.
  kUnsupported,
  // A loop has paused for signal handlers or other threads, and cannot go on as it was.
  kPoll,
  // One of the host's own operations has failed, and the host knows why.
  kHost,
  // An unrolled small array holds an infinity or a NaN; see `Graph::meets_non_finite`.
  kNotFinite,
};

}  // namespace ir

enum class Reason : uint16_t {
#define X(name, ...) k##name,
#include "codegen/ir/reasons.def"
#undef X
};

// The enumerator's name without its `k`, as the text form of a graph spells it.
std::string_view NameOf(Reason reason);
std::optional<Reason> ReasonNamed(std::string_view name);

// A reason, with the arguments that its message mentions.
struct Cause {
  // An argument is text or an integer.
  template <typename... Arguments>
  Cause(Reason why, const Arguments&... given) : reason(why), arguments{AsText(given)...} {}

  // The kind of exit that the reason normally leads to.
  ir::ExitKind Kind() const;
  std::string Message() const;
  // What the user can do about it, as whole sentences. It is empty if there is no advice.
  std::string Remedy() const;

  bool operator==(const Cause&) const = default;

  Reason reason;
  std::vector<std::string> arguments;

 private:
  template <typename Argument>
  static std::string AsText(const Argument& argument) {
    if constexpr (std::is_integral_v<Argument>) {
      return std::to_string(argument);
    } else {
      return std::string(argument);
    }
  }
};

}  // namespace stillframe
