#include "runtime/device/cpu_device.h"

#include <algorithm>
#include <bit>

#include "runtime/memory/allocator.h"

namespace stillframe::runtime {
namespace {

Strided MovedTo(Strided array, Address address) {
  array.data = std::bit_cast<char*>(address);
  return array;
}

}  // namespace

absl::StatusOr<Address> CpuDevice::Allocate(int64_t bytes, Address owner) {
  const auto block = std::bit_cast<Address>(AllocateData(bytes, /*zeroed=*/false));
  if (block == 0) return absl::ResourceExhaustedError("the host's memory is full");
  if (owner != 0) owners_[block] = owner;
  return block;
}

void CpuDevice::Free(Address block) {
  const auto is_owned = [block](const auto& entry) { return entry.second == block; };
  for (auto owned = owners_.end();
       (owned = std::ranges::find_if(owners_, is_owned)) != owners_.end();)
    Free(owned->first);
  owners_.erase(block);
  FreeData(std::bit_cast<void*>(block));
}

absl::Status CpuDevice::CopyIn(Address address, const Strided& array) {
  Copy(MovedTo(array, address), array);
  return absl::OkStatus();
}

absl::Status CpuDevice::CopyOut(const Strided& array, Address address) {
  Copy(array, MovedTo(array, address));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Program>> CpuDevice::Load(std::string_view code) {
  return loader_(code);
}

absl::Status CpuDevice::Launch(const Program& program, CallContext& context, Address inputs,
                               Address outputs) {
  exit_ =
      static_cast<const CpuProgram&>(program)
          .function()(&context, std::bit_cast<int64_t*>(inputs), std::bit_cast<int64_t*>(outputs))
          .exit;
  context.Flush();
  return absl::OkStatus();
}

absl::StatusOr<Event> CpuDevice::Wait(int32_t /*answer*/) {
  return Event{protocol::Topic::kFinished, {exit_}};
}

}  // namespace stillframe::runtime
