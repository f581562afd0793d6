// What capture knows about a Python value.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "codegen/ir/builder.h"
#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/guards/guard.h"

namespace stillframe::capture::core {

struct AbstractValue;
using AbstractValues = std::vector<const AbstractValue*>;

// Terms never change. One term is one object: it is made once however often a snapshot holds it.
struct AbstractValue {
  Form form = Form::kEmpty;
  ir::Value* ir_value = nullptr;  // Of a scalar or an array.
  // See `Form`. For `kInput`, the object of this call: only what is guarded may be read from it.
  PyObject* object = nullptr;
  AbstractValues items = {};  // See `Form`. A cell's contents are in the state.
  int input = -1;             // The input that it is, in any form.
  int cell = -1;           // A cell's number, or a range iterator's in `RetryHints::range_sites`.
  bool writeable = false;  // Of an array.
  bool is_locked = false;  // A view that is read-only even if its base is not.
  // The array may be a view that has no object yet, so that only this term says which one it is.
  bool may_be_view = false;
  // An input that has the bits of other floats, as every NaN may. Where paths join, it is kept
  // apart from those by a tag, so that it leaves the region as the object that it came in as.
  bool is_sentinel = false;
  bool is_computed = false;  // A joined number that arithmetic has made on every path.
  // A loop with this iterator is unrolled; this dict holds keywords, and is unlikely to change.
  bool is_fixed = false;
  PyObject* literal = nullptr;  // The constant that a tuple is.

  // Of a generator that has started. `cell` is then the position after its `yield`.
  const cpython::Bytecode* suspended = nullptr;
  // Of a `kObject`. Its type is null until it has been looked at, and an input too if it can die.
  // A `kTuple` has the first two if it is named.
  PyTypeObject* type = nullptr;
  const AbstractValue* owner_class = nullptr;
  const AbstractValue* prediction = nullptr;  // See `TypePredictor`.
  int length = -1;                            // Of a tuple, if it is known.
  int born = 0;  // When the region has made it, by `Context::Now`; otherwise 0.

  bool is_python_scalar() const { return form == Form::kPythonScalar; }
  bool is_scalar() const { return is_python_scalar() || form == Form::kNumpyScalar; }
  bool is_array() const { return form == Form::kArray; }
  bool is_numeric() const { return is_scalar() || is_array(); }
  bool is_iterator() const { return form >= Form::kRangeIterator && form <= Form::kGenerator; }
  // Two such objects can be told apart by changing one.
  bool has_identity() const { return form >= Form::kList && form <= Form::kInstance; }
  // It cannot be changed, but `is` can tell it from an equal object, and only this term says which
  // object it is.
  bool has_identity_only_here() const {
    if (form == Form::kArray) return may_be_view && items.empty();
    return (form == Form::kTuple && !items.empty()) || form == Form::kSlice ||
           form == Form::kRange || form == Form::kFunction || form == Form::kPartial;
  }
  // The input that a sentinel is, or else -1.
  int sentinel() const { return is_sentinel ? input : -1; }
  // Whether a number may be one that came into the region as an object.
  bool may_be_loaded() const {
    const ir::Node* node = ir_value->node;
    return !is_computed && (node == nullptr || node->op == ir::Op::kHost ||
                            node->op == ir::Op::kBlock || node->op == ir::Op::kSelect);
  }
  bool is_real() const { return form >= Form::kConstant && form <= Form::kObject; }
  bool Is(const PyObject* constant) const { return form == Form::kConstant && object == constant; }
  // A constant or an input of exactly this type.
  bool IsObjectOf(const PyTypeObject* type) const {
    return (form == Form::kConstant || form == Form::kInput) && object != nullptr &&
           Py_TYPE(object) == type;
  }
  DType dtype() const { return ir_value->dtype(); }
  int rank() const { return ir_value->type.rank(); }
  const ir::Values& shape() const { return ir_value->type.shape; }
};

// An optional argument that was left out, or is `None`.
inline bool IsAbsent(const AbstractValue* value) { return value == nullptr || value->Is(Py_None); }

// Null if it is not known. A class that a `class` statement has made may be another at run time,
// and what matters about it has to be read through `RealObjects::ClassOf`.
PyTypeObject* TypeOf(const AbstractValue* value);

// Whether it is an `prelude.Positions`.
bool IsPositions(const AbstractValue* value);

// For messages: "a dict", "`print`", "an array of dtype complex128".
std::string Describe(const AbstractValue* value);

class AbstractValueFactory {
 public:
  explicit AbstractValueFactory(ir::Builder& builder) : builder_(builder) {}

  const AbstractValue* Make(AbstractValue operand) {
    return &values_.emplace_back(std::move(operand));
  }
  const AbstractValue* Empty() const { return &empty_; }
  const AbstractValue* Untouched() const { return &untouched_; }
  const AbstractValue* Python(ir::Value* scalar) { return Make({Form::kPythonScalar, scalar}); }
  const AbstractValue* Int(int64_t number) { return Python(builder_.Int(number)); }
  const AbstractValue* Bool(bool truth) { return Python(builder_.Bool(truth)); }
  const AbstractValue* None() { return Constant(Py_None); }
  // A NumPy scalar, or an array that may be written.
  const AbstractValue* Numpy(ir::Value* value);
  const AbstractValue* ViewOf(const AbstractValue* array, ir::Value* view);
  const AbstractValue* Compound(Form form, AbstractValues items) {
    return Make({.form = form, .items = std::move(items)});
  }
  const AbstractValue* Tuple(AbstractValues items) {
    return Compound(Form::kTuple, std::move(items));
  }
  // Numbers and tuples are taken apart.
  const AbstractValue* Constant(PyObject* object);
  const AbstractValue* Float(double number) {
    return Python(builder_.Float(DType::kFloat64, number));
  }
  // A number or an array for which the guard holds. `new_value` is asked for each of its values.
  AbstractValue Unboxed(const Guard& guard, absl::FunctionRef<ir::Value*(ir::Type)> new_value);
  // Keeps an object alive until the capture ends.
  PyObject* Keep(PyObject* object) { return kept_.emplace_back(PyRef::Borrow(object)).get(); }

  int CountKept(const PyObject* object) const {
    return static_cast<int>(std::ranges::count(kept_, object, &PyRef::get));
  }

 private:
  ir::Builder& builder_;
  AbstractValue empty_;
  AbstractValue untouched_ = {Form::kUntouched};
  std::deque<AbstractValue> values_;
  std::vector<PyRef> kept_;
};

}  // namespace stillframe::capture::core
