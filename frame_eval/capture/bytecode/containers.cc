// Indexing and lengths: which kind of container is meant.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

bool Holds(const Term* term, const Term* wanted) {
  return term == wanted || std::ranges::any_of(term->items, [wanted](const Term* item) {
           return Holds(item, wanted);
         });
}

// Null unless it is a numeric field of a structured array that is there on entry.
const Term* Field(Tracer& tracer, const Term* container, const Term* key) {
  PyObject* name = container->IsObjectOf(&PyArray_Type) && key->IsObjectOf(&PyUnicode_Type)
                       ? tracer.inputs.AsConstant(key)
                       : nullptr;
  const Term* field =
      name != nullptr ? tracer.inputs.Read(Source::Kind::kField, container, 0, name) : nullptr;
  return field != nullptr && field->is_array() ? field : nullptr;
}

bool IsFlatElement(const Term* container, const Term* key) {
  return container->form == Form::kFlat && key->is_scalar() && IsInteger(key->dtype());
}

// An index with ints for the members of enums, and with real tuples taken apart.
const Term* PlainIndex(Tracer& tracer, const Term* key) {
  key = tracer.Settle(key);
  if (key->form != Form::kTuple && key->form != Form::kSlice)
    return AsBuiltIn(tracer, key, Name<"__index__">());
  Terms items = key->items;
  for (const Term*& item : items) item = PlainIndex(tracer, item);
  return items == key->items ? key : tracer.terms.Compound(key->form, items);
}

}  // namespace

const Term* GetItem(Tracer& tracer, const Term* container, const Term* key) {
  if (const Term* field = Field(tracer, container, key)) return field;
  if (IsFlatElement(container, key))
    return numpy::GetItem(tracer, numpy::FlatView(tracer, container), key);
  if (container->is_python_scalar()) trace::Fails("a number is indexed");
  if (container->is_numeric()) return numpy::GetItem(tracer, container, PlainIndex(tracer, key));
  if (IsDict(container)) return GetEntry(tracer, container, key);
  if (IsSequence(tracer, container))
    return GetFromSequence(tracer, container, PlainIndex(tracer, key));
  const PyTypeObject* type = TypeOf(container);
  if (type != &PyUnicode_Type && type != &PyRange_Type && type != objects::DequeType())
    trace::UnsupportedOn("indexing", container);
  const PlainCall get =
      PlainCall::Of("operator", "getitem", "it", {container, PlainIndex(tracer, key)});
  return type == &PyUnicode_Type
             ? get.Text(tracer)
             : get.Load(tracer, key->form == Form::kSlice ? container
                                                          : tracer.objects.models.Item(container));
}

void SetItem(Tracer& tracer, const Term* container, const Term* key, const Term* value) {
  if (const Term* field = Field(tracer, container, key))
    return SetItem(tracer, field, tracer.terms.Constant(Py_Ellipsis), value);
  if (IsFlatElement(container, key) && value->is_scalar())
    return numpy::SetItem(tracer, numpy::FlatView(tracer, container), key, value);
  if (container->is_array())
    return numpy::SetItem(tracer, container, PlainIndex(tracer, key), tracer.Settle(value));
  if (IsDict(container)) return SetEntry(tracer, container, key, value);
  if (IsList(container)) return SetInList(tracer, container, PlainIndex(tracer, key), value);
  if (TypeOf(container) != objects::DequeType())
    trace::UnsupportedOn("assignment to an item of", container);
  PlainCall::Of("operator", "setitem", "mta", {container, key, value}).Perform(tracer);
}

void DeleteItem(Tracer& tracer, const Term* container, const Term* key) {
  if (!IsDict(container) && !IsList(container))
    trace::UnsupportedOn("`del` of an item of", container);
  if (key->form == Form::kSlice) {
    PlainCall::Of("operator", "delitem", "mt", {container, key}).Perform(tracer);
  } else {
    CallPlainMethod(tracer, "pop", {"del", {container, key}});
  }
}

ir::Value* Length(Tracer& tracer, const Term* container) {
  ir::Builder& builder = tracer.builder;
  if (container->is_numeric()) {
    if (container->rank() == 0) trace::Fails("a scalar has no length");
    return container->shape()[0];
  }
  if (container->form == Form::kRange) return RangeLength(tracer, container);
  if (container->form == Form::kTuple || container->form == Form::kList)
    return builder.Int(std::ssize(container->items));
  if (container->form == Form::kDict) return builder.Int(std::ssize(container->items) / 2);
  if (container->length >= 0) return builder.Int(container->length);
  if (TypeOf(container) == nullptr ||
      (!objects::IsPlainContainer(TypeOf(container)) && !IsSequence(tracer, container))) {
    trace::UnsupportedOn("the length or truth of", container);
  }
  const bool is_record = container->form == Form::kInput && PyTuple_Check(container->object) &&
                         Py_SIZE(container->object) <= kLongestRecord;
  const bool must_be_known = container->form == Form::kInput && tracer.NeedsVirtualObjects() &&
                             !PyDict_Check(container->object);
  if (((is_record && !tracer.lessons.generalizes) || must_be_known) &&
      tracer.inputs.FixLength(container))
    return builder.Int(Py_SIZE(container->object));
  ir::Value* length = tracer.objects.Ask({Operation::Kind::kLength}, {container}, DType::kInt64);
  length->range = ir::kExtentRange;
  if (container->form == Form::kInput) tracer.inputs.NoteLength(length, container);
  return length;
}

bool TryToChange(Tracer& tracer, const Term* object, Terms items) {
  const size_t most = kMostUnrolledItems * (object->form == Form::kList ? 1 : 2);
  if (!object->has_identity() || tracer.Latest(object) != object || items.size() > most)
    return false;
  if (std::ranges::any_of(items, [object](const Term* item) { return Holds(item, object); }))
    return false;
  Term changed = *object;
  changed.items = std::move(items);
  tracer.Replace(object, tracer.terms.Make(std::move(changed)));
  return true;
}

}  // namespace stillframe::capture
