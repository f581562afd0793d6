// Records, for `sf.explain`, what one thread compiles and where its time goes.
//
// While a recorder is alive, its thread uses a separate set of variants, which are dropped with it.
// They are compiled with marks that report each source location as it is reached, so ordinary code
// pays nothing for timing. An account is a duration to which elapsed time is added.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "frame_eval/manager/static_function_manager.h"

namespace stillframe {

class Recorder {
 public:
  using Duration = std::chrono::steady_clock::duration;

  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // These return this thread's recorder, or null. `Active` needs the GIL, and usually avoids the
  // thread-local access.
  static Recorder* Active() { return count_ > 0 ? OfThread() : nullptr; }
  static Recorder* OfThread();

  StaticFunctionManager::Variants& VariantsAt(StaticFunctionManager::Entry& entry, int position);
  // Keeps the region's report, and has its code compiled with marks.
  void Add(Compilation& compilation);

  // Sends the time from now on to this account, and returns the previous account.
  Duration& Charge(Duration& account);
  void ChargeLine(PyCodeObject* code, int line);
  void NoteRunInCPython(PyCodeObject* code, int line);

  std::vector<RegionReport> regions;
  std::map<ir::SourceLocation, Duration> times;
  std::vector<ir::SourceLocation> interpreted;  // The places where CPython has taken a frame over.
  Duration compiling{};
  Duration elsewhere{};

 private:
  struct Place {
    PyRef code;
    StaticFunctionManager::Variants variants;
  };

  inline static int count_ = 0;

  Recorder* outer_;
  std::map<std::pair<PyCodeObject*, int>, Place> places_;
  Duration* account_ = &elsewhere;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

// If the thread is recording, this restores the present account at the end of the scope. Until
// another account is chosen, the time goes to `elsewhere`.
class AccountScope {
 public:
  AccountScope() : recorder_(Recorder::Active()) {
    if (recorder_ != nullptr) account_ = &recorder_->Charge(recorder_->elsewhere);
  }
  AccountScope(const AccountScope&) = delete;
  AccountScope& operator=(const AccountScope&) = delete;
  ~AccountScope() {
    if (recorder_ != nullptr) recorder_->Charge(*account_);
  }

 private:
  Recorder* recorder_;
  Recorder::Duration* account_ = nullptr;
};

}  // namespace stillframe
