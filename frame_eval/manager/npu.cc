#include "frame_eval/manager/npu.h"

#include <map>

#include "codegen/targets/hexagon/hexagon_target.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/support/numpy.h"
#include "runtime/status.h"

namespace stillframe {
namespace {

struct NpuTools {
  runtime::NpuSettings settings;
  std::string linker;
  std::map<std::pair<std::string, Processor>, codegen::Compiler*> compilers;
};

NpuTools& Tools() {
  static auto* const tools = new NpuTools;
  return *tools;
}

struct ResidentArray {
  explicit ResidentArray(PyObject* array, runtime::Span bytes)
      : owner(PyRef::Borrow(array)), resident(bytes) {}

  PyRef owner;
  runtime::Resident resident;
};

absl::Status Upload(runtime::Resident& resident, const char* data) {
  const runtime::NpuSettings settings = NpuSettings();
  const ReleasedGil released;
  runtime::NpuLock turn;
  turn.Await();
  SF_LET(device, turn.Device(settings));
  return resident.AddressOn(*device, data).status();
}

}  // namespace

void SetNpuTools(runtime::NpuSettings settings, std::string linker) {
  Tools().settings = std::move(settings);
  Tools().linker = std::move(linker);
}

runtime::NpuSettings NpuSettings() { return Tools().settings; }

absl::StatusOr<codegen::Compiler*> NpuCompiler(Processor processor) {
  codegen::Compiler*& compiler = Tools().compilers[{Tools().linker, processor}];
  if (compiler == nullptr) {
    SF_LET(created, codegen::hexagon::Target::Create(Tools().linker, processor == Processor::kNpu));
    compiler = created.release();
  }
  return compiler;
}

std::vector<runtime::HostArray> HostArrays(const runtime::OffloadPlan& plan,
                                           const LoadedInputs& inputs) {
  std::vector<runtime::HostArray> arrays;
  for (const runtime::OffloadPlan::Input& input : plan.inputs) {
    PyArrayObject* real = AsArray(inputs.objects[runtime::BorrowedInput(inputs.slots[input.slot])]);
    runtime::HostArray& array =
        arrays.emplace_back(runtime::HostArray{.data = PyArray_BYTES(real),
                                               .item_size = PyArray_ITEMSIZE(real),
                                               .is_writeable = PyArray_ISWRITEABLE(real) != 0});
    for (int axis = 0; axis < PyArray_NDIM(real); ++axis)
      array.AddAxis(PyArray_DIM(real, axis), PyArray_STRIDE(real, axis));
    if (!array.empty()) array.resident = runtime::Resident::Holding(BytesOf(array.strided()));
  }
  return arrays;
}

PyRef DeviceErrorOf(const absl::Status& failure) {
  const PyRef type = FindInModule("stillframe._errors", "DeviceError");
  const std::string cause(failure.message());
  const PyRef text =
      ToPython(absl::IsResourceExhausted(failure) ? cause : "the NPU has failed: " + cause);
  PyRef error = PyRef::Steal(PyObject_CallOneArg(type.get(), text.get()));
  return error ? std::move(error) : TakeException();
}

PyObject* MakeResident(PyObject* array) {
  PyArrayObject* own = AsArray(array);
  const auto begin = std::bit_cast<intptr_t>(PyArray_DATA(own));
  const auto kept = std::make_shared<ResidentArray>(
      array, runtime::Span{begin, begin + std::max<intptr_t>(PyArray_NBYTES(own), 1)});
  if (const absl::Status status = Upload(kept->resident, PyArray_BYTES(own)); !status.ok()) {
    RestoreException(DeviceErrorOf(status));
    return nullptr;
  }
  // NumPy makes an array writeable only if its base has a writeable buffer, and a capsule has none.
  PyRef base = PyRef::Steal(NewCapsule(kept));
  PyRef locked = PyRef::Steal(
      base ? PyArray_NewFromDescr(&PyArray_Type,
                                  reinterpret_cast<PyArray_Descr*>(Py_NewRef(PyArray_DESCR(own))),
                                  PyArray_NDIM(own), PyArray_DIMS(own), PyArray_STRIDES(own),
                                  PyArray_DATA(own), 0, nullptr)
           : nullptr);
  if (!locked || PyArray_SetBaseObject(AsArray(locked.get()), base.release()) < 0) return nullptr;
  return locked.release();
}

int NpuProcess() {
  const ReleasedGil released;
  runtime::NpuLock turn;
  turn.Await();
  const runtime::NpuDevice* device = turn.RunningDevice();
  return device != nullptr ? device->process() : 0;
}

}  // namespace stillframe
