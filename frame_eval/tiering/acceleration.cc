#include "frame_eval/tiering/acceleration.h"

#include <algorithm>

#include "frame_eval/support/python.h"

namespace stillframe {
namespace {

std::vector<std::shared_ptr<Acceleration>>& accelerations =
    *new std::vector<std::shared_ptr<Acceleration>>;

// The length of the longest name that covers the module, or 0.
size_t LongestMatch(const std::vector<std::string>& names, const std::string& module) {
  size_t longest = 0;
  for (const std::string& name : names) {
    if (module == name || module.starts_with(name + ".")) longest = std::max(longest, name.size());
  }
  return longest;
}

}  // namespace

// The programs of `stillframe bench` count as a user's.
Owner OwnerOf(const std::string& file) {
  static const std::string& ours = *new std::string(FolderOf("stillframe"));
  static const std::string& standard = *new std::string(FolderOf("os"));
  if (file.starts_with(ours))
    return file.starts_with(ours + "bench/") ? Owner::kUser : Owner::kStillframe;
  if (file.find("-packages/") != std::string::npos) return Owner::kPackage;
  return file.starts_with(standard) || file.starts_with("<frozen ") ? Owner::kStandardLibrary
                                                                    : Owner::kUser;
}

bool Scope::Contains(const std::string& module, Owner owner) const {
  if (owner == Owner::kStillframe) return false;
  const size_t inclusion = LongestMatch(included, module);
  const size_t exclusion = LongestMatch(excluded, module);
  if (inclusion > 0 || exclusion > 0) return inclusion >= exclusion;
  return has_all_but_standard_library && owner != Owner::kStandardLibrary;
}

void Acceleration::Begin(std::shared_ptr<Acceleration> acceleration) {
  OwnerOf("");  // This finds the folders now, since that may run Python code.
  accelerations.push_back(std::move(acceleration));
  ++generation;
}

const std::vector<std::shared_ptr<Acceleration>>& Acceleration::All() { return accelerations; }

void Acceleration::End() {
  is_over = true;
  ++generation;
  std::erase_if(accelerations, [](const auto& acceleration) { return acceleration->is_over; });
}

}  // namespace stillframe
