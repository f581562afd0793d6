#include "frame_eval/capture/paths/unions.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/support/numpy.h"

#include <algorithm>

namespace stillframe::capture {
namespace {

using trace::Term;
using trace::Terms;

// Two terms are of one case if this is equal.
auto CaseOf(const Term* term) {
  const ir::Type type = term->is_numeric() ? term->value->type : ir::Type();
  const bool is_input = term->form == Form::kInput;
  return std::tuple(term->form, type.dtype, type.rank(), type.UnitAxes(), type.layout.order,
                    type.layout.packing, term->writeable, term->is_locked,
                    is_input ? term->input : term->sentinel(),
                    term->form == Form::kConstant ? term->object : nullptr);
}

// Arrays of every class are views of this one, where they stand for nothing.
ir::Value* PlaceholderArray(trace::Tracer& tracer) {
  static PyObject* array = nullptr;
  const npy_intp length = 1;
  if (array == nullptr) array = PyArray_ZEROS(1, &length, NPY_COMPLEX128, 0);
  if (array == nullptr) throw std::bad_alloc();
  return tracer.inputs.Read({Source::Kind::kConstant, -1, 0, PyRef::Borrow(array)})->value;
}

// A term of the same case, for a path on which the tag chooses another.
const Term* Unused(trace::Tracer& tracer, const Term* wanted) {
  if (wanted->value == nullptr || wanted->sentinel() >= 0) return wanted;
  ir::Builder& builder = tracer.builder;
  if (!wanted->is_array())
    return tracer.terms.Make({.form = wanted->form,
                              .value = builder.Cast(builder.Int(0), wanted->dtype()),
                              .is_computed = true});
  ir::Values shape = wanted->shape();
  for (ir::Value*& extent : shape) extent = builder.Int(extent->Is(1) ? 1 : 0);
  return tracer.terms.Make(
      {.form = Form::kArray,
       .value =
           ir::Restride(builder, PlaceholderArray(tracer), wanted->dtype(), builder.Int(0), shape,
                        ir::Values(shape.size(), builder.Int(0)), wanted->value->type.layout),
       .writeable = wanted->writeable,
       .is_locked = wanted->is_locked});
}

Terms OwnCases(const Term* term) { return term->form == Form::kEither ? term->items : Terms{term}; }

}  // namespace

bool CanBeTagged(const Term* term) {
  return term->is_scalar() || term->Is(Py_None) || term->form == Form::kEmpty ||
         term->form == Form::kEither;
}

Terms CasesOf(const Terms& terms) {
  Terms cases;
  for (const Term* term : terms) std::ranges::copy(OwnCases(term), std::back_inserter(cases));
  std::ranges::sort(cases, {}, CaseOf);
  cases.erase(std::ranges::unique(cases, {}, CaseOf).begin(), cases.end());
  return cases;
}

const Term* Tag(trace::Tracer& tracer, const Term* term, const Terms& cases) {
  const Terms own = OwnCases(term);
  if (own.size() == cases.size()) return term;
  ir::Builder& builder = tracer.builder;
  Term either = {.form = Form::kEither};
  for (const Term* wanted : cases) {
    const auto found = std::ranges::find(own, CaseOf(wanted), CaseOf);
    if (found == own.end()) {
      either.items.push_back(Unused(tracer, wanted));
      continue;
    }
    ir::Value* tag = builder.Int(std::ssize(either.items));
    either.value =
        either.value == nullptr
            ? tag
            : builder.Select(builder.Equal(term->value, builder.Int(found - own.begin())), tag,
                             either.value);
    either.items.push_back(*found);
  }
  return tracer.terms.Make(std::move(either));
}

}  // namespace stillframe::capture
