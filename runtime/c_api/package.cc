#include "runtime/c_api/package.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/c_api/products.h"
#include "runtime/device/npu.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

constexpr const char* kNpu = "hexagon";

absl::StatusOr<std::string> ChooseTarget(const Manifest& manifest, const std::string& wanted) {
  // The targets in order of preference, each with whether this machine can run it.
  const std::array<std::pair<std::string, bool>, 5> targets = {
      {{"x86-64-v4", __builtin_cpu_supports("x86-64-v4") != 0},
       {"x86-64-v3", __builtin_cpu_supports("x86-64-v3") != 0},
       {"x86-64-v2", __builtin_cpu_supports("x86-64-v2") != 0},
       {"x86-64", true},
       {kNpu, true}}};
  std::vector<std::string> lacking;
  for (const auto& [name, can_run] : targets) {
    const auto has_it = [&](const auto& signature) { return signature.second.code.contains(name); };
    if ((!wanted.empty() && name != wanted) || !std::ranges::all_of(manifest.signatures, has_it))
      continue;
    if (can_run && (name != kNpu || lacking.empty())) return name;
    if (!can_run) lacking.push_back(name);
  }
  if (!lacking.empty())
    return absl::UnimplementedError(
        absl::StrCat("this CPU lacks the features of its code, which is for ",
                     absl::StrJoin(lacking, " and "), "; add the target x86-64"));
  return absl::UnimplementedError(absl::StrCat("it has no machine code",
                                               wanted.empty() ? "" : " for ", wanted,
                                               "; export it with `targets`"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Package>> Package::Open(const std::string& path,
                                                       const std::string& target) {
  static std::once_flag installed;
  std::call_once(installed, InstallProducts);
  SF_LET(archive, Archive::Open(path));
  SF_LET(chosen, ChooseTarget(archive.manifest(), target));
  auto package = std::make_unique<Package>();
  package->manifest_text = archive.manifest_text();
  package->manifest = archive.manifest();
  package->target = chosen;
  SF_TRY(package->LoadParameters(archive));
  for (const auto& [name, signature] : package->manifest.signatures) {
    SF_LET(code, archive.Read(signature.code.at(chosen)));
    SF_LET(function, PackagedFunction::Load(signature, code, package->parameters_));
    package->functions.emplace(name, std::move(function));
  }
  return package;
}

Package::~Package() {
  if (target != kNpu) return;
  NpuLock turn;  // Memory on the device may be freed only while the NPU is held.
  turn.Await();
  functions.clear();
  parameters_.clear();
}

absl::Status Package::LoadParameters(const Archive& archive) {
  for (const auto& [name, parameter] : manifest.parameters) {
    auto& [memory, array, resident] = parameters_[name];
    memory.reset(
        static_cast<char*>(AllocateData(manifest.members.at(parameter.member).size, false)));
    if (memory == nullptr) return absl::ResourceExhaustedError("there is too little memory");
    SF_TRY(archive.Read(parameter.member, memory.get()));
    array.item_size = SizeOf(parameter.spec.dtype);
    for (const int64_t extent : parameter.spec.shape) array.AddAxis(extent, 0);
    array = PackedLike(array, parameter.order);
    array.data = memory.get();
    if (target != kNpu || array.empty()) continue;
    NpuLock turn;
    turn.Await();
    resident = std::make_unique<Resident>(BytesOf(array.strided()));
    array.resident = resident.get();
  }
  return absl::OkStatus();
}

}  // namespace stillframe::runtime
