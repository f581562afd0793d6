#include "frame_eval/objects/operations/definition.h"

#include <array>

#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

constexpr size_t kKindCount = static_cast<size_t>(Operation::Kind::kForcedDeopt) + 1;

std::array<Definition, kKindCount> GatherDefinitions() noexcept {
  std::array<Definition, kKindCount> all = {};
  for (const auto family :
       {IdentityOperations, SequenceOperations, TableOperations, VariableOperations,
        StringOperations, CallOperations, HandlerOperations}) {
    for (const Definition& definition : family())
      all[static_cast<size_t>(definition.kind)] = definition;
  }
  return all;
}

const std::array<Definition, kKindCount> kDefinitions = GatherDefinitions();

}  // namespace

const Definition& DefinitionOf(Operation::Kind kind) {
  return kDefinitions[static_cast<size_t>(kind)];
}

bool LeavesObjectsAlive(const Operation& operation) {
  const bool examines_string = operation.kind == Operation::Kind::kCall &&
                               operation.subject.type == &PyUnicode_Type &&
                               operation.expected.is_numeric();
  return examines_string || EffectsOf(operation).leaves_objects_alive;
}

bool MayChangeArrays(const Operation& operation) {
  const Effects& effects = EffectsOf(operation);
  if (operation.kind == Operation::Kind::kLibraryCall)
    return operation.draw == nullptr && !operation.is_expensive;
  // An array may share its memory with a packed sequence.
  return IsPackedSequence(operation.subject.type) ? effects.stores || Changes(operation.needs[0])
                                                  : effects.may_change_arrays;
}

const FastPaths& FastPathsOf(const Operation& operation) {
  const UnboxedCall* call = operation.unboxed_call;
  return call != nullptr && call->fast_paths != nullptr ? *call->fast_paths
                                                        : DefinitionOf(operation.kind).fast_paths;
}

}  // namespace stillframe::objects
