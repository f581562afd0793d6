// Connects the NPU's compiler and runtime, which know nothing of Python, to Python objects.
//
// It keeps the paths of the tools, describes NumPy arrays to the device, and makes arrays that stay
// on the device between calls. The GIL guards all of its state.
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

// The compiler is never destroyed, since a thread may be using it.
absl::StatusOr<codegen::Compiler*> NpuCompiler(Processor processor);

// Describes the NumPy arrays that are the plan's inputs.
std::vector<runtime::HostArray> HostArrays(const runtime::OffloadPlan& plan,
                                           const LoadedInputs& inputs);

// Returns a `DeviceError` for the failure, without raising it.
PyRef DeviceErrorOf(const absl::Status& failure);

// Takes over an array that nothing else refers to, and copies it to the NPU. Returns an array with
// the same memory that can never be made writeable, or null with an error set.
PyObject* MakeResident(PyObject* array);

// Returns the process ID of the emulator, or 0 if none is running.
int NpuProcess();

}  // namespace stillframe
