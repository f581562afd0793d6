// Defines what capture knows about a Python value, and the factory that owns such descriptions.
//
// Capture runs bytecode over abstract values. A number or an array is a value of the graph. A new
// tuple, list, instance or iterator is virtual: only its parts are tracked, and no object is built
// unless it escapes. `Form`, in deopt/deopt_value.h, lists the kinds and the items of each.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "codegen/ir/builder.h"
#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/feedback/profile.h"
#include "frame_eval/guards/guard.h"

namespace stillframe::capture::core {

struct AbstractValue;
using AbstractValues = std::vector<const AbstractValue*>;

// An abstract value is immutable, and its address stands for the Python object's identity. However
// often a snapshot refers to it, deoptimisation builds one object.
struct AbstractValue {
  Form form = Form::kEmpty;
  // The scalar or array itself, the tag of a `kUnion`, or the address of a `kObject`.
  ir::Value* ir_value = nullptr;
  // See `Form`. For `kInput` it is the object of the call being captured. Other calls pass other
  // objects, so capture may rely only on the properties that a guard checks.
  PyObject* object = nullptr;
  // See `Form`. The contents of a cell are not here but in `FrameState::cells`.
  AbstractValues items = {};
  // The number of the region's input that this value is, whatever its form, or else -1.
  int input = -1;
  // A cell's key in `FrameState::cells`, or a range iterator's number in `RetryHints::range_sites`.
  int cell = -1;
  bool writeable = false;  // The array's `writeable` flag.
  bool is_locked = false;  // The array is a view that is read-only even if its base is not.
  // The array may be a view for which no object exists yet; see `has_virtual_identity`.
  bool may_be_view = false;
  // The number comes from a join, and is the result of arithmetic on every incoming path.
  bool is_computed = false;
  // For an iterator, its loop is unrolled. For a dict, it holds keyword arguments and so is
  // unlikely to change.
  bool is_fixed = false;
  // The constant object that a virtual tuple was made from, if any.
  PyObject* literal = nullptr;
  // For a float, the address of the object that it was loaded from, which is 0 at run time if it
  // was computed. It is there only if the float may be a NaN or an infinity that its bits do not
  // identify, and lets that leave the region as the object that it came in as.
  ir::Value* box = nullptr;

  // The code of a generator that has started. `cell` is then the position after its `yield`.
  const cpython::Bytecode* suspended = nullptr;
  // The class of a named tuple or a `kObject`. The latter's is null until it has been checked.
  PyTypeObject* type = nullptr;
  // The same class as an input of the region, if it is one that can be garbage collected.
  const AbstractValue* class_input = nullptr;
  // A value that a `kObject` is likely to resemble; see `TypePredictor`.
  const AbstractValue* prediction = nullptr;
  // The classes that a `kObject` is likely to have, if it has not been checked yet.
  const FeedbackSlot* feedback = nullptr;
  bool is_not_none = false;  // Such an object has been tested, and is not `None`.
  // The length of a `kObject` that is a tuple, or -1 if it is not known.
  int length = -1;
  // The time, by `HeapState::Now`, at which the region created this real object, or else 0.
  int created_at = 0;

  bool is_python_scalar() const { return form == Form::kPythonScalar; }
  bool is_scalar() const { return is_python_scalar() || form == Form::kNumpyScalar; }
  bool is_array() const { return form == Form::kArray; }
  bool is_numeric() const { return is_scalar() || is_array(); }
  bool is_iterator() const { return IsIterator(form); }
  // Whether it is a mutable virtual object, so that a change is seen through every reference to it.
  bool has_identity() const { return IsMutableContainer(form); }
  // Whether it is a view or an immutable virtual object. `is` can tell it from an equal object, and
  // nothing at run time records which one it is: only the address of this abstract value does.
  bool has_virtual_identity() const {
    if (form == Form::kArray) return may_be_view && items.empty();
    return (form == Form::kTuple && !items.empty()) || form == Form::kSlice ||
           form == Form::kRange || form == Form::kFunction || form == Form::kPartial;
  }
  bool is_float() const { return is_scalar() && IsFloat(dtype()); }
  // Whether a number may have been unboxed from an existing object, rather than computed.
  bool may_be_loaded() const {
    const ir::Node* node = ir_value->node;
    return !is_computed &&
           (node == nullptr || node->op == ir::Op::kHost || node->op == ir::Op::kArguments ||
            node->op == ir::Op::kBlock || node->op == ir::Op::kSelect);
  }
  // Whether it is an object of which only the address is known.
  bool is_unchecked() const { return form == Form::kObject && type == nullptr; }
  bool is_real() const { return IsRealObject(form); }
  bool Is(const PyObject* constant) const { return form == Form::kConstant && object == constant; }
  // Whether it is a constant or an input of exactly this type.
  bool IsObjectOf(const PyTypeObject* type) const {
    return (form == Form::kConstant || form == Form::kInput) && object != nullptr &&
           Py_TYPE(object) == type;
  }
  DType dtype() const { return ir_value->dtype(); }
  int rank() const { return ir_value->type.rank(); }
  const ir::Values& shape() const { return ir_value->type.shape; }
};

// Whether an optional argument was left out or is `None`.
inline bool IsAbsent(const AbstractValue* value) { return value == nullptr || value->Is(Py_None); }

// Returns null if the type is not known. A class defined in Python may be a different object in a
// later call, so its properties have to be read, and guarded, through `RealObjects::ClassOf`.
PyTypeObject* TypeOf(const AbstractValue* value);

// Whether it is a `Positions` of _jit/prelude.py, which stands for the items of `np.ndindex`.
bool IsPositions(const AbstractValue* value);

// Describes the value for a message, as "a dict", "`print`" or "an array of dtype complex128".
std::string Describe(const AbstractValue* value);

// Makes abstract values, which live until the attempt at a capture ends.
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
  // Wraps a value of the graph as a NumPy scalar or a writeable array.
  const AbstractValue* Numpy(ir::Value* value);
  const AbstractValue* ViewOf(const AbstractValue* array, ir::Value* view);
  const AbstractValue* Compound(Form form, AbstractValues items) {
    return Make({.form = form, .items = std::move(items)});
  }
  const AbstractValue* Tuple(AbstractValues items) {
    return Compound(Form::kTuple, std::move(items));
  }
  // Numbers become constants of the graph. Slices and short tuples become virtual.
  const AbstractValue* Constant(PyObject* object);
  const AbstractValue* Float(double number) {
    return Python(builder_.Float(DType::kFloat64, number));
  }
  // Makes a tagged union of a Python int and a Python float.
  const AbstractValue* IntOrFloat(ir::Value* is_int, ir::Value* integer, ir::Value* real) {
    return Make({.form = Form::kUnion,
                 .ir_value = builder_.Select(is_int, builder_.Int(0), builder_.Int(1)),
                 .items = {Python(integer), Python(real)}});
  }
  // Makes a number or an array of the class that the guard describes. `new_value` supplies each of
  // the graph's values for it: for an array, the extents that are not 1 and then the array.
  AbstractValue Unboxed(const Guard& guard, absl::FunctionRef<ir::Value*(ir::Type)> new_value);
  // Keeps an object alive until the capture ends.
  PyObject* Keep(PyObject* object) { return kept_.emplace_back(PyRef::Borrow(object)).get(); }

  // How many references to the object `Keep` holds. A trial deletion has to discount them.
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
