#include "frame_eval/capture/paths/unions.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/support/numpy.h"

#include <algorithm>
#include <span>

namespace stillframe::capture {
namespace {

using core::AbstractValue;
using core::AbstractValues;

// Two values belong to the same case of a union if this key is equal.
auto CaseOf(const AbstractValue* value) {
  static const auto* const no_type = new ir::Type();
  const ir::Type& type = value->is_numeric() ? value->ir_value->type : *no_type;
  const bool is_input = value->form == Form::kInput;
  return std::make_tuple(value->form, type.dtype, type.rank(), type.UnitAxes(),
                         std::cref(type.layout.order), type.layout.packing, value->writeable,
                         value->is_locked, is_input ? value->input : -1,
                         value->form == Form::kConstant ? value->object : nullptr);
}

// An unused case that is an array, of whatever class, is a dummy view of this one.
ir::Value* PlaceholderArray(core::Context& context) {
  static PyObject* array = nullptr;
  const npy_intp length = 1;
  if (array == nullptr) array = PyArray_ZEROS(1, &length, NPY_COMPLEX128, 0);
  if (array == nullptr) throw std::bad_alloc();
  return context.inputs.Read({Source::Kind::kConstant, -1, 0, PyRef::Borrow(array)})->ir_value;
}

// Makes a dummy value of the wanted case, for a path on which the tag selects another case.
const AbstractValue* DummyOfCase(core::Context& context, const AbstractValue* wanted) {
  if (wanted->ir_value == nullptr) return wanted;
  ir::Builder& builder = context.builder;
  if (!wanted->is_array())
    return context.values.Make({.form = wanted->form,
                                .ir_value = builder.Cast(builder.Int(0), wanted->dtype()),
                                .is_computed = true});
  ir::Values shape = wanted->shape();
  for (ir::Value*& extent : shape) extent = builder.Int(extent->Is(1) ? 1 : 0);
  return context.values.Make(
      {.form = Form::kArray,
       .ir_value =
           ir::Restride(builder, PlaceholderArray(context), wanted->dtype(), builder.Int(0), shape,
                        ir::Values(shape.size(), builder.Int(0)), wanted->ir_value->type.layout),
       .writeable = wanted->writeable,
       .is_locked = wanted->is_locked});
}

// The result may refer to the argument.
std::span<const AbstractValue* const> OwnCases(const AbstractValue* const& value) {
  return value->form == Form::kUnion ? std::span(value->items) : std::span(&value, 1);
}

}  // namespace

bool CanBeTagged(const AbstractValue* value) {
  return value->is_scalar() || value->Is(Py_None) || value->form == Form::kEmpty ||
         value->form == Form::kUnion;
}

bool AddsCase(const AbstractValue* value, const AbstractValue* other) {
  const std::span own = OwnCases(value);
  return other != value && std::ranges::any_of(OwnCases(other), [own](const AbstractValue* added) {
           return std::ranges::find(own, CaseOf(added), CaseOf) == own.end();
         });
}

AbstractValues CasesOf(const AbstractValues& values) {
  AbstractValues cases;
  for (const AbstractValue* value : values)
    std::ranges::copy(OwnCases(value), std::back_inserter(cases));
  std::ranges::sort(cases, {}, CaseOf);
  cases.erase(std::ranges::unique(cases, {}, CaseOf).begin(), cases.end());
  return cases;
}

const AbstractValue* Tag(core::Context& context, const AbstractValue* value,
                         const AbstractValues& cases) {
  const std::span own = OwnCases(value);
  if (own.size() == cases.size()) return value;
  ir::Builder& builder = context.builder;
  AbstractValue tagged = {.form = Form::kUnion};
  for (const AbstractValue* wanted : cases) {
    const auto found = std::ranges::find(own, CaseOf(wanted), CaseOf);
    if (found == own.end()) {
      tagged.items.push_back(DummyOfCase(context, wanted));
      continue;
    }
    ir::Value* tag = builder.Int(std::ssize(tagged.items));
    tagged.ir_value =
        tagged.ir_value == nullptr
            ? tag
            : builder.Select(builder.Equal(value->ir_value, builder.Int(found - own.begin())), tag,
                             tagged.ir_value);
    tagged.items.push_back(*found);
  }
  return context.values.Make(std::move(tagged));
}

}  // namespace stillframe::capture
