// Captures subscripts and lengths. It finds out which kind of container is meant, and passes the
// work on to the code for arrays, sequences or dicts.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

bool Holds(const AbstractValue* value, const AbstractValue* wanted) {
  return value == wanted || std::ranges::any_of(value->items, [wanted](const AbstractValue* item) {
           return Holds(item, wanted);
         });
}

// Returns `container[key]` if that is a numeric field of a structured array which is an input, and
// otherwise null.
const AbstractValue* Field(Context& context, const AbstractValue* container,
                           const AbstractValue* key) {
  PyObject* name = container->IsObjectOf(&PyArray_Type) && key->IsObjectOf(&PyUnicode_Type)
                       ? context.inputs.AsConstant(key)
                       : nullptr;
  const AbstractValue* field =
      name != nullptr ? context.inputs.Read(Source::Kind::kField, container, 0, name) : nullptr;
  return field != nullptr && field->is_array() ? field : nullptr;
}

bool IsFlatElement(const AbstractValue* container, const AbstractValue* key) {
  return container->form == Form::kFlat && key->is_scalar() && IsInteger(key->dtype());
}

// Resolves an index and the parts of a virtual tuple or slice. Members of enums become ints.
const AbstractValue* PlainIndex(Context& context, const AbstractValue* key) {
  key = core::Resolve(context, key);
  if (key->form != Form::kTuple && key->form != Form::kSlice)
    return AsBuiltIn(context, key, Name<"__index__">());
  AbstractValues items = key->items;
  for (const AbstractValue*& item : items) item = PlainIndex(context, item);
  return items == key->items ? key : context.values.Compound(key->form, items);
}

}  // namespace

const AbstractValue* GetItem(Context& context, const AbstractValue* container,
                             const AbstractValue* key) {
  container = AsContainer(context, container, Name<"__getitem__">());
  if (const AbstractValue* field = Field(context, container, key)) return field;
  if (IsFlatElement(container, key))
    return numpy::GetItem(context, numpy::FlatView(context, container), key);
  if (container->is_python_scalar()) core::BailOut(Reason::kNumberIndexed);
  if (container->is_numeric()) return numpy::GetItem(context, container, PlainIndex(context, key));
  if (IsDict(container)) return GetEntry(context, container, key);
  if (IsSequence(context, container))
    return GetFromSequence(context, container, PlainIndex(context, key));
  const PyTypeObject* type = TypeOf(container);
  if (objects::IsPackedSequence(type))
    return GetFromPacked(context, container, PlainIndex(context, key));
  if (type != &PyUnicode_Type && type != &PyRange_Type && type != objects::DequeType())
    core::BailOutOn(Reason::kIndexing, container);
  key = PlainIndex(context, key);
  if (const AbstractValue* part =
          type == &PyUnicode_Type ? GetSubstring(context, container, key) : nullptr)
    return part;
  const PlainCall get =
      PlainCall::Of("operator", "getitem", {Need::kContainer, Need::kBuiltIn}, {container, key});
  return type == &PyUnicode_Type
             ? get.Text(context)
             : get.Load(context, key->form == Form::kSlice
                                     ? container
                                     : context.objects.predictor.Item(container));
}

void SetItem(Context& context, const AbstractValue* container, const AbstractValue* key,
             const AbstractValue* value) {
  // A store into a slice would look at the list's items first, perhaps through its own methods.
  if (key->form != Form::kSlice) container = AsContainer(context, container, Name<"__setitem__">());
  if (const AbstractValue* field = Field(context, container, key))
    return SetItem(context, field, context.values.Constant(Py_Ellipsis), value);
  if (IsFlatElement(container, key) && value->is_scalar())
    return numpy::SetItem(context, numpy::FlatView(context, container), key, value);
  if (container->is_array())
    return numpy::SetItem(context, container, PlainIndex(context, key),
                          core::Resolve(context, value));
  if (IsDict(container)) return SetEntry(context, container, key, value);
  if (IsList(container)) return SetInList(context, container, PlainIndex(context, key), value);
  if (objects::IsPackedSequence(TypeOf(container)))
    return SetInPacked(context, container, PlainIndex(context, key), value);
  if (TypeOf(container) != objects::DequeType())
    core::BailOutOn(Reason::kAssignmentToItemOf, container);
  PlainCall::Of("operator", "setitem", {Need::kChanged, Need::kBuiltIn, Need::kAnything},
                {container, key, value})
      .Perform(context);
}

void DeleteItem(Context& context, const AbstractValue* container, const AbstractValue* key) {
  if (!IsDict(container) && !IsList(container)) core::BailOutOn(Reason::kDelOfItemOf, container);
  if (key->form == Form::kSlice) {
    PlainCall::Of("operator", "delitem", {Need::kChanged, Need::kBuiltIn}, {container, key})
        .Perform(context);
  } else {
    CallPlainMethod(context, "pop", {"del", {container, key}});
  }
}

ir::Value* Length(Context& context, const AbstractValue* container) {
  ir::Builder& builder = context.builder;
  container = AsContainer(context, container, Name<"__len__">());
  if (container->is_numeric()) {
    if (container->rank() == 0) core::BailOut(Reason::kScalarHasNoLength);
    return container->shape()[0];
  }
  if (container->form == Form::kRange) return RangeLength(context, container);
  if (container->form == Form::kTuple || container->form == Form::kList)
    return builder.Int(std::ssize(container->items));
  if (container->form == Form::kDict) return builder.Int(std::ssize(container->items) / 2);
  if (container->length >= 0) return builder.Int(container->length);
  if (TypeOf(container) == nullptr ||
      (!objects::IsPlainContainer(TypeOf(container)) && !IsSequence(context, container))) {
    core::BailOutOn(Reason::kLengthOrTruthOf, container);
  }
  const bool is_record = container->form == Form::kInput && PyTuple_Check(container->object) &&
                         Py_SIZE(container->object) <= tuning::kLongestRecord;
  const bool must_be_known = container->form == Form::kInput &&
                             context.policy.needs_virtual_objects &&
                             !PyDict_Check(container->object);
  if (((is_record && !context.request.generalizes) || must_be_known) &&
      context.inputs.FixLength(container))
    return builder.Int(Py_SIZE(container->object));
  ir::Value* length = context.objects.Ask({Operation::Kind::kLength}, {container}, DType::kInt64);
  length->range = ir::kExtentRange;
  if (container->form == Form::kInput) context.inputs.NoteLength(length, container);
  return length;
}

bool TryToChange(Context& context, const AbstractValue* object, AbstractValues items) {
  const size_t most = tuning::kMostUnrolledItems * (object->form == Form::kList ? 1 : 2);
  if (!object->has_identity() || context.path.Latest(object) != object || items.size() > most)
    return false;
  if (std::ranges::any_of(items,
                          [object](const AbstractValue* item) { return Holds(item, object); }))
    return false;
  AbstractValue changed = *object;
  changed.items = std::move(items);
  context.path.Replace(object, context.values.Make(std::move(changed)));
  return true;
}

}  // namespace stillframe::capture
