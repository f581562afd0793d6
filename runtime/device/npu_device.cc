#include "runtime/device/npu_device.h"

#include <algorithm>
#include <cstring>

#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

using protocol::Axis;
using protocol::Topic;

static_assert(std::ranges::equal(protocol::kItemSizes, kDTypes, {}, {}, &DTypeInfo::size));

// The extra timeout for each unit of a kernel's cost. It is several times what the slowest kernel
// takes under emulation.
constexpr Seconds kTimeOfWork{2e-7};

class NpuProgram final : public Program {
 public:
  explicit NpuProgram(SharedBlock block) : code(std::move(block)) {}

  SharedBlock code;
};

// Describes the bytes of an array as contiguous runs along axes with positive strides. Broadcast
// axes are dropped, so that their bytes are not sent repeatedly.
struct Runs {
  explicit Runs(const Strided& array) : run(array.item_size) {
    const Span span = BytesOf(array);
    offset = span.begin - std::bit_cast<intptr_t>(array.data);
    for (int axis = 0; axis < array.rank; ++axis) {
      if (array.extents[axis] > 1 && array.strides[axis] != 0)
        axes.push_back({static_cast<uint32_t>(array.extents[axis]),
                        static_cast<uint32_t>(std::abs(array.strides[axis]))});
    }
    std::ranges::sort(axes, std::greater(), &Axis::stride);
    for (; !axes.empty() && axes.back().stride <= run; axes.pop_back())
      run += int64_t{axes.back().extent - 1} * axes.back().stride;
  }

  void ForEach(char* data, size_t axis, absl::FunctionRef<void(char*)> visit) const {
    if (axis == axes.size()) return visit(data);
    for (int64_t i = 0; i < axes[axis].extent; ++i)
      ForEach(data + (i * axes[axis].stride), axis + 1, visit);
  }

  int64_t offset;  // Where the first run starts, relative to the array's first element.
  int64_t run;     // The length of each run in bytes.
  std::vector<Axis> axes;
};

}  // namespace

int64_t BytesToMove(const Strided& array) {
  const Runs runs(array);
  int64_t bytes = runs.run;
  for (const Axis& axis : runs.axes) bytes *= axis.extent;
  return bytes;
}

absl::Status NpuDevice::Check(absl::Status status) {
  if (!status.ok() && failure_.ok()) {
    failure_ = std::move(status);
    transport_.reset();
  }
  return failure_;
}

absl::Status NpuDevice::Send(const void* data, size_t bytes) {
  return failure_.ok() ? Check(transport_->Send(data, bytes, timeout_)) : failure_;
}

absl::Status NpuDevice::Receive(void* data, size_t bytes, Seconds extra) {
  return failure_.ok() ? Check(transport_->Receive(data, bytes, timeout_ + extra)) : failure_;
}

absl::Status NpuDevice::Order(const protocol::Command& command) {
  std::vector<protocol::Command> commands;
  if (failure_.ok()) {
    const std::scoped_lock lock(mutex_);
    for (const Address block : std::exchange(dropped_, {}))
      commands.push_back({protocol::Order::kFree, static_cast<uint32_t>(block)});
  }
  commands.push_back(command);
  return Send(commands.data(), commands.size() * sizeof(command));
}

absl::StatusOr<Address> NpuDevice::Reserve(protocol::Order order, int64_t bytes, Address owner) {
  uint32_t block = 0;
  if (bytes < protocol::kDataBytes) {
    SF_TRY(Order({order, static_cast<uint32_t>(owner), static_cast<uint32_t>(bytes)}));
    SF_TRY(Receive(&block, sizeof(block)));
  }
  if (block == 0) return absl::ResourceExhaustedError("the NPU's memory is full");
  return block;
}

absl::StatusOr<Address> NpuDevice::Allocate(int64_t bytes, Address owner) {
  return Reserve(protocol::Order::kAllocate, bytes, owner);
}

void NpuDevice::Free(Address block) {
  if (getpid() != owner_) return;  // In a forked child, the mutex may be locked for good.
  const std::scoped_lock lock(mutex_);
  dropped_.push_back(block);
}

SharedBlock NpuDevice::Adopt(Address block) {
  return {new Address(block), [device = weak_from_this()](const Address* dying) {
            if (const std::shared_ptr<NpuDevice> alive = device.lock()) alive->Free(*dying);
            delete dying;
          }};
}

absl::Status NpuDevice::Move(protocol::Order order, Address address, const Strided& array) {
  const Runs runs(array);
  SF_TRY(Order({order, static_cast<uint32_t>(address + runs.offset),
                static_cast<uint32_t>(runs.run), static_cast<uint32_t>(runs.axes.size())}));
  SF_TRY(Send(runs.axes.data(), runs.axes.size() * sizeof(Axis)));
  char* first = array.data + runs.offset;
  const bool writes = order == protocol::Order::kWrite;
  if (runs.axes.empty()) return writes ? Send(first, runs.run) : Receive(first, runs.run);
  std::vector<char> packed(BytesToMove(array));
  if (!writes) SF_TRY(Receive(packed.data(), packed.size()));
  char* next = packed.data();
  runs.ForEach(first, 0, [&](char* run) {
    std::memcpy(writes ? next : run, writes ? run : next, runs.run);
    next += runs.run;
  });
  return writes ? Send(packed.data(), packed.size()) : absl::OkStatus();
}

absl::Status NpuDevice::CopyIn(Address address, const Strided& array) {
  return Move(protocol::Order::kWrite, address, array);
}

absl::Status NpuDevice::CopyOut(const Strided& array, Address address) {
  return Move(protocol::Order::kRead, address, array);
}

absl::StatusOr<std::unique_ptr<Program>> NpuDevice::Load(std::string_view code) {
  SF_LET(block, Reserve(protocol::Order::kAllocateCode, std::ssize(code), 0));
  SF_TRY(Write(block, code.data(), std::ssize(code)));
  return std::make_unique<NpuProgram>(Adopt(block));
}

absl::Status NpuDevice::Launch(const Program& program, CallContext& context, Address inputs,
                               Address outputs) {
  ++counts.launches;
  requests_.emplace_back();
  return Order(
      {protocol::Order::kCall, static_cast<uint32_t>(*static_cast<const NpuProgram&>(program).code),
       static_cast<uint32_t>(inputs), static_cast<uint32_t>(outputs), context.stopping_errors});
}

absl::StatusOr<Event> NpuDevice::Wait(int32_t answer) {
  Seconds extra{0};
  if (const std::optional<Event>& request = requests_.back()) {
    if (request->topic == Topic::kLongWork)
      extra = kTimeOfWork * static_cast<double>(request->values[0]);
    SF_TRY(Order({protocol::Order::kResume, 0, static_cast<uint32_t>(answer)}));
  }
  protocol::Report report = {};
  SF_TRY(Receive(&report, sizeof(report), extra));
  counts.packets += report.packets;
  counts.vector_instructions += report.vector_instructions;
  const Event event = {report.topic, std::to_array(report.values)};
  requests_.back() = event;
  if (event.topic == Topic::kFinished) requests_.pop_back();
  return event;
}

void NpuDevice::Abandon() { Check(absl::AbortedError("a call was given up")).IgnoreError(); }

bool NpuDevice::IsUsable() { return failure_.ok() && transport_->IsAlive(); }

void NpuDevice::Disown() {
  if (transport_ != nullptr) transport_->Disown();
  std::ignore = transport_.release();  // Its destructor would join a thread of the parent.
  failure_ = absl::UnavailableError("it belongs to the process that this one was forked from");
}

}  // namespace stillframe::runtime
