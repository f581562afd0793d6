#include "frame_eval/cpython/stack_use.h"

#include "frame_eval/cpython/operators.h"

namespace stillframe::cpython {

std::optional<StackUse> StackUseOf(const Instruction& instruction) {
  using enum Opcode;
  const int count = instruction.argument;
  const int flag = instruction.flag ? 1 : 0;
  const auto test = [](int pops, int peek = 0) {
    return StackUse{.pops = pops, .pushes = 1, .peeks = {peek}, .gives_bool = true};
  };
  // clang-format off
  switch (instruction.opcode) {
    case kClearCell:
    case kDeleteGlobal:      return StackUse{};
    case kLoadFromCell:
    case kLoadGlobal:
    case kLoadClassBuilder:  return StackUse{0, 1};
    case kStoreInCell:
    case kStoreGlobal:
    case kDeleteAttribute:
    case kJumpIfTruth:       return StackUse{1, 0};
    case kLoadAttribute:
    case kLoadSpecial:
    case kConvert:
    case kListToTuple:
    case kGetIterator:
    case kMakeFunction:      return StackUse{1, 1};
    case kStoreAttribute:
    case kDeleteItem:        return StackUse{2, 0};
    case kImport:
    case kGetItem:
    case kSetFunctionPart:   return StackUse{2, 1};
    case kSetItem:           return StackUse{3, 0};
    case kCallSuper:
    case kMatchClass:        return StackUse{3, 1};
    case kImportFrom:
    case kGetLength:         return StackUse{0, 1, {1}};
    case kRequireContext:    return StackUse{0, 0, {1}};
    case kOperator:          return StackUse{IsUnary(static_cast<Operator>(count)) ? 1 : 2, 1};
    case kToBool:            return test(1);
    case kIs:
    case kContains:          return test(2);
    case kHasTypeFlag:       return test(0, 1);
    case kFormat:            return StackUse{1 + flag, 1};
    case kBuildTuple:
    case kBuildList:
    case kBuildSet:
    case kBuildSlice:
    case kBuildString:       return StackUse{count, 1};
    case kBuildDict:         return StackUse{2 * count, 1};
    case kBuildDictWithKeys: return StackUse{count + 1, 1};
    case kUnpack:            return StackUse{1, count};
    case kUnpackStar:        return StackUse{1, (count & 255) + 1 + (count >> 8)};
    case kAddToDict:         return StackUse{2, 0, {count + 2}};
    case kAppendToList:
    case kAddToSet:
    case kExtendList:
    case kUpdateSet:
    case kUpdateDict:
    case kMergeDict:         return StackUse{1, 0, {count + 1}};
    case kMatchKeys:         return StackUse{0, 1, {1, 2}};
    case kJumpOrPop:         return StackUse{.peeks = {1}, .drops_otherwise = 1};
    case kCall:              return StackUse{count + 2, 1};
    case kCallUnpacked:      return StackUse{3 + flag, 1};
    case kRaise:             return StackUse{count, 0};
    case kReraise:           return StackUse{1, 0, {count != 0 ? count + 1 : 0}};
    case kExitWithException: return StackUse{0, 1, {1, 4, count}};
    case kForNext:
      // Our interpreter does not run a `yield from`.
      if (instruction.is_yield_from()) return std::nullopt;
      return StackUse{.pushes = 1, .peeks = {count}, .drops_if_taken = count};
    default:                 return std::nullopt;
  }
  // clang-format on
}

}  // namespace stillframe::cpython
