// Implements the public functions of stillframe.h. They check their pointers and turn every failure
// into an `sf_status`, because no C++ exception may reach a C caller.
#include "absl/strings/str_cat.h"
#include "runtime/c_api/package.h"
#include "runtime/c_api/stillframe.h"
#include "runtime/status.h"
#include "runtime/threads/thread_pool.h"

namespace sf = stillframe::runtime;

struct sf_package {  // NOLINT(readability-identifier-naming)
  std::unique_ptr<sf::Package> loaded;
  std::map<std::string, std::vector<sf_spec>> specs;  // Each signature's inputs, then its outputs.
};

namespace {

constexpr int kMostThreadsOfLibrary = 256;

thread_local std::string last_error;

// Runs `act`, records the message of a failure and returns its code. `InvalidArgument` is reported
// as `if_invalid`, since only the caller knows whether an argument or the package is at fault.
sf_status Guarded(sf_status if_invalid, absl::FunctionRef<absl::Status()> act) {
  absl::Status status;
  try {
    status = act();
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("there is too little memory");
  } catch (const std::exception& fault) {
    status = absl::AbortedError(fault.what());
  }
  if (status.ok()) return SF_OK;
  last_error = std::string(status.message());
  if (absl::IsInvalidArgument(status)) return if_invalid;
  if (absl::IsUnimplemented(status)) return SF_UNSUPPORTED;
  if (absl::IsResourceExhausted(status)) return SF_NO_MEMORY;
  return absl::IsAborted(status) ? SF_FAILED : SF_DEVICE_ERROR;
}

sf_status BadArgument(const char* cause) {
  return Guarded(SF_BAD_ARGUMENT, [cause] { return absl::InvalidArgumentError(cause); });
}

using NamedSignature = std::pair<const std::string, sf::Manifest::Signature>;

absl::StatusOr<const NamedSignature*> FindSignature(const sf::Manifest& manifest,
                                                    const char* name) {
  const auto found = manifest.signatures.find(name != nullptr ? name : manifest.default_signature);
  if (found != manifest.signatures.end()) return &*found;
  return absl::InvalidArgumentError(absl::StrCat("the package has no signature `", name, "`"));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
const char* sf_last_error() { return last_error.c_str(); }

sf_status sf_package_open(const char* path, const char* target, sf_package** package) {
  if (path == nullptr || package == nullptr)
    return BadArgument("sf_package_open was given a null pointer");
  *package = nullptr;
  return Guarded(SF_BAD_PACKAGE, [&] {
    auto opened = sf::Package::Open(path, target != nullptr ? target : "");
    if (!opened.ok())
      return absl::Status(opened.status().code(),
                          absl::StrCat(path, " cannot be loaded: ", opened.status().message()));
    auto own = std::make_unique<sf_package>(sf_package{*std::move(opened), {}});
    for (const auto& [name, signature] : own->loaded->manifest.signatures) {
      std::vector<sf_spec>& specs = own->specs[name];
      for (const auto* list : {&signature.inputs, &signature.outputs}) {
        for (const sf::TensorSpec& spec : *list)
          specs.push_back({spec.name.c_str(), sf::ToDlpack(spec.dtype),
                           static_cast<int>(spec.shape.size()), spec.shape.data(),
                           spec.is_written ? 1 : 0});
      }
    }
    *package = own.release();
    return absl::OkStatus();
  });
}

void sf_package_close(sf_package* package) { delete package; }

const char* sf_package_manifest(const sf_package* package) {
  return package != nullptr ? package->loaded->manifest_text.c_str() : nullptr;
}

const char* sf_package_target(const sf_package* package) {
  return package != nullptr ? package->loaded->target.c_str() : nullptr;
}

sf_status sf_package_signature(const sf_package* package, const char* name,
                               sf_signature* signature) {
  if (package == nullptr || signature == nullptr)
    return BadArgument("sf_package_signature was given a null pointer");
  return Guarded(SF_BAD_ARGUMENT, [&]() -> absl::Status {
    SF_LET(found, FindSignature(package->loaded->manifest, name));
    const sf_spec* specs = package->specs.at(found->first).data();
    const size_t inputs = found->second.inputs.size();
    *signature = {found->first.c_str(), inputs, specs, found->second.outputs.size(),
                  specs + inputs};
    return absl::OkStatus();
  });
}

sf_status sf_package_run(const sf_package* package, const char* name, const DLTensor* inputs,
                         size_t input_count, DLManagedTensor** outputs, size_t output_count) {
  if (outputs != nullptr) std::fill_n(outputs, output_count, nullptr);
  if (package == nullptr || (inputs == nullptr && input_count != 0) ||
      (outputs == nullptr && output_count != 0))
    return BadArgument("sf_package_run was given a null pointer");
  return Guarded(SF_BAD_ARGUMENT, [&]() -> absl::Status {
    SF_LET(found, FindSignature(package->loaded->manifest, name));
    const auto& [own_name, signature] = *found;
    if (input_count != signature.inputs.size() || output_count != signature.outputs.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "`", own_name, "` has ", signature.inputs.size(), " inputs and ",
          signature.outputs.size(), " outputs, not ", input_count, " and ", output_count));
    }
    SF_LET(results, package->loaded->functions.at(own_name).Run({inputs, input_count}));
    for (size_t i = 0; i < output_count; ++i) outputs[i] = results[i].release();
    return absl::OkStatus();
  });
}

sf_status sf_set_thread_count(int count) {
  if (count < 1 || count > kMostThreadsOfLibrary)
    return BadArgument("the number of threads must be from 1 to 256");
  sf::SetThreadCount(count);
  return SF_OK;
}
// NOLINTEND(readability-identifier-naming)
