#include "frame_eval/cpython/bytecode.h"

#include <algorithm>
#include <array>
#include <string>

#include "frame_eval/cpython/layouts.h"
#include "runtime/tuning.h"

namespace stillframe::cpython {
namespace {

// A function that uses one of these names may get hold of its own frame, and read it at any time.
constexpr std::array kFrameReaders = {"_getframe", "currentframe", "breakpoint", "set_trace"};

bool Raises(const Instruction& instruction) {
  return instruction.opcode == Opcode::kRaise || instruction.opcode == Opcode::kReraise;
}

}  // namespace

Bytecode::Bytecode(PyCodeObject* code)
    : code_(code),
      instructions_(Decode(code)),
      is_too_long_(instructions_.size() > tuning::kMostInstructions),
      slot_count_(LocalSlotCount(code)) {
  if (instructions_.empty() || is_too_long_)
    instructions_ =
        std::vector<Instruction>{{.opcode = Opcode::kUnsupported, .line = code->co_firstlineno}};
  is_target_.resize(size());
  assignments_.resize(slot_count_);
  for (int position = 0; position < size(); ++position) {
    const Instruction& instruction = instructions_[position];
    if (instruction.target != kNoPosition) is_target_[instruction.target] = true;
    if (instruction.handler != kNoPosition) is_target_[instruction.handler] = true;
    if (instruction.opcode == Opcode::kStoreLocal || instruction.opcode == Opcode::kDeleteLocal ||
        instruction.opcode == Opcode::kStoreInCell || instruction.opcode == Opcode::kTakeLocal) {
      assignments_[instruction.argument].push_back(position);
    }
  }
  FindHandlers();
  FindPlacesInLine();
  FindLoops();
  FindRaises();
  FindPinnedSlots();
  live_ = FindLiveness({});
  const auto start =
      std::ranges::find(instructions_, Opcode::kStartGenerator, &Instruction::opcode);
  if ((code->co_flags & (CO_GENERATOR | CO_ITERABLE_COROUTINE)) == CO_GENERATOR &&
      start != instructions_.end() &&
      std::ranges::none_of(instructions_, &Instruction::is_yield_from))
    start_of_generator_ = static_cast<int>(start - instructions_.begin());
  has_loop_without_yield_ =
      !std::ranges::all_of(loops_, [&](int head) { return YieldsInLoop(head); });
}

bool Bytecode::YieldsInLoop(int head) const {
  return MakesGenerator(code_) &&
         std::any_of(instructions_.begin() + FirstHeadOf(head),
                     instructions_.begin() + LoopEnd(head),
                     [](const Instruction& any) { return any.opcode == Opcode::kYield; });
}

bool Bytecode::YieldsOnlySometimes(int head) const {
  const auto is_skipped = [this](int yield) {
    const int innermost = LoopAround(yield);
    return std::any_of(
        instructions_.begin() + innermost, instructions_.begin() + yield, [&](const auto& jump) {
          return (jump.opcode == Opcode::kJumpIfTruth || jump.opcode == Opcode::kJumpIfNone) &&
                 jump.target < LoopEnd(innermost) &&
                 (jump.target > yield || jump.target <= innermost);
        });
  };
  for (int position = head; position < LoopEnd(head); ++position) {
    if (instructions_[position].opcode == Opcode::kYield && !is_skipped(position)) return false;
  }
  return true;
}

int Bytecode::LoopAround(int position) const {
  for (int head = position; head >= 0; --head) {
    if (LoopEnd(head) > position) return head;
  }
  return kNoPosition;
}

bool Bytecode::IsMainHead(int position) const {
  return LoopEnd(position) != kNoPosition && std::ranges::binary_search(loops_, position);
}

std::vector<int> Bytecode::LoopsAround(int position) const {
  std::vector<int> heads;
  std::ranges::copy_if(loops_, std::back_inserter(heads),
                       [&](int head) { return IsInLoop(position, head); });
  return heads;
}

int Bytecode::PositionOfUnit(int unit) const {
  auto found = std::ranges::upper_bound(instructions_, unit, {}, &Instruction::first_unit);
  while (found != instructions_.begin()) {
    --found;
    if (found->is_resumable) break;
  }
  return static_cast<int>(found - instructions_.begin());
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

void Bytecode::FindPlacesInLine() {
  places_in_line_.assign(size(), 0);
  for (int position = 0; position < size(); ++position) {
    if (!in_handler_[position]) places_in_line_[position] = position;
    const auto leads_to = [&](int next) {
      if (next > position && in_handler_[next])
        places_in_line_[next] = std::max(places_in_line_[next], places_in_line_[position]);
    };
    leads_to(instructions_[position].handler);
    if (in_handler_[position]) std::ranges::for_each(Successors(position), leads_to);
  }
}

// Every backward jump makes a loop, except one from a handler back to the code around it.
void Bytecode::FindLoops() {
  loop_ends_.assign(size(), kNoPosition);
  for (int position = 0; position < size(); ++position) {
    const int target = instructions_[position].target;
    if (target == kNoPosition || target > position || in_handler_[position] != in_handler_[target])
      continue;
    loop_ends_[target] = position + 1;
  }
  // A `while` loop repeats its test at the bottom, but `continue` goes to the one at the top. That
  // makes two loops which overlap, and the outer is stretched around the inner.
  for (int start = size() - 1; start >= 0; --start) {
    for (int inner = start + 1; inner < loop_ends_[start]; ++inner) {
      loop_ends_[start] = std::max(loop_ends_[start], loop_ends_[inner]);
    }
  }
  // A `for` loop has one head, so another loop that ends with it is a different one.
  first_heads_.resize(size());
  for (int head = 0; head < size(); ++head) {
    if (loop_ends_[head] == kNoPosition) continue;
    const bool is_second = !loops_.empty() && loop_ends_[loops_.back()] == loop_ends_[head] &&
                           instructions_[loops_.back()].opcode != Opcode::kForNext &&
                           instructions_[head].opcode != Opcode::kForNext;
    first_heads_[head] = is_second ? first_heads_[loops_.back()] : head;
    if (is_second) loops_.pop_back();
    loops_.push_back(head);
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

void Bytecode::FindPinnedSlots() {
  bool reads_frame = false;
  bool calls_super = false;
  for (const Instruction& instruction : instructions_) {
    if (instruction.opcode == Opcode::kLoadConstant || instruction.object == nullptr ||
        !PyUnicode_CheckExact(instruction.object))
      continue;
    calls_super |= instruction.object == Name<"super">();
    reads_frame |= std::ranges::count(kFrameReaders, ToString(instruction.object)) != 0;
  }
  for (int slot = 0; slot < slot_count_; ++slot)
    pinned_.push_back(reads_frame || (calls_super && slot == 0) || IsCellSlot(code_, slot));
}

Liveness Bytecode::FindLiveness(const std::set<int>& frame_readers) const {
  Liveness result;
  const size_t words = result.words_per_set_ = (slot_count_ + 63) / 64;
  result.words_.assign(size() * words, 0);
  std::vector<uint64_t> live(words);
  const auto include = [&](int position) {
    for (size_t word = 0; word < words; ++word)
      live[word] |= result.words_[(position * words) + word];
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (int position = size() - 1; position >= 0; --position) {
      const Instruction& instruction = instructions_[position];
      std::ranges::fill(live, frame_readers.contains(position) ? ~uint64_t{0} : 0);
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
      const auto stored = result.words_.begin() + static_cast<ptrdiff_t>(position * words);
      changed |= !std::equal(live.begin(), live.end(), stored);
      std::ranges::copy(live, stored);
    }
  }
  return result;
}

}  // namespace stillframe::cpython
