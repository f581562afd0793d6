// The monitor is the program that stays resident on the device. It carries out the host's commands
// (see runtime/device/protocol.h), which manage memory, copy data and run compiled programs.
#include "runtime/device/firmware/context.h"
#include "runtime/device/firmware/heap.h"
#include "runtime/device/firmware/platform.h"

namespace stillframe::firmware {
namespace {

using runtime::protocol::Axis;
using runtime::protocol::Command;
using runtime::protocol::Order;
using runtime::protocol::Report;
using runtime::protocol::Topic;

Heap data_heap;
Heap code_heap;
char* code_memory;
Counters resumed;  // The counters when a program was last started or resumed.

int32_t TakeOrders();

void Tell(Report& report) {
  const Counters now = ReadCounters();
  report.packets = now.packets - resumed.packets;
  report.vector_instructions = now.vector_instructions - resumed.vector_instructions;
  Send(&report, sizeof(report));
}

int32_t Ask(Report& report) {
  Tell(report);
  const int32_t answer = TakeOrders();
  resumed = ReadCounters();
  return answer;
}

void RunProgram(const Command& command) {
  Context context = {
      [](uint32_t bytes, Context* own) { return data_heap.Allocate(bytes, own->inputs); },
      [](void* data) { data_heap.Free(data); }, Ask, reinterpret_cast<void*>(command.first),
      command.third};
  InvalidateInstructionCache();
  resumed = ReadCounters();
  Report report;
  report.topic = Topic::kFinished;
  report.values[0] = reinterpret_cast<Entry>(command.address)(
      &context, context.inputs, reinterpret_cast<void*>(command.second));
  Tell(report);
}

void MoveRuns(const Command& command, char* data, const Axis* axes, uint32_t rank) {
  if (rank == 0)
    return command.order == Order::kWrite ? Receive(data, command.first)
                                          : Send(data, command.first);
  for (uint32_t i = 0; i < axes->extent; ++i)
    MoveRuns(command, data + (i * axes->stride), axes + 1, rank - 1);
}

// Carries out commands until the host resumes a program. Returns the answer to its request.
int32_t TakeOrders() {
  while (true) {
    Flush();
    Command command;
    Receive(&command, sizeof(command));
    auto* address = reinterpret_cast<char*>(command.address);
    switch (command.order) {
      case Order::kAllocate:
      case Order::kAllocateCode: {
        Heap& heap = command.order == Order::kAllocate ? data_heap : code_heap;
        const auto block = reinterpret_cast<uintptr_t>(heap.Allocate(command.first, address));
        Send(&block, sizeof(block));
        break;
      }
      case Order::kFree: {
        const bool is_code =
            address >= code_memory && address < code_memory + runtime::protocol::kCodeBytes;
        (is_code ? code_heap : data_heap).Free(address);
        break;
      }
      case Order::kWrite:
      case Order::kRead: {
        Axis axes[runtime::protocol::kMostAxes];
        Receive(axes, command.second * sizeof(Axis));
        MoveRuns(command, address, axes, command.second);
        break;
      }
      case Order::kCall:
        RunProgram(command);
        break;
      case Order::kResume:
        return static_cast<int32_t>(command.first);
    }
  }
}

}  // namespace

void Serve() {
  using runtime::protocol::kCodeBytes;
  using runtime::protocol::kDataBytes;
  data_heap.Begin(Reserve(kDataBytes, /*is_executable=*/false), kDataBytes);
  code_memory = Reserve(kCodeBytes, /*is_executable=*/true);
  code_heap.Begin(code_memory, kCodeBytes);
  while (true) TakeOrders();
}

}  // namespace stillframe::firmware
