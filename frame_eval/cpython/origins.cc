#include "frame_eval/cpython/origins.h"

#include <optional>
#include <set>
#include <utility>

#include "frame_eval/cpython/operators.h"

namespace stillframe::cpython {
namespace {

struct StackEffect {
  int pops;
  int pushes;
};

// Only the instructions that can be part of an expression are covered.
std::optional<StackEffect> StackEffectOf(const Instruction& instruction, bool jumps) {
  using enum Opcode;
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case kNop:
    case kJump:
    case kSwap:
    case kMakeCell:
      return StackEffect{0, 0};
    case kLoadLocal:
    case kTakeLocal:
    case kLoadFromCell:
    case kLoadGlobal:
    case kLoadConstant:
    case kCopy:
      return StackEffect{0, 1};
    case kPop:
    case kStoreLocal:
    case kStoreInCell:
    case kStoreGlobal:
    case kJumpIfTruth:
    case kJumpIfNone:
    case kAppendToList:
    case kExtendList:
    case kAddToSet:
    case kUpdateSet:
    case kUpdateDict:
    case kMergeDict:
      return StackEffect{1, 0};
    case kAddToDict:
      return StackEffect{2, 0};
    case kJumpOrPop:
      return StackEffect{jumps ? 0 : 1, 0};
    case kForNext:
      return jumps ? StackEffect{count, instruction.flag ? 1 : 0} : StackEffect{0, 1};
    case kUnpack:
      return StackEffect{1, count};
    case kFormat:
      return StackEffect{instruction.flag ? 2 : 1, 1};
    case kConvert:
    case kLoadAttribute:
    case kToBool:
    case kGetIterator:
    case kListToTuple:
    case kMakeFunction:
      return StackEffect{1, 1};
    case kIs:
    case kContains:
    case kGetItem:
    case kSetFunctionPart:
      return StackEffect{2, 1};
    case kOperator:
      return StackEffect{IsUnary(static_cast<Operator>(count)) ? 1 : 2, 1};
    case kPushEmpty:
      return StackEffect{count, count + 1};
    case kBuildTuple:
    case kBuildList:
    case kBuildSet:
    case kBuildString:
    case kBuildSlice:
      return StackEffect{count, 1};
    case kBuildDict:
      return StackEffect{2 * count, 1};
    case kBuildDictWithKeys:
      return StackEffect{count + 1, 1};
    case kCall:
      return StackEffect{count + 2, 1};
    case kCallUnpacked:
      return StackEffect{instruction.flag ? 4 : 3, 1};
    case kCallSuper:
      return StackEffect{3, 1};
    default:
      return std::nullopt;
  }
}

// Either returns the origin, or changes `depth` to what it was before the instruction.
std::optional<Origin> StepBack(const Instruction& instruction, bool jumps, int& depth) {
  using enum Opcode;
  const std::optional<StackEffect> effect = StackEffectOf(instruction, jumps);
  if (!effect.has_value()) return Origin::kOther;
  const Opcode opcode = instruction.opcode;
  // An assignment expression stores a copy and leaves the original.
  if (opcode == kCopy && depth == instruction.argument + 1) return Origin::kVariable;
  if (depth <= effect->pushes) {
    if (opcode == kOperator) return Origin::kOperator;
    const bool is_variable =
        opcode == kLoadLocal || opcode == kLoadFromCell || opcode == kLoadGlobal;
    return is_variable ? Origin::kVariable : Origin::kOther;
  }
  if (opcode == kSwap && (depth == 1 || depth == instruction.argument))
    depth = 1 + instruction.argument - depth;
  depth += effect->pops - effect->pushes;
  return std::nullopt;
}

bool FallsThrough(Opcode opcode) {
  using enum Opcode;
  return opcode != kJump && opcode != kReturn && opcode != kRaise && opcode != kReraise;
}

std::vector<int> PredecessorsOf(const Bytecode& bytecode, int position) {
  std::vector<int> found;
  if (position > 0 && FallsThrough(bytecode[position - 1].opcode)) found.push_back(position - 1);
  for (int other = 0; bytecode.IsJumpTarget(position) && other < position; ++other) {
    if (bytecode[other].target == position) found.push_back(other);
  }
  return found;
}

}  // namespace

Origin OriginOf(const Bytecode& bytecode, int position, int depth) {
  std::optional<Origin> agreed;
  std::set<std::pair<int, int>> seen;
  std::vector<std::pair<int, int>> pending = {{position, depth}};
  while (!pending.empty()) {
    const auto [later, later_depth] = pending.back();
    pending.pop_back();
    for (const int earlier : PredecessorsOf(bytecode, later)) {
      if (!seen.emplace(earlier, later).second) continue;
      int earlier_depth = later_depth;
      const std::optional<Origin> origin =
          StepBack(bytecode[earlier], bytecode[earlier].target == later, earlier_depth);
      if (!origin.has_value()) {
        pending.emplace_back(earlier, earlier_depth);
      } else if (agreed.has_value() && agreed != origin) {
        return Origin::kOther;
      } else {
        agreed = origin;
      }
    }
  }
  return agreed.value_or(Origin::kOther);
}

}  // namespace stillframe::cpython
