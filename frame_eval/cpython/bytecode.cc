#include "frame_eval/cpython/bytecode.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::cpython {
namespace {

// A function that uses one of these names may read any of its locals through its frame.
constexpr std::array kFrameReaders = {"locals",    "vars",         "dir",        "eval",     "exec",
                                      "_getframe", "currentframe", "breakpoint", "set_trace"};

bool Raises(const Instruction& instruction) {
  return instruction.opcode == Opcode::kRaise || instruction.opcode == Opcode::kReraise;
}

void AddWords(const std::string& text, absl::flat_hash_set<std::string>& words) {
  std::string word;
  for (const char letter : text + " ") {
    if (absl::ascii_isalnum(letter) || letter == '_' || !absl::ascii_isascii(letter)) {
      word += letter;
    } else if (!word.empty()) {
      words.insert(std::exchange(word, {}));
    }
  }
}

}  // namespace

Bytecode::Bytecode(PyCodeObject* code)
    : code_(code),
      instructions_(Decode(code)),
      is_too_long_(instructions_.size() > kMostInstructions),
      slot_count_(LocalSlotCount(code)),
      words_per_set_((slot_count_ + 63) / 64) {
  if (instructions_.empty() || is_too_long_)
    instructions_ =
        std::vector<Instruction>{{.opcode = Opcode::kUnsupported, .line = code->co_firstlineno}};
  is_target_.resize(size());
  assignments_.resize(slot_count_);
  for (int position = 0; position < size(); ++position) {
    const Instruction& instruction = instructions_[position];
    if (instruction.target != kNoPosition) is_target_[instruction.target] = true;
    if (instruction.opcode == Opcode::kStoreLocal || instruction.opcode == Opcode::kDeleteLocal ||
        instruction.opcode == Opcode::kStoreInCell || instruction.opcode == Opcode::kTakeLocal) {
      assignments_[instruction.argument].push_back(position);
    }
  }
  FindHandlers();
  FindLoops();
  FindRaises();
  FindPinnedSlots();
  FindLiveSlots();
}

int Bytecode::LoopAround(int position) const {
  for (int head = position; head >= 0; --head) {
    if (LoopEnd(head) > position) return head;
  }
  return kNoPosition;
}

bool Bytecode::HasArithmeticLoopAfter(int position) const {
  int end = 0;
  int count = 0;
  for (int next = position + 1; next < size() && count < 2; ++next) {
    end = std::max(end, LoopEnd(next));
    const Instruction& instruction = instructions_[next];
    const auto op = static_cast<Operator>(instruction.argument);
    count += int{next < end && instruction.opcode == Opcode::kOperator && op > Operator::kAdd &&
                 op < Operator::kLess && op != Operator::kRemainder};
  }
  return count == 2;
}

bool Bytecode::CanLeaveEarly(int head) const {
  for (int position = head + 1; position < LoopEnd(head); ++position) {
    const auto is_outside = [&](int next) {
      return (next < head || next >= LoopEnd(head)) && !AlwaysRaises(next) && !IsInHandler(next);
    };
    if (instructions_[position].opcode == Opcode::kReturn ||
        std::ranges::any_of(Successors(position), is_outside))
      return true;
  }
  return false;
}

bool Bytecode::MayCatch(int position) const {
  for (int handler = instructions_[position].handler; handler > position;
       handler = instructions_[position].handler) {
    position = handler;
    if (instructions_[handler].opcode == Opcode::kPushException &&
        instructions_[handler + 1].opcode != Opcode::kExitWithException && !AlwaysRaises(handler))
      return true;
  }
  return false;
}

bool Bytecode::IsLive(int position, int slot) const {
  return pinned_[slot] ||
         (live_[(position * words_per_set_) + (slot / 64)] >> (slot % 64) & 1) != 0;
}

bool Bytecode::IsAssignedIn(int begin, int end, int slot) const {
  const auto first = std::ranges::lower_bound(assignments_[slot], begin);
  return first != assignments_[slot].end() && *first < end;
}

std::vector<int> Bytecode::Successors(int position) const {
  const Instruction& instruction = instructions_[position];
  std::vector<int> successors;
  if (instruction.target != kNoPosition) successors.push_back(instruction.target);
  const bool falls_through = instruction.opcode != Opcode::kJump &&
                             instruction.opcode != Opcode::kReturn && !Raises(instruction);
  if (falls_through && position + 1 < size()) successors.push_back(position + 1);
  return successors;
}

void Bytecode::FindHandlers() {
  in_handler_.assign(size(), true);
  std::vector<int> reached = {0};
  while (!reached.empty()) {
    const int position = reached.back();
    reached.pop_back();
    if (!in_handler_[position]) continue;
    in_handler_[position] = false;
    std::ranges::copy(Successors(position), std::back_inserter(reached));
  }
}

// A handler that jumps back to the code around it makes no loop.
void Bytecode::FindLoops() {
  loop_ends_.assign(size(), kNoPosition);
  for (int position = 0; position < size(); ++position) {
    const int target = instructions_[position].target;
    if (target == kNoPosition || target > position || in_handler_[position] != in_handler_[target])
      continue;
    loop_ends_[target] = position + 1;
    last_loop_ = std::max(last_loop_, target);
  }
  // A `while` loop repeats its test at the bottom, but `continue` goes to the one at the top. That
  // makes two loops which overlap, and the outer is stretched around the inner.
  for (int start = size() - 1; start >= 0; --start) {
    for (int inner = start + 1; inner < loop_ends_[start]; ++inner) {
      loop_ends_[start] = std::max(loop_ends_[start], loop_ends_[inner]);
    }
  }
}

void Bytecode::FindRaises() {
  always_raises_.resize(size());
  for (int position = size() - 1; position >= 0; --position) {
    const std::vector<int> successors = Successors(position);
    always_raises_[position] =
        successors.empty()
            ? Raises(instructions_[position])
            : std::ranges::all_of(successors, [&](int next) { return always_raises_[next]; });
  }
}

// Libraries such as numexpr and pandas look up the names in a string among their caller's locals.
void Bytecode::FindPinnedSlots() {
  bool reads_frame = false;
  bool calls_super = false;
  absl::flat_hash_set<std::string> quoted_words;
  for (const Instruction& instruction : instructions_) {
    if (instruction.object == nullptr || !PyUnicode_CheckExact(instruction.object)) continue;
    if (instruction.opcode == Opcode::kLoadConstant) {
      AddWords(ToString(instruction.object), quoted_words);
    } else {
      calls_super |= instruction.object == Name<"super">();
      reads_frame |= std::ranges::count(kFrameReaders, ToString(instruction.object)) != 0;
    }
  }
  for (int slot = 0; slot < slot_count_; ++slot) {
    pinned_.push_back(reads_frame || (calls_super && slot == 0) || IsCellSlot(code_, slot) ||
                      quoted_words.contains(ToString(SlotName(code_, slot))));
  }
}

void Bytecode::FindLiveSlots() {
  live_.assign(size() * words_per_set_, 0);
  std::vector<uint64_t> live(words_per_set_);
  const auto include = [&](int position) {
    for (size_t word = 0; word < words_per_set_; ++word) {
      live[word] |= live_[(position * words_per_set_) + word];
    }
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (int position = size() - 1; position >= 0; --position) {
      const Instruction& instruction = instructions_[position];
      std::ranges::fill(live, 0);
      std::ranges::for_each(Successors(position), include);
      const uint64_t bit = uint64_t{1} << (instruction.argument % 64);
      if (instruction.opcode == Opcode::kStoreLocal) {
        live[instruction.argument / 64] &= ~bit;
      } else if (instruction.opcode == Opcode::kLoadLocal ||
                 instruction.opcode == Opcode::kTakeLocal ||
                 instruction.opcode == Opcode::kDeleteLocal) {
        live[instruction.argument / 64] |= bit;
      }
      if (instruction.handler != kNoPosition) include(instruction.handler);
      const auto stored = live_.begin() + static_cast<ptrdiff_t>(position * words_per_set_);
      changed |= !std::equal(live.begin(), live.end(), stored);
      std::ranges::copy(live, stored);
    }
  }
}

}  // namespace stillframe::cpython
