#include "runtime/device/residents.h"

#include <map>

#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

// The key is the address at which the resident's memory ends.
std::map<intptr_t, Resident*>& AllResidents() {
  static auto* const all = new std::map<intptr_t, Resident*>;
  return *all;
}

}  // namespace

Resident::Resident(Span bytes) : bytes_(bytes) { AllResidents()[bytes.end] = this; }

Resident::~Resident() { AllResidents().erase(bytes_.end); }

Resident* Resident::Holding(Span bytes) {
  const auto found = AllResidents().lower_bound(bytes.end);
  const bool holds = found != AllResidents().end() && found->second->bytes_.begin <= bytes.begin;
  return holds ? found->second : nullptr;
}

absl::StatusOr<Address> Resident::AddressOn(NpuDevice& device, const char* byte) {
  if (device_.lock().get() != &device) {
    const int64_t size = bytes_.end - bytes_.begin;
    SF_LET(block, device.Allocate(size, 0));
    copy_ = device.Adopt(block);
    SF_TRY(device.Write(block, std::bit_cast<char*>(bytes_.begin), size));
    device.counts.bytes_to_device += size;
    device_ = device.weak_from_this();
  }
  return *copy_ + (std::bit_cast<intptr_t>(byte) - bytes_.begin);
}

}  // namespace stillframe::runtime
