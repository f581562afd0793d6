// What arrays and dtypes say of themselves.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

const Term* Part(const Nd& self, bool is_imaginary) {
  Tracer& tracer = self.tracer();
  ir::Builder& builder = tracer.builder;
  const DType dtype = PartOf(self.dtype());
  if (!IsComplex(self.dtype())) {
    if (!is_imaginary) return self.term();
    if (self.term()->is_array()) trace::Unsupported("`.imag` of real numbers");
    return tracer.terms.Numpy(builder.Cast(builder.Int(0), dtype));
  }
  if (self.term()->is_scalar())
    return tracer.terms.Numpy(
        builder.Apply(is_imaginary ? Op::kImaginary : Op::kReal, {self.value()}));
  Values strides;
  for (int axis = 0; axis < self.rank(); ++axis) strides.push_back(self.stride(axis));
  return self
      .Restride(dtype, builder.Int(is_imaginary ? SizeOf(dtype) : 0), self.shape(), strides,
                {self.value()->type.layout.order, ir::Packing::kStrided})
      .term();
}

// A function whose result follows from dtypes alone, so that it can be called now.
trace::Handler OfDTypes(const std::string& name) {
  return [name](Tracer& tracer, const Call& call) {
    std::vector<PyObject*> arguments;
    for (const Term* argument : call.positional) {
      const bool has_dtype =
          name == "result_type" && argument->is_numeric() && !argument->is_python_scalar();
      if (arguments.emplace_back(has_dtype ? AsObject(DescrOf(argument->dtype()))
                                           : tracer.inputs.AsConstant(argument)) == nullptr)
        Refuse(call);
    }
    if (!call.keywords.empty()) Refuse(call);
    const PyRef result = PyRef::Steal(PyObject_Vectorcall(
        FindInModule("numpy", name.c_str()).get(), arguments.data(), arguments.size(), nullptr));
    if (!result) trace::Fails(TakeErrorText());
    if (PyArray_DescrCheck(result.get()) && !trace::IsPermanent(result.get())) Refuse(call);
    return tracer.terms.Constant(result.get());
  };
}

}  // namespace

const Term* GetAttribute(Tracer& tracer, const Term* numeric, const std::string& name) {
  trace::TermFactory& terms = tracer.terms;
  const Nd self(tracer, numeric);
  if (name == "shape") {
    Terms extents;
    for (Value* extent : numeric->shape()) extents.push_back(terms.Python(extent));
    return terms.Tuple(extents);
  }
  if (name == "size") return terms.Python(self.size());
  if (name == "ndim") return terms.Int(self.rank());
  if (name == "dtype") return terms.Constant(AsObject(DescrOf(self.dtype())));
  if (name == "itemsize") return terms.Int(SizeOf(self.dtype()));
  if (name == "nbytes")
    return terms.Python(
        tracer.builder.Multiply(self.size(), tracer.builder.Int(SizeOf(self.dtype()))));
  if (name == "T")
    return numeric->is_scalar() ? numeric : self.Transpose(ir::FortranOrder(self.rank())).term();
  if (name == "flat" && numeric->is_array() && numeric->value->type.IsCContiguous())
    return terms.Compound(Form::kFlat, {numeric});
  if (name == "mT" && self.rank() >= 2) return self.Move(self.rank() - 1, self.rank() - 2).term();
  return name == "real" || name == "imag" ? Part(self, name == "imag") : nullptr;
}

const Term* ConstantAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  if (owner->form != Form::kConstant) return nullptr;
  const auto is_a = [&](const char* type) {
    return owner->IsObjectOf(AsType(FindInModule("numpy", type).get()));
  };
  if (!PyArray_DescrCheck(owner->object) && !is_a("finfo") && !is_a("iinfo")) return nullptr;
  const PyRef value = FindAttribute(owner->object, ToString(name).c_str());
  if (!value || (PyCallable_Check(value.get()) != 0 && !PyType_Check(value.get())))
    trace::UnsupportedOn("`." + ToString(name) + "` of", owner);
  return tracer.terms.Constant(value.get());
}

bool IsPlainAttribute(const std::string& name) {
  constexpr std::array kNames = {"shape",   "size", "ndim", "dtype", "itemsize", "nbytes",
                                 "strides", "flat", "T",    "real",  "imag"};
  return std::ranges::count(kNames, name) != 0;
}

void AddAttributes(FunctionTable& table) {
  for (const std::string name : {"shape", "size", "ndim", "real", "imag"}) {
    table.AddNumpy(name, [name](Tracer& tracer, const Call& call) {
      const bool is_part = name == "real" || name == "imag";
      const auto [a] = call.Bind(1, {is_part ? "val" : "a"});
      if (is_part && !a->is_array() && a->form != Form::kNumpyScalar) Refuse(call);
      return GetAttribute(tracer, Nd(tracer, a).term(), name);
    });
  }
  for (const char* name :
       {"dtype", "finfo", "iinfo", "issubdtype", "promote_types", "result_type", "can_cast"})
    table.AddNumpy(name, OfDTypes(name));
  table.AddNumpy("isscalar", [](Tracer& tracer, const Call& call) {
    const auto [element] = call.Bind(1, {"element"});
    const bool is_scalar = element->is_scalar() || element->form == Form::kComplex;
    if (!is_scalar && !element->is_array() && TypeOf(element) != &PyList_Type &&
        TypeOf(element) != &PyTuple_Type)
      Refuse(call);
    return tracer.terms.Bool(is_scalar);
  });
  for (const auto& [name, wanted] :
       {std::pair("iscomplexobj", true), std::pair("isrealobj", false)}) {
    table.AddNumpy(name, [is_complex = wanted](Tracer& tracer, const Call& call) {
      return tracer.terms.Bool(IsComplex(Nd(tracer, call.Bind(1, {"x"})[0]).dtype()) == is_complex);
    });
  }
  for (const char* name : {"conj", "conjugate"}) {
    table.AddArrayMethod(
        name,
        [](Tracer& tracer, const Call& call) {
          const Nd self(tracer, call.Bind(1, {"/self"})[0]);
          return (IsComplex(self.dtype()) ? Apply("conjugate", {self}) : self).term();
        },
        FunctionTable::Effect::kWrites);
  }
  table.AddNumpy("angle", [](Tracer& tracer, const Call& call) {
    const Nd z = Nd::Strong(tracer, call.Bind(1, {"z"})[0]);
    return Apply("arctan2",
                 {IsComplex(z.dtype()) ? Nd(tracer, Part(z, true)) : z.Beside(0), z.Real()})
        .term();
  });
}

}  // namespace stillframe::numpy
