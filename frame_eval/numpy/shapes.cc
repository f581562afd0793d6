// What an array says of its shape, and views with another.
#include <algorithm>

#include "codegen/graph/arrays.h"
#include "frame_eval/numpy/expression.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Op;
using ir::Value;

constexpr const char* kViewOrCopy = "whether it copies depends on the strides";

// NumPy refuses an array whose size does not fit.
Value* Size(Tracer& tracer, const Term* numeric) {
  return tracer.builder.Assume(tracer.builder.Product(numeric->shape()), {0, INT64_MAX});
}

// Fills in the one extent that may be negative.
void CompleteShape(Tracer& tracer, ir::Values& shape, Value* size) {
  ir::Builder& builder = tracer.builder;
  Value* known = builder.Int(1);
  Value** unknown = nullptr;
  for (Value*& extent : shape) {
    Value* is_negative = builder.Less(extent, builder.Int(0));
    if (!is_negative->Is(1) && tracer.Speculate(builder.Not(is_negative), "a size is left open")) {
      is_negative = builder.Bool(false);
    }
    if (tracer.Decide(is_negative)) {
      if (std::exchange(unknown, &extent) != nullptr) trace::Fails("two sizes are left open");
      continue;
    }
    tracer.Check(builder.And(builder.LessEqual(extent, builder.Int(ir::kExtentRange.high)),
                             builder.Not(builder.Apply(Op::kMultiplyWraps, {known, extent}))),
                 "a size is too large");
    extent = builder.Assume(extent, ir::kExtentRange);
    known = builder.Multiply(known, extent);
  }
  if (unknown != nullptr) {
    tracer.Check(builder.Less(builder.Int(0), known), "an open size cannot be worked out");
    *unknown = builder.Assume(builder.Apply(Op::kFloorDivide, {size, known}), ir::kExtentRange);
    known = builder.Multiply(known, *unknown);
  }
  tracer.Check(builder.Equal(known, size), "a new shape has another size");
}

// With only axes of length 1 put in or taken out, a reshape is a view whatever the strides.
std::optional<ir::ViewMap> UnitAxesView(ir::Builder& builder, const Term* array,
                                        const ir::Values& shape) {
  ir::ViewMap map = {ir::ViewMap::Identity(builder, array->value).offsets, {}};
  const ir::Axes moving = ir::Without(ir::COrder(array->rank()), array->value->type.UnitAxes());
  const auto* next = moving.begin();
  for (Value* extent : shape) {
    if (extent->Is(1)) {
      map.axes.push_back({ir::ViewMap::kNewAxis, builder.Int(0), extent});
    } else if (next != moving.end() &&
               (extent == array->shape()[*next] || (moving.size() == 1 && extent->Is(-1)))) {
      map.axes.push_back({*next, builder.Int(1), array->shape()[*next]});
      ++next;
    } else {
      return std::nullopt;
    }
  }
  return next == moving.end() ? std::optional(map) : std::nullopt;
}

const Term* Reshape(Tracer& tracer, const Call& call, const Term* array, const Term* new_shape,
                    const Term* order) {
  RequireNumeric(call.name, array);
  ir::Values shape = ParseExtents(tracer, new_shape);
  if (array->is_scalar() && shape.empty()) return tracer.terms.Numpy(array->value);
  array = ToArray(tracer, array);
  if (ParseOrder(tracer, order, 'C') != 'C') CallNumpy(call, kViewOrCopy);
  if (!array->value->type.IsCContiguous()) {
    const std::optional<ir::ViewMap> map = UnitAxesView(tracer.builder, array, shape);
    if (!map.has_value()) CallNumpy(call, kViewOrCopy);
    return tracer.terms.ViewOf(array, ir::View(tracer.builder, array->value, *map));
  }
  CompleteShape(tracer, shape, Size(tracer, array));
  return tracer.terms.ViewOf(array, ir::Reshape(tracer.builder, array->value, shape));
}

// The methods take their numbers either as one sequence or one by one.
const Term* GatherArguments(Tracer& tracer, Call& call) {
  const Terms rest(call.positional.begin() + 1, call.positional.end());
  call.positional.resize(1);
  if (rest.empty()) return nullptr;
  return rest.size() == 1 ? rest[0] : tracer.terms.Tuple(rest);
}

const Term* ReshapeMethod(Tracer& tracer, Call call) {
  const Term* shape = GatherArguments(tracer, call);
  if (shape == nullptr) trace::Fails("a shape is missing");
  const auto [self, order] = call.Bind(1, {"/self", "*order"});
  return Reshape(tracer, call, self, shape, order);
}

Value* Flat(Tracer& tracer, Value* contiguous, const Term* array) {
  return ir::Reshape(tracer.builder, contiguous,
                     {tracer.builder.Assume(Size(tracer, array), ir::kExtentRange)});
}

const Term* Ravel(Tracer& tracer, const Call& call) {
  const auto [a, order] = call.Bind(1, {"a", "order"});
  if (!a->is_array()) trace::UnsupportedOn("`ravel` of", a);
  if (ParseOrder(tracer, order, 'C') != 'C' || !a->value->type.IsCContiguous())
    CallNumpy(call, kViewOrCopy);
  return tracer.terms.ViewOf(a, Flat(tracer, a->value, a));
}

const Term* Flatten(Tracer& tracer, const Call& call) {
  const auto [self] = call.Bind(1, {"/self"});
  if (!self->is_array()) trace::UnsupportedOn("`flatten` of", self);
  // The result must own its data, so it is the flat one that is allocated.
  Value* size = tracer.builder.Assume(Size(tracer, self), ir::kExtentRange);
  Value* flat =
      ir::NewArray(tracer.builder, self->dtype(), {size}, {0}, false, tracer.FailureExit());
  Write(tracer, ir::Reshape(tracer.builder, flat, self->shape()), Unwrap(tracer, self)->value);
  return tracer.terms.Numpy(flat);
}

const Term* Transpose(Tracer& tracer, const Term* array, const Term* axes) {
  ir::Axes permutation = ir::FortranOrder(array->rank());
  if (!IsAbsent(axes)) {
    permutation.clear();
    for (const Term* axis : tracer.objects.Items(axes).value_or(Terms{axes})) {
      permutation.push_back(ParseAxis(tracer, axis, array->rank()));
    }
    if (!std::ranges::is_permutation(permutation, ir::COrder(array->rank()))) {
      trace::Fails("the axes do not match the array");
    }
  }
  if (array->is_scalar()) return array;
  return tracer.terms.ViewOf(array, ir::Transpose(tracer.builder, array->value, permutation));
}

}  // namespace

ir::Values ParseExtents(Tracer& tracer, const Term* shape) {
  ir::Values extents;
  for (const Term* item : tracer.objects.Items(shape).value_or(Terms{shape})) {
    if (item->is_scalar() && !IsInteger(item->dtype())) trace::Fails("a size is no integer");
    if (extents.emplace_back(AsIndex(tracer, item)) == nullptr)
      trace::UnsupportedOn("a size given as", item);
  }
  if (extents.size() > kMaxRank) trace::Fails("an array has too many axes");
  return extents;
}

int ParseAxis(Tracer& tracer, const Term* axis, int rank) {
  if (axis->is_scalar() && !IsInteger(axis->dtype())) trace::Fails("an axis is no integer");
  const int64_t number = tracer.StaticInt(axis, "an axis");
  if (number < -rank || number >= rank) trace::Fails("an axis is out of bounds");
  return static_cast<int>(number < 0 ? number + rank : number);
}

char ParseOrder(Tracer& tracer, const Term* order, char if_absent) {
  if (IsAbsent(order)) return if_absent;
  PyObject* constant = tracer.inputs.AsConstant(order);
  const std::string letter = constant != nullptr ? ToString(constant) : "";
  if (letter.size() != 1 || letter.find_first_of("CFAK") != 0)
    trace::Unsupported("this `order`", "Use 'C', 'F' or 'K'.");
  return letter[0];
}

void CallNumpy(const Call& call, const std::string& why) {
  throw trace::Stop{ir::ExitKind::kLibraryCall, "`" + call.name + "`, since " + why};
}

const Term* GetAttribute(Tracer& tracer, const Term* numeric, const std::string& name) {
  trace::TermFactory& terms = tracer.terms;
  if (name == "shape") {
    Terms extents;
    for (Value* extent : numeric->shape()) extents.push_back(terms.Python(extent));
    return terms.Tuple(extents);
  }
  if (name == "size") return terms.Python(Size(tracer, numeric));
  if (name == "ndim") return terms.Int(numeric->rank());
  if (name == "dtype") return terms.Constant(AsObject(DescrOf(numeric->dtype())));
  if (name == "itemsize") return terms.Int(SizeOf(numeric->dtype()));
  if (name == "T") return Transpose(tracer, numeric, nullptr);
  return name == "real" ? numeric : nullptr;
}

void AddShapes(FunctionTable& table) {
  for (const std::string name : {"shape", "size", "ndim"}) {
    table.Add("numpy", name, [name](Tracer& tracer, const Call& call) {
      const auto [a] = call.Bind(1, {"a"});
      RequireNumeric(call.name, a);
      return GetAttribute(tracer, a, name);
    });
  }
  table.Add("numpy", "reshape", [](Tracer& tracer, const Call& call) {
    const auto [a, shape, order] = call.Bind(2, {"/a", "shape", "order"});
    return Reshape(tracer, call, a, shape, order);
  });
  table.AddArrayMethod("reshape", ReshapeMethod);
  table.Add("numpy", "ravel", Ravel);
  table.AddArrayMethod("ravel", Ravel);
  table.AddArrayMethod("flatten", Flatten);
  table.Add("numpy", "transpose", [](Tracer& tracer, const Call& call) {
    const auto [a, axes] = call.Bind(1, {"a", "axes"});
    if (!a->is_array()) trace::UnsupportedOn("`np.transpose` of", a);
    return Transpose(tracer, a, axes);
  });
  table.AddArrayMethod("transpose", [](Tracer& tracer, Call call) {
    const Term* axes = GatherArguments(tracer, call);
    return Transpose(tracer, call.Bind(1, {"/self"})[0], axes);
  });
}

}  // namespace stillframe::numpy
