#include "frame_eval/trace/term.h"

#include "absl/strings/str_cat.h"
#include "frame_eval/guards/inputs.h"

namespace stillframe::trace {
namespace {

std::string DescribeObject(PyObject* object) {
  if (object == Py_None) return "`None`";
  if (PyArray_CheckExact(object)) {
    return "an array of dtype " + ToString(AsObject(PyArray_DESCR(AsArray(object))));
  }
  if (PyLong_CheckExact(object)) return "an int of more than 64 bits";
  // Only where reading a name runs none of the user's code.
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

std::string Describe(const Term* term) {
  switch (term->form) {
    case Form::kConstant:
    case Form::kInput:
      return DescribeObject(term->object);
    case Form::kPythonScalar:
      if (term->dtype() == DType::kBool) return "a bool";
      return IsFloat(term->dtype()) ? "a float" : "an int";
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
      return absl::StrCat("the method `", ToString(term->object), "`");
    case Form::kFunction:
      return "a function";
    default:
      return "this value";
  }
}

const Term* TermFactory::Numpy(ir::Value* value) {
  if (!value->is_array()) return Make({Form::kNumpyScalar, value});
  return Make({.form = Form::kArray, .value = value, .writeable = true});
}

const Term* TermFactory::ViewOf(const Term* array, ir::Value* view) {
  return Make({.form = Form::kArray, .value = view, .writeable = array->writeable});
}

const Term* TermFactory::Constant(PyObject* object) {
  const Guard::Kind kind = Guard::Of(object).kind;
  if (kind == Guard::Kind::kBool) return Bool(object == Py_True);
  if (kind == Guard::Kind::kInt) return Int(PyLong_AsLongLong(object));
  if (kind == Guard::Kind::kFloat) {
    return Python(builder_.Float(DType::kFloat64, PyFloat_AS_DOUBLE(object)));
  }
  kept_.push_back(PyRef::Borrow(object));
  if (!PyTuple_CheckExact(object)) return Make({.form = Form::kConstant, .object = object});
  Terms items;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i) {
    items.push_back(Constant(PyTuple_GET_ITEM(object, i)));
  }
  return Tuple(std::move(items));
}

}  // namespace stillframe::trace
