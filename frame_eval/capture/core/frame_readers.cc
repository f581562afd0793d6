#include "frame_eval/capture/core/frame_readers.h"

#include <algorithm>
#include <ranges>

namespace stillframe::capture::core {
namespace {

// Whether the call at `position` builds the exception for a `raise` that follows.
bool MakesException(const cpython::Bytecode& bytecode, int position) {
  using enum cpython::Opcode;
  int next = position + 1;
  while (bytecode[next].opcode == kNop || bytecode[next].opcode == kLoadConstant ||
         bytecode[next].opcode == kLoadLocal)
    ++next;
  return bytecode[next].opcode == kRaise;
}

// Whether the instruction is a call that could reach arbitrary code.
bool MayCallAnything(const cpython::Bytecode& bytecode, int position) {
  const cpython::Opcode opcode = bytecode[position].opcode;
  return (opcode == cpython::Opcode::kCall || opcode == cpython::Opcode::kCallUnpacked) &&
         !MakesException(bytecode, position);
}

// Printing, logging, clocks and `np.errstate` are the usual exits in a hot loop, and none of them
// looks at its caller's locals.
bool IgnoresCallersLocals(const AbstractValue* callee) {
  if (callee->form == Form::kMethod)
    return callee->items.size() == 2 && IgnoresCallersLocals(callee->items[1]);
  PyObject* function =
      callee->form == Form::kConstant || callee->form == Form::kInput ? callee->object : nullptr;
  if (function == nullptr) return false;
  if (PyCFunction_Check(function)) {
    const std::string module = ToString(FindAttribute(function, "__module__").get());
    return module == "time" ||
           (module == "builtins" && ToString(FindAttribute(function, "__name__").get()) == "print");
  }
  if (!PyFunction_Check(function)) return false;
  const std::string module = ToString(LookUp(PyFunction_GET_GLOBALS(function), Name<"__name__">()));
  return module == "logging" || module == "numpy._core._ufunc_config";
}

bool CallsUnknownCode(const Frame& frame, const Bailout& bailout) {
  if (bailout.leaves_frame_alone ||
      (bailout.kind != ir::ExitKind::kUnsupported && bailout.kind != ir::ExitKind::kStep))
    return false;
  const cpython::Instruction& instruction = frame.instruction();
  if (instruction.opcode != cpython::Opcode::kCall) return true;
  const auto first = frame.slots.end() - instruction.argument - 2;
  return MayCallAnything(frame.bytecode(), frame.position) &&
         !IgnoresCallersLocals(first[0]->form != Form::kEmpty ? first[0] : first[1]);
}

}  // namespace

FrameReaderSurvey::Stack FrameReaderSurvey::StackOf(const FrameState& frame_state) {
  Stack stack;
  for (const Frame& frame : frame_state.frames) stack.push_back({frame.profile, frame.position});
  return stack;
}

void FrameReaderSurvey::NoteCaptured(const Frame& frame) {
  if (frame.position == kReturned) return;
  std::vector<bool>& captured = captured_[frame.profile];
  captured.resize(frame.bytecode().size());
  captured[frame.position] = true;
}

void FrameReaderSurvey::NoteExit(const FrameState& frame_state, const Bailout& bailout) {
  const Frame& frame = frame_state.frames.back();
  if (frame.position == kReturned) return;
  if (bailout.kind == ir::ExitKind::kUnsupported || bailout.kind == ir::ExitKind::kStep)
    NoteCaptured(frame);
  exits_.push_back({StackOf(frame_state), CallsUnknownCode(frame, bailout)});
}

std::set<int> FrameReaderSurvey::UnknownCallsFrom(const CodeProfile* profile,
                                                  std::vector<int> starts) const {
  const cpython::Bytecode& bytecode = profile->bytecode;
  const auto captured = captured_.find(profile);
  std::vector<bool> reached(bytecode.size());
  std::set<int> calls;
  while (!starts.empty()) {
    const int position = starts.back();
    starts.pop_back();
    if (position == cpython::kNoPosition || reached[position]) continue;
    reached[position] = true;
    if ((captured == captured_.end() || !captured->second[position]) &&
        MayCallAnything(bytecode, position))
      calls.insert(position);
    starts.push_back(bytecode[position].handler);
    std::ranges::copy(bytecode.Successors(position), std::back_inserter(starts));
  }
  return calls;
}

bool FrameReaderSurvey::UpdateHints(RetryHints& hints) const {
  std::map<const CodeProfile*, std::vector<int>> resumed_at;
  for (const Exit& exit : exits_) {
    for (const Place& place : exit.stack) resumed_at[place.profile].push_back(place.position);
  }
  std::map<const CodeProfile*, std::set<int>> found;
  for (const auto& [profile, positions] : resumed_at)
    found[profile] = UnknownCallsFrom(profile, positions);

  // Code that can read a frame can read the frames of its callers too.
  for (const Exit& exit : exits_) {
    bool is_read = exit.calls_unknown_code;
    for (const Place& place : std::views::reverse(exit.stack)) {
      if (is_read) found[place.profile].insert(place.position);
      is_read = !found[place.profile].empty();
    }
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [stack, callee] : calls_) {
      if (found[callee].empty()) continue;
      for (const Place& place : stack)
        has_grown |= found[place.profile].insert(place.position).second;
    }
  }

  // A failed check can lead into a handler, or past a test of a class to a branch that was skipped.
  for (const auto& [profile, captured] : captured_) {
    if (profile->is_prelude) continue;
    std::vector<int> starts;
    for (int position = 0; position < std::ssize(captured); ++position) {
      if (captured[position])
        starts.push_back(guesses_classes_ ? position : profile->bytecode[position].handler);
    }
    found[profile].merge(UnknownCallsFrom(profile, std::move(starts)));
  }

  bool repeats = false;
  for (const auto& [profile, positions] : found) {
    if (positions.empty() || !with_forgotten_locals_.contains(profile)) continue;
    FrameReaders& known = hints.frame_readers[profile];
    if (std::ranges::includes(known.positions, positions)) continue;
    known.positions.insert(positions.begin(), positions.end());
    known.liveness = profile->bytecode.FindLiveness(known.positions);
    repeats = true;
  }
  return repeats;
}

void ExpectFrameReaders(const CodeProfile& profile, int head, RetryHints& hints) {
  const cpython::Bytecode& bytecode = profile.bytecode;
  const bool is_nested = bytecode.LoopsAround(head).size() > 1;
  std::set<int> all;
  bool has_call_after = false;
  for (int position = 0; position < bytecode.size(); ++position) {
    all.insert(all.end(), position);
    has_call_after |= MayCallAnything(bytecode, position) && !bytecode.IsInLoop(position, head) &&
                      (is_nested || position > head);
  }
  if (has_call_after) hints.frame_readers[&profile] = {all, bytecode.FindLiveness(all)};
}

}  // namespace stillframe::capture::core
