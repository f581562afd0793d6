#include "runtime/device/arguments.h"

#include <algorithm>
#include <cstring>

#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

using Argument = DeviceArguments::Argument;

constexpr int64_t kWidestPart = 8;

int64_t AlignmentOf(const HostArray& array) { return std::min(array.item_size, kWidestPart); }

Span SpanOf(const Argument* argument) { return BytesOf(argument->array.strided()); }

// The offset of the array's first element within its span of memory.
int64_t StartOf(const Argument& argument) {
  return std::bit_cast<intptr_t>(argument.array.data) - SpanOf(&argument).begin;
}

// Fills `argument.sent` if the array will be written to. Returns the array to send.
Strided KeepImage(Argument& argument) {
  const HostArray& array = argument.array;
  if (!argument.use.is_written || !array.is_writeable) return array.strided();
  argument.sent.resize(SpanOf(&argument).end - SpanOf(&argument).begin);
  const Strided image = array.At(argument.sent.data() + StartOf(argument));
  Copy(image, array.strided());
  return image;
}

void WriteChanges(const Argument& argument, const std::vector<char>& image, size_t axis,
                  int64_t offset) {
  const HostArray& array = argument.array;
  const int64_t start = StartOf(argument);
  for (int64_t i = 0; i < array.extents[axis]; ++i, offset += array.strides[axis]) {
    const char* now = image.data() + start + offset;
    if (axis + 1 < array.extents.size()) {
      WriteChanges(argument, image, axis + 1, offset);
    } else if (std::memcmp(now, argument.sent.data() + start + offset, array.item_size) != 0) {
      std::memcpy(array.data + offset, now, array.item_size);
    }
  }
}

absl::Status CheckFit(const Argument& argument) {
  const HostArray& array = argument.array;
  const Span span = SpanOf(&argument);
  if (span.end - span.begin >= protocol::kDataBytes)
    return absl::FailedPreconditionError("an argument is larger than the NPU's memory");
  auto bits = std::bit_cast<intptr_t>(array.data);
  for (size_t axis = 0; axis < array.extents.size(); ++axis)
    bits |= array.extents[axis] > 1 ? array.strides[axis] : 0;
  if (argument.use.is_used && bits % AlignmentOf(array) != 0)
    return absl::FailedPreconditionError("an argument is not aligned");
  return absl::OkStatus();
}

}  // namespace

DeviceArguments::DeviceArguments(const OffloadPlan& plan, std::vector<HostArray> arrays,
                                 const int64_t* slots) {
  for (size_t i = 0; i < arrays.size(); ++i)
    arguments_.push_back({slots[plan.inputs[i].slot], std::move(arrays[i]), plan.inputs[i]});
}

const Argument& DeviceArguments::WithHandle(int64_t handle) const {
  return *std::ranges::find(arguments_, handle, &Argument::handle);
}

absl::Status DeviceArguments::CopyGroup(NpuDevice& device, Address owner,
                                        absl::Span<Argument* const> group, Span span) {
  int64_t alignment = 1;
  for (const Argument* argument : group)
    alignment = std::max(alignment, AlignmentOf(argument->array));
  span.begin -= span.begin % alignment;
  SF_LET(block, device.Allocate(span.end - span.begin, owner));
  for (size_t i = 0; i < group.size(); ++i) {
    const HostArray& array = group[i]->array;
    group[i]->address = block + (std::bit_cast<intptr_t>(array.data) - span.begin);
    const auto is_same = [&](const Argument* earlier) {
      const HostArray& other = earlier->array;
      return std::tie(other.data, other.item_size, other.extents, other.strides) ==
             std::tie(array.data, array.item_size, array.extents, array.strides);
    };
    const Strided sent = KeepImage(*group[i]);
    if (std::ranges::any_of(group.first(i), is_same)) continue;
    SF_TRY(device.CopyIn(group[i]->address, sent));
    device.counts.bytes_to_device += BytesToMove(array.strided());
  }
  return absl::OkStatus();
}

absl::Status DeviceArguments::CopyIn(NpuDevice& device, Address owner, int64_t* slots) {
  std::vector<Argument*> copied;
  for (Argument& argument : arguments_) {
    argument.address = owner;  // Even an unused address must be valid: a kernel may read near it.
    if (argument.array.empty()) continue;
    SF_TRY(CheckFit(argument));
    if (argument.use.is_used && argument.array.resident != nullptr) {
      SF_LET(address, argument.array.resident->AddressOn(device, argument.array.data));
      argument.address = address;
    } else if (argument.use.is_used) {
      copied.push_back(&argument);
    }
  }
  std::ranges::sort(copied, {},
                    [](const Argument* any) { return std::pair(SpanOf(any).begin, any); });
  for (size_t first = 0, end = 0; first < copied.size(); first = end) {
    Span span = SpanOf(copied[first]);
    for (; end < copied.size() && span.Overlaps(SpanOf(copied[end])); ++end)
      span.Cover(SpanOf(copied[end]));
    SF_TRY(CopyGroup(device, owner, absl::MakeSpan(copied).subspan(first, end - first), span));
  }
  for (const Argument& argument : arguments_)
    slots[argument.use.slot + 1] = static_cast<int64_t>(argument.address);
  return absl::OkStatus();
}

absl::Status DeviceArguments::CopyBack(Device& device) const {
  std::vector<std::pair<const Argument*, std::vector<char>>> arrived;
  for (const Argument& argument : arguments_) {
    if (argument.sent.empty()) continue;
    std::vector<char>& image = arrived.emplace_back(&argument, argument.sent.size()).second;
    SF_TRY(device.CopyOut(argument.array.At(image.data() + StartOf(argument)), argument.address));
  }
  for (const auto& [argument, image] : arrived) WriteChanges(*argument, image, 0, 0);
  return absl::OkStatus();
}

}  // namespace stillframe::runtime
