// Has our interpreter run for a while in place of compiled code, and the functions that it calls.
//
// CPython would be faster, but records no types, and could not be stopped if one of those functions
// turned out to be long. There are three reasons to do it, which `SlowPath::Cause` lists. Meanwhile
// no variant is looked for.
#pragma once

#include <optional>

#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/tiering/clock.h"

namespace stillframe {

// For tests, which count compilations. Unless it is set, the first miss is enough to compile again,
// and a call waits for the compiler for as long as that takes.
inline bool puts_off_compiling = true;

class SlowPath {
 public:
  enum class Cause : uint8_t {
    kNone,
    // Sampled code is about to be captured, and first gathers type feedback.
    kProfiling,
    // Compiled code has met an object of an unexpected class. The interpreter finishes the
    // iteration, and gathers type feedback. The variant is compiled again only once its misses have
    // cost some time, and then with all that has been learnt.
    kMiss,
    // The call has waited long enough for the compiler. The interpreter finishes it, unless that
    // takes long too.
    kLongWait,
  };

  SlowPath() = default;
  SlowPath(const SlowPath&) = delete;
  SlowPath& operator=(const SlowPath&) = delete;
  ~SlowPath() {
    if (is_taken()) [[unlikely]]
      End();
  }

  Cause cause() const { return cause_; }
  bool is_taken() const { return cause_ != Cause::kNone; }
  bool gathers_feedback() const { return cause_ == Cause::kProfiling || cause_ == Cause::kMiss; }

  // Returns false, and does not begin, if the region at that position has been profiled enough.
  // `unit` is the time of one iteration or call in CPython. With `gives_up_early`, the profile ends
  // once it has met so much code that the region is sure to be a large one.
  bool BeginProfiling(StaticFunctionManager::Variants& variants,
                      std::chrono::duration<double, std::nano> unit, bool gives_up_early);
  // `code` is the owner of the variant.
  void BeginAfterMiss(Variant& variant, PyCodeObject* code, int most_steps);

  // How much longer the call may stop for the compiler, or nothing if there is no limit any more.
  std::optional<Duration> TimeLeftToWait() const;
  // This may be called only while there is such a limit.
  void BeginInsteadOfWaiting() { Begin(Cause::kLongWait); }

  // It is called before each step, and ends the slow path if that is due. `may_enter` says that
  // this is a good place to go back to compiled code.
  void Advance(bool may_enter);
  void NoteNewFeedback() { learnt_at_ = Clock::now(); }
  // An instruction has run that was not known to.
  void NoteNewInstruction() { --instructions_left_; }
  void End();

 private:
  void Begin(Cause cause);

  Cause cause_ = Cause::kNone;
  Time since_;
  Time learnt_at_;
  int64_t steps_ = 0;
  int most_steps_ = 0;
  int64_t instructions_left_ = 0;  // For a profile.
  PyRef code_;
  PinnedVariant missed_;
  StaticFunctionManager::Variants* profiled_ = nullptr;
  Duration in_compiler_before_ = time_in_compiler;
  bool is_long_call_ = false;
  bool profiles_whole_units_ = false;
};

}  // namespace stillframe
