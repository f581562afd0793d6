#include "runtime/c_api/function.h"

#include <cstring>

#include "runtime/c_api/object_loader.h"
#include "runtime/device/npu.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

constexpr Seconds kNpuTimeout{60};

using Slots = absl::InlinedVector<int64_t, 64>;

// Whether two arguments may overlap while one of them is written. This is tested before they are
// packed, because the compiled code's own check would see only the copies.
bool MayOverlapWritten(const HostArray& first, const HostArray& second) {
  const auto has_elements = [](const HostArray& array) {
    return array.extents.size() > 1 && !array.empty();
  };
  return (first.is_writeable || second.is_writeable) && has_elements(first) &&
         has_elements(second) && BytesOf(first.strided()).Overlaps(BytesOf(second.strided()));
}

void AddArray(const HostArray& array, size_t number, Slots& slots) {
  slots.insert(slots.end(),
               {BorrowedHandle(static_cast<int>(number)), std::bit_cast<int64_t>(array.data)});
  slots.insert(slots.end(), array.strides.begin() + 1, array.strides.end());
}

}  // namespace

absl::StatusOr<PackagedFunction> PackagedFunction::Load(const Manifest::Signature& signature,
                                                        std::string_view code,
                                                        const LoadedParameters& parameters) {
  PackagedFunction function(signature);
  SF_LET(regions, DecodeRegions(code));
  for (StoredRegion& stored : regions) {
    Region& region = function.regions_.emplace_back(Region{std::move(stored)});
    for (const std::string& name : region.stored.parameters) {
      if (!parameters.contains(name))
        return absl::InvalidArgumentError("it lacks the parameter `" + name + "`");
      region.parameters.push_back(parameters.at(name).array);
    }
    if (region.stored.is_offloaded) {
      SF_LET(offloaded, OffloadedRegion::Create(region.stored.plan, std::move(region.stored.object),
                                                region.stored.pieces, LoadObject));
      region.offloaded = std::move(offloaded);
    } else {
      SF_LET(program, LoadObject(region.stored.object));
      region.program = std::move(program);
    }
  }
  return function;
}

absl::StatusOr<std::vector<OwnedTensor>> PackagedFunction::Run(
    absl::Span<const DLTensor> inputs) const {
  struct Copied {
    size_t number;
    HostArray given;
    OwnedData memory = nullptr;
  };
  absl::InlinedVector<HostArray, 4> arguments;
  std::vector<Copied> copies;
  for (const TensorSpec& spec : signature_.inputs) {
    SF_LET(given, ArrayOf(inputs[arguments.size()], spec));
    if (std::ranges::any_of(
            arguments, [&](const HostArray& other) { return MayOverlapWritten(given, other); }))
      return absl::AbortedError("an argument that it writes to may share memory with another");
    arguments.push_back(given);
  }
  for (size_t number = 0; number < arguments.size(); ++number) {
    if (IsPacked(arguments[number])) continue;
    SF_LET(copy, PackedCopy(arguments[number],
                            copies.emplace_back(Copied{number, arguments[number]}).memory));
    arguments[number] = copy;
  }
  for (const Region& region : regions_) {
    CallContext context;
    Slots slots(region.stored.output_slots);
    SF_LET(exit, RunRegion(region, arguments, context, slots.data()));
    if (&region != &regions_.back() && std::ranges::count(region.stored.wrong_guesses, exit) != 0)
      continue;
    if (exit != region.stored.returns) return absl::AbortedError(region.stored.failures.at(exit));
    SF_LET(outputs, TakeOutputs(slots.data()));
    for (const auto& [number, given, memory] : copies) {
      if (given.is_writeable && !given.empty()) Copy(given.strided(), arguments[number].strided());
    }
    return outputs;
  }
  return absl::InternalError("it has no code");
}

absl::StatusOr<int64_t> PackagedFunction::RunRegion(const Region& region,
                                                    absl::Span<const HostArray> arguments,
                                                    CallContext& context, int64_t* outputs) const {
  Slots slots;
  for (size_t number = 0; number < arguments.size(); ++number) {
    const TensorSpec& spec = signature_.inputs[number];
    for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
      if (spec.shape[axis] == TensorSpec::kOpen)
        slots.push_back(arguments[number].extents[axis + 1]);
    }
    if (!spec.shape.empty()) {
      AddArray(arguments[number], number, slots);
      continue;
    }
    slots.resize(slots.size() + SlotsOf(spec.dtype));
    std::memcpy(slots.end() - SlotsOf(spec.dtype), arguments[number].data, SizeOf(spec.dtype));
  }
  for (size_t i = 0; i < region.parameters.size(); ++i)
    AddArray(region.parameters[i], arguments.size() + i, slots);
  if (region.program != nullptr) {
    const int64_t exit = region.program->function()(&context, slots.data(), outputs).exit;
    context.Flush();
    return exit;
  }
  std::vector<HostArray> arrays;
  for (const OffloadPlan::Input& input : region.offloaded->plan().inputs) {
    const size_t number = BorrowedInput(slots[input.slot]);
    arrays.push_back(number < arguments.size() ? arguments[number]
                                               : region.parameters[number - arguments.size()]);
  }
  NpuLock turn;
  turn.Await();
  const absl::StatusOr<std::shared_ptr<NpuDevice>> device =
      turn.Device({"qemu-hexagon", kNpuTimeout});
  if (!device.ok())
    return absl::UnavailableError("the NPU needs qemu-hexagon, from the package qemu-user: " +
                                  std::string(device.status().message()));
  return region.offloaded->Run(**device, context, std::move(arrays), slots.data(), outputs);
}

// An array's slots hold its buffer, whether it covers all of that buffer, its data pointer, its
// shape and its strides.
absl::StatusOr<std::vector<OwnedTensor>> PackagedFunction::TakeOutputs(int64_t* slots) const {
  std::vector<OwnedTensor> outputs;
  for (const TensorSpec& spec : signature_.outputs) {
    const auto rank = std::ssize(spec.shape);
    HostArray array = {rank > 0 ? std::bit_cast<char*>(slots[2]) : reinterpret_cast<char*>(slots),
                       SizeOf(spec.dtype)};
    for (int axis = 0; axis < rank; ++axis) array.AddAxis(slots[3 + axis], slots[3 + rank + axis]);
    if (rank == 0 && spec.dtype == DType::kBool) *slots &= 1;
    Buffer* buffer = rank > 0 && !IsBorrowed(slots[0]) && (slots[1] & 1) != 0
                         ? std::bit_cast<Buffer*>(slots[0])
                         : nullptr;
    OwnedData memory;
    if (buffer != nullptr && buffer->data != nullptr && IsPacked(array)) {
      memory.reset(buffer->data);
      BufferSet::Detach(buffer);
    } else {
      SF_LET(copy, PackedCopy(array, memory));
      array = copy;
    }
    outputs.push_back(NewTensor(array, spec.dtype, std::move(memory)));
    slots += rank > 0 ? 3 + (2 * rank) : SlotsOf(spec.dtype);
  }
  return outputs;
}

}  // namespace stillframe::runtime
