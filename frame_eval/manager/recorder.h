// For `explain`: what one thread compiles while this lives, and where its time goes. Its regions
// are compiled anew, with marks of where they are, and are dropped with it.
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

  // This thread's, or null. The count spares most calls a look at that, and needs the GIL.
  static Recorder* Active() { return count_ > 0 ? OfThread() : nullptr; }
  static Recorder* OfThread();

  StaticFunctionManager::Variants& VariantsAt(StaticFunctionManager::Entry& entry, int position);
  void Add(Compilation& compilation);

  // The time from now on goes to this account. Returns the one before.
  Duration& Charge(Duration& account);
  void ChargeLine(PyCodeObject* code, int line);
  void NoteRunInCPython(PyCodeObject* code, int line);

  std::vector<RegionReport> regions;
  std::map<ir::SourceLocation, Duration> times;
  std::vector<ir::SourceLocation> interpreted;  // Where the interpreter has taken a frame over.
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

// While a thread records, its time goes back to the same account when this ends.
class KeptAccount {
 public:
  KeptAccount() : recorder_(Recorder::Active()) {
    if (recorder_ != nullptr) account_ = &recorder_->Charge(recorder_->elsewhere);
  }
  KeptAccount(const KeptAccount&) = delete;
  KeptAccount& operator=(const KeptAccount&) = delete;
  ~KeptAccount() {
    if (recorder_ != nullptr) recorder_->Charge(*account_);
  }

 private:
  Recorder* recorder_;
  Recorder::Duration* account_ = nullptr;
};

}  // namespace stillframe
