// The NPU as Python sees it: its tools, its code, and arrays that stay on it. The GIL guards all.
#pragma once

#include <string>
#include <vector>

#include "codegen/llvm/compiler.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/support/options.h"
#include "runtime/device/npu.h"
#include "runtime/device/offload.h"

namespace stillframe {

void SetNpuTools(runtime::NpuSettings settings, std::string linker);
runtime::NpuSettings NpuSettings();

// It is never destroyed, since a thread may be using it.
absl::StatusOr<codegen::Compiler*> NpuCompiler(Processor processor);

// Those of the plan's inputs.
std::vector<runtime::HostArray> HostArrays(const runtime::OffloadPlan& plan,
                                           const LoadedInputs& inputs);

// Returns a `DeviceError`.
PyRef DeviceErrorOf(const absl::Status& failure);

// Takes over an array that nothing else refers to, and copies it to the NPU. Returns one with the
// same memory that can never be written, or null with an error set.
PyObject* MakeResident(PyObject* array);

// Of the emulator, or 0 if none is running.
int NpuProcess();

}  // namespace stillframe
