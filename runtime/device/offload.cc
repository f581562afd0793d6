#include "runtime/device/offload.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/math/scalar_math.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

using protocol::ArrayRecord;
using protocol::Topic;

constexpr int64_t kSlotBytes = sizeof(int64_t);

// The device writes only the low 32 bits of a slot that holds an address, so the rest is garbage.
Address AddressIn(int64_t slot) { return static_cast<uint32_t>(slot); }

}  // namespace

class OffloadedRegion::Call {
 public:
  Call(OffloadedRegion& region, NpuDevice& device, CallContext& context, DeviceArguments arguments)
      : region_(region), device_(device), context_(context), arguments_(std::move(arguments)) {}

  absl::StatusOr<int64_t> Run(const Program& program, const int64_t* inputs, int64_t* outputs) {
    const OffloadPlan& plan = region_.plan_;
    SF_LET(frame, device_.Allocate(kSlotBytes * (plan.input_slots + plan.output_slots), 0));
    const OwnedBlock owned(device_, frame);
    const Address results = frame + (kSlotBytes * plan.input_slots);
    std::vector<int64_t> slots(inputs, inputs + plan.input_slots);
    SF_TRY(arguments_.CopyIn(device_, frame, slots.data()));
    SF_TRY(device_.Write(frame, slots.data(), kSlotBytes * plan.input_slots));
    SF_TRY(device_.Launch(program, context_, frame, results));
    SF_LET(exit, ServeRequests());
    SF_TRY(device_.Read(outputs, results, kSlotBytes * plan.output_slots));
    for (const int slot : plan.outputs[exit]) SF_TRY(Fetch(outputs + slot));
    SF_TRY(arguments_.CopyBack(device_));
    return exit;
  }

 private:
  // Answers the program's requests, and returns its exit.
  absl::StatusOr<int64_t> ServeRequests() {
    for (bool goes_on = true;;) {
      SF_LET(event, device_.Wait(goes_on ? 0 : -1));
      if (event.topic == Topic::kFinished) return event.values[0];
      const absl::StatusOr<bool> answer = Answer(event);
      if (!answer.ok()) {
        device_.Abandon();
        return answer.status();
      }
      goes_on = *answer;
    }
  }

  absl::StatusOr<bool> Answer(const Event& request) {
    const auto& values = request.values;
    const auto real = [&](int index) { return std::bit_cast<double>(values[index]); };
    switch (request.topic) {
      case Topic::kPoll:
        ++context_.polls;
        return context_.Poll(values[0] != 0);
      case Topic::kErrors:
        return context_.NoteFpErrors(values[0], values[1]);
      case Topic::kResult:
        return context_.NoteFpErrors(
            values[0], ClassifyFpError(real(2), real(3), real(4), static_cast<Pole>(values[1])));
      case Topic::kPiece:
        return RunPiece(values[0], AddressIn(values[1]));
      default:
        return true;
    }
  }

  absl::StatusOr<ArrayRecord> RecordAt(Address handle) {
    ArrayRecord record = {};
    SF_TRY(device_.Read(&record, handle, sizeof(record)));
    return record;
  }

  // Returns the memory that a piece touches through this operand. The result's `data` is an address
  // on the device.
  absl::StatusOr<HostArray> Touched(const OffloadPlan::Operand& operand, const int64_t* slots) {
    HostArray array = {std::bit_cast<char*>(AddressIn(slots[operand.pointer])), operand.item_size};
    for (const auto& [extent, stride] : operand.axes) array.AddAxis(slots[extent], slots[stride]);
    if (operand.item_size != 0) return array;
    const auto handle = static_cast<int64_t>(AddressIn(slots[operand.handle]));
    if (IsBorrowed(handle)) {
      array = arguments_.WithHandle(handle).array;
      array.data = std::bit_cast<char*>(arguments_.WithHandle(handle).address);
      return array;
    }
    SF_LET(record, RecordAt(handle));
    return HostArray{std::bit_cast<char*>(record.data), 1, {record.bytes}, {1}};
  }

  // Runs a piece on the CPU, and returns whether it has succeeded. It works on a mirror of a range
  // of the device's memory, in which only the arrays that it touches are filled in.
  absl::StatusOr<bool> RunPiece(int64_t number, Address remote_slots) {
    const OffloadPlan::Piece& piece = region_.plan_.pieces[number];
    CpuDevice& cpu = region_.cpu_;
    std::vector<int64_t> slots(piece.input_slots);
    SF_TRY(device_.Read(slots.data(), remote_slots, kSlotBytes * piece.input_slots));
    std::vector<std::pair<HostArray, bool>> touched;
    std::optional<Span> covered;
    for (const OffloadPlan::Operand& operand : piece.arrays) {
      SF_LET(array, Touched(operand, slots.data()));
      if (array.empty()) continue;
      const Span span = BytesOf(array.strided());
      (covered ? *covered : covered.emplace(span)).Cover(span);
      touched.emplace_back(std::move(array), operand.is_written);
    }
    Span span = covered.value_or(Span{});
    span.begin -= span.begin % protocol::kVectorBytes;
    SF_LET(image, cpu.Allocate(span.end - span.begin, 0));
    const OwnedBlock owned(cpu, image);
    const auto shift = static_cast<int64_t>(image - span.begin);
    const auto address_of = [](const HostArray& array) {
      return std::bit_cast<Address>(array.data);
    };
    const auto here = [&](const HostArray& array) {
      return array.At(std::bit_cast<char*>(address_of(array) + shift));
    };
    for (const auto& [array, is_written] : touched)
      SF_TRY(device_.CopyOut(here(array), address_of(array)));
    for (const OffloadPlan::Operand& operand : piece.arrays)
      slots[operand.pointer] = static_cast<int64_t>(AddressIn(slots[operand.pointer])) + shift;

    std::vector<int64_t> results(piece.output_slots);
    SF_TRY(cpu.Launch(*region_.pieces_[number], context_, std::bit_cast<Address>(slots.data()),
                      std::bit_cast<Address>(results.data())));
    SF_LET(end, cpu.Wait(0));
    if (end.values[0] != 0) return false;
    for (const auto& [array, is_written] : touched) {
      if (!is_written) continue;
      SF_TRY(device_.CopyIn(address_of(array), here(array)));
      device_.counts.bytes_to_device += BytesToMove(here(array));
    }
    SF_TRY(device_.Write(remote_slots, results.data(), kSlotBytes * piece.output_slots));
    return true;
  }

  struct Fetched {
    Buffer* buffer;
    Address data;
  };

  absl::StatusOr<Fetched> FetchBuffer(Address handle) {
    if (const auto known = fetched_.find(handle); known != fetched_.end()) return known->second;
    SF_LET(record, RecordAt(handle));
    std::vector<int64_t> layout(2 * record.rank);
    SF_TRY(device_.Read(layout.data(), handle + sizeof(record), 2 * kSlotBytes * record.rank));
    Buffer* buffer = context_.AllocateBytes(record.bytes, /*zeroed=*/false);
    if (buffer == nullptr) return absl::ResourceExhaustedError("the host's memory is full");
    buffer->dtype = static_cast<DType>(record.dtype);
    buffer->shape.assign(layout.begin(), layout.begin() + record.rank);
    buffer->strides.assign(layout.begin() + record.rank, layout.end());
    SF_TRY(device_.Read(buffer->data, record.data, record.bytes));
    return fetched_[handle] = {buffer, record.data};
  }

  // Rewrites the slots of one array in a snapshot to refer to the host's memory. An array that the
  // device has allocated is copied over first.
  absl::Status Fetch(int64_t* slots) {
    const auto rebase = [&](const char* here, Address there) {
      slots[2] = std::bit_cast<int64_t>(here) + static_cast<int32_t>(slots[2] - there);
    };
    slots[0] = static_cast<int64_t>(AddressIn(slots[0]));
    if (IsBorrowed(slots[0])) {
      const DeviceArguments::Argument& argument = arguments_.WithHandle(slots[0]);
      rebase(argument.array.data, argument.address);
      return absl::OkStatus();
    }
    SF_LET(fetched, FetchBuffer(slots[0]));
    slots[0] = std::bit_cast<int64_t>(fetched.buffer);
    rebase(fetched.buffer->data, fetched.data);
    return absl::OkStatus();
  }

  OffloadedRegion& region_;
  NpuDevice& device_;
  CallContext& context_;
  DeviceArguments arguments_;
  std::map<Address, Fetched> fetched_;
};

absl::StatusOr<std::unique_ptr<OffloadedRegion>> OffloadedRegion::Create(
    OffloadPlan plan, std::string code, const std::vector<std::string>& pieces,
    CpuDevice::Loader loader) {
  std::unique_ptr<OffloadedRegion> region(
      new OffloadedRegion(std::move(plan), std::move(code), loader));
  for (const std::string& piece : pieces) {
    SF_LET(program, region->cpu_.Load(piece));
    region->pieces_.push_back(std::move(program));
  }
  return region;
}

absl::StatusOr<int64_t> OffloadedRegion::Run(NpuDevice& device, CallContext& context,
                                             std::vector<HostArray> arrays, const int64_t* inputs,
                                             int64_t* outputs) {
  if (loaded_on_.lock().get() != &device) {
    SF_LET(program, device.Load(code_));
    program_ = std::move(program);
    loaded_on_ = device.weak_from_this();
  }
  const std::shared_ptr<Program> program = program_;
  return Call(*this, device, context, DeviceArguments(plan_, std::move(arrays), inputs))
      .Run(*program, inputs, outputs);
}

}  // namespace stillframe::runtime
