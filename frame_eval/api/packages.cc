#include "frame_eval/api/packages.h"

#include "codegen/llvm/ahead_of_time.h"
#include "codegen/targets/cpu/cpu_target.h"
#include "frame_eval/capture/transforms/modules.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/gil.h"
#include "runtime/package/manifest.h"
#include "runtime/status.h"

namespace stillframe {
namespace {

PyObject* RaiseValueError(const absl::Status& status) {
  return PyErr_Format(PyExc_ValueError, "%s", std::string(status.message()).c_str());
}

std::string_view ViewOfBytes(PyObject* bytes) {
  return {PyBytes_AS_STRING(bytes), static_cast<size_t>(PyBytes_GET_SIZE(bytes))};
}

absl::StatusOr<std::string> CodeFor(const capture::LoadedSignature& signature,
                                    const std::string& target, bool fastmath) {
  const bool is_npu = target == "hexagon";
  SF_LET(npu, is_npu ? NpuCompiler(Processor::kNpu) : nullptr);
  const ReleasedGil released;
  SF_LET(cpu, codegen::cpu::Target::CreateForAny(is_npu ? "x86-64" : target));
  return codegen::CompileAheadOfTime(signature.graphs, *cpu, npu, fastmath);
}

}  // namespace

PyObject* CheckManifest(PyObject* /*module*/, PyObject* text) {
  const absl::Status status = runtime::Manifest::Parse(ViewOfBytes(text)).status();
  return status.ok() ? Py_NewRef(Py_None) : RaiseValueError(status);
}

PyObject* LoadSignature(PyObject* /*module*/, PyObject* arguments) {
  PyObject* inputs = nullptr;
  PyObject* graphs = nullptr;
  PyObject* functions = nullptr;
  PyObject* with_numpy = nullptr;
  if (PyArg_ParseTuple(arguments, "O!O!O!|S", &PyList_Type, &inputs, &PyList_Type, &graphs,
                       &PyDict_Type, &functions, &with_numpy) == 0)
    return nullptr;
  const auto signature = std::make_shared<capture::LoadedSignature>();
  signature->functions = PyRef::Borrow(functions);
  for (PyObject* name : ItemsOfSequence(inputs)) signature->inputs.push_back(ToString(name));
  for (PyObject* text : ItemsOfSequence(graphs)) {
    const auto program = serialize::Program::Parse(ViewOfBytes(text));
    if (!program.ok()) return RaiseValueError(program.status());
    signature->graphs.push_back(*program);
  }
  if (with_numpy != nullptr) {
    const auto program = serialize::Program::Parse(ViewOfBytes(with_numpy));
    if (!program.ok()) return RaiseValueError(program.status());
    signature->with_numpy = *program;
  }
  return NewCapsule(signature);
}

PyObject* CompileAhead(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* target = nullptr;
  int fastmath = 0;
  if (PyArg_ParseTuple(arguments, "Osp", &capsule, &target, &fastmath) == 0) return nullptr;
  const auto signature = FromCapsule<capture::LoadedSignature>(capsule);
  if (signature == nullptr) return nullptr;
  const absl::StatusOr<std::string> code = CodeFor(*signature, target, fastmath != 0);
  if (code.ok()) return PyBytes_FromStringAndSize(code->data(), std::ssize(*code));
  return PyErr_Format(PyExc_RuntimeError, "a fault in the compiler: %s",
                      std::string(code.status().message()).c_str());
}

}  // namespace stillframe
