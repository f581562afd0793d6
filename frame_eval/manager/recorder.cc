#include "frame_eval/manager/recorder.h"

#include <algorithm>

namespace stillframe {
namespace {

thread_local Recorder* current = nullptr;

ir::SourceLocation Locate(PyCodeObject* code, int line) {
  return {ToString(code->co_filename), ToString(code->co_qualname), line};
}

}  // namespace

Recorder::Recorder() : outer_(std::exchange(current, this)) { ++count_; }

Recorder::~Recorder() {
  current = outer_;
  --count_;
}

Recorder* Recorder::OfThread() { return current; }

StaticFunctionManager::Variants& Recorder::VariantsAt(StaticFunctionManager::Entry& entry,
                                                      int position) {
  PyCodeObject* code = entry.profile.bytecode.code();
  Place& place = places_[{code, position}];
  if (!place.code) place.code = PyRef::Borrow(AsObject(code));
  return place.variants;
}

void Recorder::Add(Compilation& compilation) {
  regions.push_back(compilation.Report());
  compilation.AddMarks([this](const ir::SourceLocation& place) { return &times[place]; });
}

Recorder::Duration& Recorder::Charge(Duration& account) {
  const auto now = std::chrono::steady_clock::now();
  *account_ += now - std::exchange(since_, now);
  return *std::exchange(account_, &account);
}

void Recorder::ChargeLine(PyCodeObject* code, int line) { Charge(times[Locate(code, line)]); }

void Recorder::NoteRunInCPython(PyCodeObject* code, int line) {
  const ir::SourceLocation place = Locate(code, line);
  Charge(times[place]);
  if (std::ranges::count(interpreted, place) == 0) interpreted.push_back(place);
}

}  // namespace stillframe
