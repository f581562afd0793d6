// Holds a code object's decoded instructions, and the results of static analysis on them.
//
// Capture and our interpreter both need to know the loops, the exception handlers and the live
// variables of a function. These are found once, from the bytecode alone, so no source is needed.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

// For each position in a function, the slots whose values may be read from there on.
class Liveness {
 public:
  bool Contains(int position, int slot) const {
    return (words_[(position * words_per_set_) + (slot / 64)] >> (slot % 64) & 1) != 0;
  }

 private:
  friend class Bytecode;

  size_t words_per_set_ = 0;
  std::vector<uint64_t> words_;
};

class Bytecode {
 public:
  // The code object must outlive this object.
  explicit Bytecode(PyCodeObject* code);

  PyCodeObject* code() const { return code_; }
  // A function that is too long is given a single `kUnsupported` instruction, and left to CPython.
  bool is_too_long() const { return is_too_long_; }
  int size() const { return static_cast<int>(instructions_.size()); }
  const Instruction& operator[](int position) const { return instructions_[position]; }

  bool IsJumpTarget(int position) const { return is_target_[position]; }
  // One past the last instruction of the loop that starts here, or `kNoPosition`. Loops nest.
  int LoopEnd(int position) const { return loop_ends_[position]; }
  // The head of the innermost loop that contains the position, or `kNoPosition`.
  int LoopAround(int position) const;
  // A `while` loop may have two heads, which count as nested loops with the same end. The first is
  // its test, to which only `continue` goes back. The main one is passed in every iteration.
  int FirstHeadOf(int head) const { return first_heads_[head]; }
  bool IsMainHead(int position) const;
  // Whether the position is in the loop with this head, from its first head on.
  bool IsInLoop(int position, int head) const {
    return position < LoopEnd(head) && position >= FirstHeadOf(head);
  }
  // The main heads of the loops that contain the position, from the outermost.
  std::vector<int> LoopsAround(int position) const;
  // Whether the position can be reached only by way of an exception.
  bool IsInHandler(int position) const { return in_handler_[position]; }
  // CPython may put a handler after its loop or at the end of the code, from where it jumps back.
  // An instruction of a handler belongs just after the last ordinary one that leads to it, and this
  // gives the position of that one. For an ordinary instruction it gives the position itself.
  int PlaceInLine(int position) const { return places_in_line_[position]; }
  // Whether the target of the jump at this position comes before it, in that order.
  bool JumpsBack(int position) const {
    const int target = instructions_[position].target;
    return target <= position && PlaceInLine(target) <= PlaceInLine(position);
  }
  // Whether a loop starts after this position.
  bool HasLoopAfter(int position) const { return !loops_.empty() && loops_.back() > position; }
  // The position of the instruction that a code unit is part of.
  int PositionOfUnit(int unit) const;

  // Whether it is a generator whose frame we can take over, and give to CPython again, anywhere.
  // One with `yield from` is not, since our stack differs from CPython's inside that.
  bool CanBeResumed() const { return start_of_generator_ != kNoPosition; }
  // For such a generator, the position of its `kStartGenerator`.
  int start_of_generator() const { return start_of_generator_; }
  bool YieldsInLoop(int head) const;
  // Whether each `yield` in the loop is under an `if`, as in a search.
  bool YieldsOnlySometimes(int head) const;
  // Whether it has a loop that can run in compiled code from its start to its end.
  bool HasLoopWithoutYield() const { return has_loop_without_yield_; }

  // Whether every path from here ends in `raise`.
  bool AlwaysRaises(int position) const { return always_raises_[position]; }

  // Whether the slot may be read from this position on, by an exception handler too.
  bool IsLive(int position, int slot) const {
    return pinned_[slot] || live_.Contains(position, slot);
  }
  // Computes liveness afresh, taking the instructions at `frame_readers` to read every slot.
  Liveness FindLiveness(const std::set<int>& frame_readers) const;
  // Whether an `except` clause in this function may swallow an exception raised at the position.
  bool MayCatch(int position) const;
  bool IsAssignedIn(int begin, int end, int slot) const;

  // Where control goes next, if nothing raises.
  std::vector<int> Successors(int position) const;

 private:
  void FindHandlers();
  void FindPlacesInLine();
  void FindLoops();
  void FindRaises();
  void FindPinnedSlots();

  PyCodeObject* code_;
  std::vector<Instruction> instructions_;
  bool is_too_long_;
  int start_of_generator_ = kNoPosition;
  bool has_loop_without_yield_ = false;
  int slot_count_;
  std::vector<bool> is_target_;
  std::vector<bool> in_handler_;
  std::vector<int> places_in_line_;
  std::vector<int> loop_ends_;
  std::vector<int> first_heads_;
  std::vector<int> loops_;  // The main heads, in ascending order.
  std::vector<bool> always_raises_;
  std::vector<bool> pinned_;  // The slots that count as live everywhere.
  Liveness live_;
  // For each slot, the positions that assign to it, in ascending order.
  std::vector<std::vector<int>> assignments_;
};

}  // namespace stillframe::cpython
