#include "frame_eval/capture/numpy/inner_loops.h"

#include <algorithm>
#include <map>

#include "frame_eval/support/numpy.h"
#include "runtime/kernels/inner_loops.h"
#include "runtime/math/host_math.h"

namespace stillframe::capture::numpy {

namespace {

// The loops that have been looked up. Neither they nor their ufuncs are ever freed.
auto& Addresses() {
  static auto* const addresses = new std::map<std::pair<PyObject*, std::vector<DType>>, PyRef>;
  return *addresses;
}

// Returns the address of a `runtime::InnerLoop` as a Python int, or null if there is no such loop.
PyRef LookUpLoop(PyObject* ufunc, const std::vector<DType>& dtypes) {
  const PyUFuncObject& info = AsUfunc(ufunc);
  const auto is_dtype = [](DType dtype, char type) {
    return PyArray_EquivTypenums(DescrOf(dtype)->type_num, type) != 0;
  };
  for (int index = 0; index < info.ntypes; ++index) {
    const std::span types(info.types + (ptrdiff_t{index} * info.nargs), info.nargs);
    if (info.functions[index] == nullptr || !std::ranges::equal(dtypes, types, is_dtype)) continue;
    PyRef& address = Addresses()[{ufunc, dtypes}];
    if (!address) {
      auto* loop = new runtime::InnerLoop{
          info.functions[index], info.data != nullptr ? info.data[index] : nullptr, info.nargs, {}};
      std::ranges::transform(dtypes, loop->item_sizes.begin(), SizeOf);
      address = PyRef::Steal(PyLong_FromVoidPtr(loop));
      Py_INCREF(ufunc);
    }
    return address;
  }
  return {};
}

}  // namespace

std::pair<PyObject*, std::vector<DType>> LoopAt(int64_t address) {
  return std::ranges::find(Addresses(), address,
                           [](const auto& entry) { return PyLong_AsLongLong(entry.second.get()); })
      ->first;
}

Value* FindLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes) {
  const PyRef address = LookUpLoop(ufunc, dtypes);
  return address ? context.inputs.Read({Source::Kind::kConstant, -1, 0, address})->ir_value
                 : nullptr;
}

bool ProvideMathLoops() {
  static_assert(2 * ir::kOps.size() <= runtime::kHostLoopSlots);
  static bool has_all = false;
  if (has_all || !HasNumpy()) return true;
  for (const ir::OpInfo& info : ir::kOps) {
    if (!IsMathFunction(info.op) || !ir::IsUfunc(info.op)) continue;
    PyObject* ufunc = UfuncNamed(std::string(info.name));
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const PyRef address = LookUpLoop(ufunc, std::vector(info.arity + 1, dtype));
      if (!address) return false;
      runtime::SetHostLoop(ir::HostLoopSlot(info.op, dtype),
                           static_cast<runtime::InnerLoop*>(PyLong_AsVoidPtr(address.get())));
    }
  }
  return has_all = true;
}

Value* AddressOfLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes) {
  if (Value* address = FindLoop(context, ufunc, dtypes)) return address;
  core::BailOut({Reason::kUfuncLoopMissing, AsUfunc(ufunc).name});
}

}  // namespace stillframe::capture::numpy
