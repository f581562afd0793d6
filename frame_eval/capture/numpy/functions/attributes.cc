// Captures the attributes of arrays and dtypes, and the functions that query them, such as
// `np.shape`, `np.real` and `np.result_type`. Most of them fold to constants or become views.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

const AbstractValue* Part(const Nd& self, bool is_imaginary) {
  Context& context = self.context();
  ir::Builder& builder = context.builder;
  const DType dtype = PartOf(self.dtype());
  if (!IsComplex(self.dtype())) {
    if (!is_imaginary) return self.abstract_value();
    if (self.abstract_value()->is_array()) core::BailOut(Reason::kImagOfRealNumbers);
    return context.values.Numpy(builder.Cast(builder.Int(0), dtype));
  }
  if (self.abstract_value()->is_scalar())
    return context.values.Numpy(
        builder.Apply(is_imaginary ? Op::kImaginary : Op::kReal, {self.value()}));
  Values strides;
  for (int axis = 0; axis < self.rank(); ++axis) strides.push_back(self.stride(axis));
  return self
      .Restride(dtype, builder.Int(is_imaginary ? SizeOf(dtype) : 0), self.shape(), strides,
                {self.value()->type.layout.order, ir::Packing::kStrided})
      .abstract_value();
}

// Returns a handler that calls the function at compile time, since its result depends only on
// dtypes.
core::Handler OfDTypes(const std::string& name) {
  return [name](Context& context, const Call& call) {
    std::vector<PyObject*> arguments;
    for (const AbstractValue* argument : call.positional) {
      const bool has_dtype =
          name == "result_type" && argument->is_numeric() && !argument->is_python_scalar();
      if (arguments.emplace_back(has_dtype ? AsObject(DescrOf(argument->dtype()))
                                           : context.inputs.AsConstant(argument)) == nullptr)
        Refuse(call);
    }
    if (!call.keywords.empty()) Refuse(call);
    const PyRef result = PyRef::Steal(PyObject_Vectorcall(
        FindInModule("numpy", name.c_str()).get(), arguments.data(), arguments.size(), nullptr));
    if (!result) core::BailOut({Reason::kPythonError, TakeErrorText()});
    if (PyArray_DescrCheck(result.get()) && !IsPermanent(result.get())) Refuse(call);
    return context.values.Constant(result.get());
  };
}

}  // namespace

const AbstractValue* GetAttribute(Context& context, const AbstractValue* numeric,
                                  const std::string& name) {
  core::AbstractValueFactory& values = context.values;
  const Nd self(context, numeric);
  if (name == "shape") {
    AbstractValues extents;
    for (Value* extent : numeric->shape()) extents.push_back(values.Python(extent));
    return values.Tuple(extents);
  }
  if (name == "size") return values.Python(self.size());
  if (name == "ndim") return values.Int(self.rank());
  if (name == "dtype") return values.Constant(AsObject(DescrOf(self.dtype())));
  if (name == "itemsize") return values.Int(SizeOf(self.dtype()));
  if (name == "nbytes")
    return values.Python(
        context.builder.Multiply(self.size(), context.builder.Int(SizeOf(self.dtype()))));
  if (name == "T")
    return numeric->is_scalar() ? numeric
                                : self.Transpose(ir::FortranOrder(self.rank())).abstract_value();
  if (name == "flat" && numeric->is_array() && numeric->ir_value->type.IsCContiguous())
    return values.Compound(Form::kFlat, {numeric});
  if (name == "mT" && self.rank() >= 2)
    return self.Move(self.rank() - 1, self.rank() - 2).abstract_value();
  return name == "real" || name == "imag" ? Part(self, name == "imag") : nullptr;
}

const AbstractValue* ConstantAttribute(Context& context, const AbstractValue* owner,
                                       PyObject* name) {
  if (owner->form != Form::kConstant) return nullptr;
  const auto is_a = [&](const char* type) {
    return owner->IsObjectOf(AsType(FindInModule("numpy", type).get()));
  };
  if (!PyArray_DescrCheck(owner->object) && !is_a("finfo") && !is_a("iinfo")) return nullptr;
  const PyRef value = FindAttribute(owner->object, ToString(name).c_str());
  if (!value || (PyCallable_Check(value.get()) != 0 && !PyType_Check(value.get())))
    core::BailOutOn({Reason::kArrayAttribute, ToString(name)}, owner);
  return context.values.Constant(value.get());
}

bool IsPlainAttribute(const std::string& name) {
  constexpr std::array kNames = {"shape",   "size", "ndim", "dtype", "itemsize", "nbytes",
                                 "strides", "flat", "T",    "real",  "imag"};
  return std::ranges::count(kNames, name) != 0;
}

void AddAttributes(FunctionTable& table) {
  for (const std::string name : {"shape", "size", "ndim", "real", "imag"}) {
    table.AddNumpy(name, [name](Context& context, const Call& call) {
      const bool is_part = name == "real" || name == "imag";
      const auto [a] = call.Bind(1, {is_part ? "val" : "a"});
      if (is_part && !a->is_array() && a->form != Form::kNumpyScalar) Refuse(call);
      return GetAttribute(context, Nd(context, a).abstract_value(), name);
    });
  }
  for (const char* name :
       {"dtype", "finfo", "iinfo", "issubdtype", "promote_types", "result_type", "can_cast"})
    table.AddNumpy(name, OfDTypes(name));
  table.AddNumpy("isscalar", [](Context& context, const Call& call) {
    const auto [element] = call.Bind(1, {"element"});
    const bool is_scalar = element->is_scalar() || element->form == Form::kComplex;
    if (!is_scalar && !element->is_array() && TypeOf(element) != &PyList_Type &&
        TypeOf(element) != &PyTuple_Type)
      Refuse(call);
    return context.values.Bool(is_scalar);
  });
  for (const auto& [name, wanted] :
       {std::pair("iscomplexobj", true), std::pair("isrealobj", false)}) {
    table.AddNumpy(name, [is_complex = wanted](Context& context, const Call& call) {
      return context.values.Bool(IsComplex(Nd(context, call.Bind(1, {"x"})[0]).dtype()) ==
                                 is_complex);
    });
  }
  for (const char* name : {"conj", "conjugate"}) {
    table.AddArrayMethod(
        name,
        [](Context& context, const Call& call) {
          const Nd self(context, call.Bind(1, {"/self"})[0]);
          return (IsComplex(self.dtype()) ? Apply("conjugate", {self}) : self).abstract_value();
        },
        FunctionTable::Effect::kWrites);
  }
  table.AddNumpy("angle", [](Context& context, const Call& call) {
    const Nd z = Nd::Strong(context, call.Bind(1, {"z"})[0]);
    return Apply("arctan2",
                 {IsComplex(z.dtype()) ? Nd(context, Part(z, true)) : z.AsOperand(0), z.Real()})
        .abstract_value();
  });
}

}  // namespace stillframe::capture::numpy
