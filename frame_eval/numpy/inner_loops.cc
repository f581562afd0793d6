#include "frame_eval/numpy/inner_loops.h"

#include <algorithm>
#include <map>

#include "frame_eval/support/numpy.h"
#include "runtime/kernels/inner_loops.h"

namespace stillframe::numpy {

Value* AddressOfLoop(Tracer& tracer, PyObject* ufunc, const std::vector<DType>& dtypes) {
  // These, and their ufuncs, are kept for good.
  static auto* const addresses = new std::map<std::pair<PyObject*, int>, PyRef>;
  const PyUFuncObject& info = AsUfunc(ufunc);
  const auto is_dtype = [](DType dtype, char type) {
    return PyArray_EquivTypenums(DescrOf(dtype)->type_num, type) != 0;
  };
  for (int index = 0; index < info.ntypes; ++index) {
    const std::span types(info.types + (ptrdiff_t{index} * info.nargs), info.nargs);
    if (info.functions[index] == nullptr || !std::ranges::equal(dtypes, types, is_dtype)) continue;
    PyRef& address = (*addresses)[{ufunc, index}];
    if (!address) {
      auto* loop = new runtime::InnerLoop{
          info.functions[index], info.data != nullptr ? info.data[index] : nullptr, info.nargs, {}};
      std::ranges::transform(dtypes, loop->item_sizes.begin(), SizeOf);
      address = PyRef::Steal(PyLong_FromVoidPtr(loop));
      Py_INCREF(ufunc);
    }
    return tracer.inputs.Read({Source::Kind::kConstant, -1, 0, address})->value;
  }
  trace::Unsupported(std::string("`") + info.name + "` in these dtypes");
}

}  // namespace stillframe::numpy
