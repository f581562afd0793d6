#include "frame_eval/dispatch/frequent_exits.h"

#include "frame_eval/dispatch/slow_path.h"
#include "frame_eval/guards/revalidation.h"
#include "runtime/tuning.h"

namespace stillframe {

bool CountExit(Variant& variant, VariantExit& exit) {
  const capture::core::ExitDetails& details = exit.details;
  if (details.avoided_by == 0) return false;
  ++exit.times_taken;
  if (exit.is_frequent) {
    variant.superseded |= exit.times_taken >= tuning::kExitsToLearnFrom;
    return true;
  }
  if (exit.times_taken == 1) exit.counted_since = Clock::now();
  if (exit.times_taken < tuning::kExitsToTime) return false;
  exit.times_taken = 0;
  exit.is_frequent =
      !puts_off_compiling ||
      Clock::now() - exit.counted_since < tuning::kExitsToTime * tuning::kTimeBetweenFrequentExits;
  if (exit.is_frequent) details.profile->behaviours[details.position] |= details.avoided_by;
  return exit.is_frequent;
}

void NoteChangedInput(Variant& variant, int input, CodeProfile& profile) {
  using enum Source::Kind;
  const auto access_in_place = [&](Holder::Kind kind, const PyObject* name) {
    variant.superseded |= profile.changed_names.emplace(kind, name).second;
  };
  const auto& [source, guard, first_slot, last_read] =
      variant.inputs.inputs[CauseOfChange(variant.inputs, input)];
  if (source.kind == kGlobal || source.kind == kModuleAttribute)
    access_in_place(Holder::Kind::kGlobals, source.key.get());
  if (source.kind == kAttribute || source.kind == kModuleAttribute ||
      source.kind == kLacksAttribute)
    access_in_place(Holder::Kind::kAttributes, source.key.get());
  if (source.kind == kCellContents) access_in_place(Holder::Kind::kCell, nullptr);
  if (guard.length >= 0 || source.kind == kItem || source.kind == kDictKey ||
      source.kind == kDictValue || source.kind == kDictItem)
    variant.superseded |= !std::exchange(profile.has_aliased_containers, true);
}

}  // namespace stillframe
