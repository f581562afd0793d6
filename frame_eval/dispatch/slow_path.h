// Has our interpreter stand in for a compilation that is not worth waiting for.
//
// There are two such cases. When compiled code meets an object of an unexpected class, the
// interpreter finishes the iteration, and records the classes that it meets. The variant is
// compiled again only once its misses have cost some time, and then with all that has been learnt.
// And when a call has waited long enough for the compiler, the interpreter finishes it, unless that
// takes long too.
//
// Meanwhile no variant is looked for, and the interpreter also runs the functions that are called.
// CPython would be faster, but could not be stopped if one of them turned out to be long.
#pragma once

#include <optional>

#include "frame_eval/manager/variant.h"
#include "frame_eval/tiering/clock.h"

namespace stillframe {

// For tests, which count compilations. Unless it is set, the first miss is enough to compile again,
// and a call waits for the compiler for as long as that takes.
inline bool puts_off_compiling = true;

class SlowPath {
 public:
  SlowPath() = default;
  SlowPath(const SlowPath&) = delete;
  SlowPath& operator=(const SlowPath&) = delete;
  ~SlowPath() {
    if (follows_miss()) [[unlikely]]
      End();
  }

  bool is_taken() const { return since_.has_value(); }
  bool follows_miss() const { return missed_.get() != nullptr; }

  // `code` is the owner of the variant.
  void BeginAfterMiss(Variant& variant, PyCodeObject* code);

  // How much longer the call may stop for the compiler, or nothing if there is no limit any more.
  std::optional<Duration> Patience() const;
  // This may be called only while there is such a limit.
  void BeginInsteadOfWaiting();

  // It is called before each step, and ends the slow path if that is due.
  void Advance(bool is_at_loop_head);

 private:
  void Begin();
  void End();

  std::optional<Time> since_;
  int64_t steps_ = 0;
  PyRef code_;
  PinnedVariant missed_;
  Duration in_compiler_before_ = time_in_compiler;
  bool is_long_call_ = false;
};

}  // namespace stillframe
