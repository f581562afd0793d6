#include "frame_eval/capture/core/abstract_value.h"

#include "absl/strings/str_cat.h"
#include "frame_eval/guards/inputs.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

std::string DescribeObject(PyObject* object) {
  if (object == Py_None) return "`None`";
  if (PyArray_CheckExact(object)) {
    return "an array of dtype " + ToString(AsObject(PyArray_DESCR(AsArray(object))));
  }
  if (PyLong_CheckExact(object)) return "an int of more than 64 bits";
  // `__name__` is read only where that cannot run the user's code.
  const bool has_name = PyFunction_Check(object) || PyModule_CheckExact(object) ||
                        PyType_CheckExact(object) ||
                        (PyCallable_Check(object) != 0 && !PyMethod_Check(object) &&
                         !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE));
  if (const PyRef name = has_name ? FindAttribute(object, "__name__") : PyRef()) {
    return absl::StrCat("`", ToString(name.get()), "`");
  }
  return absl::StrCat("an object of type `", Py_TYPE(object)->tp_name, "`");
}

}  // namespace

PyTypeObject* TypeOf(const AbstractValue* value) {
  // clang-format off
  switch (value->form) {
    case Form::kConstant:
    case Form::kInput:       return Py_TYPE(value->object);
    case Form::kObject:      return value->type;
    case Form::kNumpyScalar: return DescrOf(value->dtype())->typeobj;
    case Form::kArray:       return &PyArray_Type;
    case Form::kComplex:     return &PyComplex_Type;
    case Form::kTuple:       return value->type != nullptr ? value->type : &PyTuple_Type;
    case Form::kList:        return &PyList_Type;
    case Form::kDict:        return &PyDict_Type;
    case Form::kInstance:    return AsType(value->items[0]->object);
    case Form::kSlice:       return &PySlice_Type;
    case Form::kFlat:        return &PyArrayIter_Type;
    case Form::kRange:       return &PyRange_Type;
    case Form::kFunction:    return &PyFunction_Type;
    case Form::kPythonScalar:
      if (value->dtype() == DType::kBool) return &PyBool_Type;
      return IsFloat(value->dtype()) ? &PyFloat_Type : &PyLong_Type;
    default:                 return nullptr;
  }
  // clang-format on
}

bool IsPositions(const AbstractValue* value) {
  const PyTypeObject* type = TypeOf(value);
  return type != nullptr && std::string_view(type->tp_name) == "Positions" &&
         type == AsType(FindInModule("stillframe._jit.prelude", "Positions").get());
}

std::string Describe(const AbstractValue* value) {
  if (value->is_iterator()) return "an iterator";
  switch (value->form) {
    case Form::kObject:
    case Form::kInstance:
    case Form::kComplex:
      if (TypeOf(value) == nullptr) return "a value that keeps changing its type";
      return absl::StrCat("an object of type `", TypeOf(value)->tp_name, "`");
    case Form::kConstant:
    case Form::kInput:
      return DescribeObject(value->object);
    case Form::kPythonScalar:
      if (value->dtype() == DType::kBool) return "a bool";
      return IsFloat(value->dtype()) ? "a float" : "an int";
    case Form::kNumpyScalar:
      return "a NumPy scalar";
    case Form::kArray:
      return "an array";
    case Form::kTuple:
      return "a tuple";
    case Form::kList:
      return "a list";
    case Form::kDict:
      return "a dict";
    case Form::kSlice:
      return "a slice";
    case Form::kRange:
      return "a range";
    case Form::kMethod:
      return absl::StrCat("the method `", ToString(value->object), "`");
    case Form::kFunction:
      return "a function";
    default:
      return "this value";
  }
}

const AbstractValue* AbstractValueFactory::Numpy(ir::Value* value) {
  if (!value->is_array()) return Make({Form::kNumpyScalar, value});
  return Make({.form = Form::kArray, .ir_value = value, .writeable = true});
}

const AbstractValue* AbstractValueFactory::ViewOf(const AbstractValue* array, ir::Value* view) {
  return Make({.form = Form::kArray,
               .ir_value = view,
               .writeable = array->writeable,
               .is_locked = array->is_locked,
               .may_be_view = true});
}

const AbstractValue* AbstractValueFactory::Constant(PyObject* object) {
  const Guard::Kind kind = Guard::Of(object).kind;
  if (kind == Guard::Kind::kBool) return Bool(object == Py_True);
  if (kind == Guard::Kind::kInt) return Int(PyLong_AsLongLong(object));
  if (kind == Guard::Kind::kFloat) return Float(PyFloat_AS_DOUBLE(object));
  if (kind == Guard::Kind::kComplex) {
    return Compound(Form::kComplex,
                    {Float(PyComplex_RealAsDouble(object)), Float(PyComplex_ImagAsDouble(object))});
  }
  if (kind == Guard::Kind::kNumpyScalar && IsFloat(Guard::Of(object).array.dtype))
    return Numpy(builder_.Float(Guard::Of(object).array.dtype, PyFloat_AsDouble(object)));
  Keep(object);
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return Compound(Form::kSlice,
                    {Constant(slice->start), Constant(slice->stop), Constant(slice->step)});
  }
  if (!PyTuple_CheckExact(object) || Py_SIZE(object) > tuning::kMostUnrolledItems)
    return Make({.form = Form::kConstant, .object = object});
  AbstractValues items;
  for (PyObject* item : ItemsOfSequence(object)) items.push_back(Constant(item));
  return Make({.form = Form::kTuple, .items = std::move(items), .literal = object});
}

AbstractValue AbstractValueFactory::Unboxed(const Guard& guard,
                                            absl::FunctionRef<ir::Value*(ir::Type)> new_value) {
  const auto scalar = [&](DType dtype) { return new_value(ir::Type::Scalar(dtype)); };
  switch (guard.kind) {
    case Guard::Kind::kBool:
      return {Form::kPythonScalar, scalar(DType::kBool)};
    case Guard::Kind::kInt:
      return {Form::kPythonScalar, scalar(DType::kInt64)};
    case Guard::Kind::kFloat:
      return {Form::kPythonScalar, scalar(DType::kFloat64)};
    case Guard::Kind::kComplex:
      return {.form = Form::kComplex,
              .items = {Python(scalar(DType::kFloat64)), Python(scalar(DType::kFloat64))}};
    case Guard::Kind::kNumpyScalar:
      return {Form::kNumpyScalar, scalar(guard.array.dtype)};
    default:
      break;
  }
  const ArrayClass& array = guard.array;
  ir::Values shape(array.rank, builder_.Int(1));
  for (const int axis : ir::Without(ir::COrder(array.rank), array.unit_axes)) {
    shape[axis] = scalar(DType::kInt64);
    if (!shape[axis]->is_constant()) shape[axis]->range = ir::kExtentRange;
  }
  return {.form = Form::kArray,
          .ir_value = new_value(ir::Type::Array(array.dtype, shape, array.layout)),
          .writeable = array.writeable};
}

}  // namespace stillframe::capture::core
