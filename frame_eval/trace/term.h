// What capture knows about a Python value.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "codegen/graph/builder.h"
#include "frame_eval/exits/recipe.h"

namespace stillframe::trace {

struct Term;
using Terms = std::vector<const Term*>;

// Terms never change. One term is one object: it is made once however often a snapshot holds it.
struct Term {
  Form form = Form::kEmpty;
  ir::Value* value = nullptr;  // Of a scalar or an array.
  // See `Form`. For `kInput`, the object of this call: only what is guarded may be read from it.
  PyObject* object = nullptr;
  Terms items = {};        // See `Form`. A cell's contents are in the state.
  int input = -1;          // The input that it is, in any form.
  int cell = -1;           // A cell's number.
  bool writeable = false;  // Of an array.

  bool is_python_scalar() const { return form == Form::kPythonScalar; }
  bool is_scalar() const { return is_python_scalar() || form == Form::kNumpyScalar; }
  bool is_array() const { return form == Form::kArray; }
  bool is_numeric() const { return is_scalar() || is_array(); }
  bool is_iterator() const { return form >= Form::kRangeIterator && form <= Form::kZip; }
  bool Is(const PyObject* constant) const { return form == Form::kConstant && object == constant; }
  // A constant or an input of exactly this type.
  bool IsObjectOf(const PyTypeObject* type) const {
    return (form == Form::kConstant || form == Form::kInput) && object != nullptr &&
           Py_TYPE(object) == type;
  }
  DType dtype() const { return value->dtype(); }
  int rank() const { return value->type.rank(); }
  const ir::Values& shape() const { return value->type.shape; }
};

// An optional argument that was left out, or is `None`.
inline bool IsAbsent(const Term* term) { return term == nullptr || term->Is(Py_None); }

// For messages: "a dict", "`print`", "an array of dtype complex128".
std::string Describe(const Term* term);

class TermFactory {
 public:
  explicit TermFactory(ir::Builder& builder) : builder_(builder) {}

  const Term* Make(Term term) { return &terms_.emplace_back(std::move(term)); }
  const Term* Empty() const { return &empty_; }
  const Term* Python(ir::Value* scalar) { return Make({Form::kPythonScalar, scalar}); }
  const Term* Int(int64_t number) { return Python(builder_.Int(number)); }
  const Term* Bool(bool truth) { return Python(builder_.Bool(truth)); }
  const Term* None() { return Constant(Py_None); }
  // A NumPy scalar, or an array that may be written.
  const Term* Numpy(ir::Value* value);
  const Term* ViewOf(const Term* array, ir::Value* view);
  const Term* Compound(Form form, Terms items) {
    return Make({.form = form, .items = std::move(items)});
  }
  const Term* Tuple(Terms items) { return Compound(Form::kTuple, std::move(items)); }
  // Numbers and tuples are taken apart.
  const Term* Constant(PyObject* object);

 private:
  ir::Builder& builder_;
  Term empty_;
  std::deque<Term> terms_;
  std::vector<PyRef> kept_;
};

}  // namespace stillframe::trace
