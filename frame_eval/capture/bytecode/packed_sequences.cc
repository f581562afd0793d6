// Captures operations on `bytes`, `bytearray` and `array.array`, which are always real objects.
#include "frame_eval/objects/operations/packed_sequences.h"

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture {
namespace {

ir::Value* IndexFrom(Context& context, const AbstractValue* sequence, const AbstractValue* key) {
  ir::Value* index = numpy::AsIndex(context, key);
  if (index == nullptr) core::BailOutOn(Reason::kIndexing, sequence);
  return index;
}

const AbstractValue* LikelyItem(Context& context, const AbstractValue* sequence) {
  if (TypeOf(sequence) == &PyBytes_Type || TypeOf(sequence) == &PyByteArray_Type)
    return context.values.Int(0);
  const char typecode = objects::TypecodeOf(core::TypePredictor::ExampleOf(sequence));
  if (typecode == 0) return context.objects.predictor.Item(sequence);
  if (typecode == 'u' || typecode == 'w') return context.objects.predictor.Like(&PyUnicode_Type);
  return typecode == 'f' || typecode == 'd' ? context.values.Float(0) : context.values.Int(0);
}

const AbstractValue* NewArray(Context& context, const Call& call) {
  const auto [typecode, items] = call.Bind(1, {"/typecode", "/initializer"});
  const PlainCall make = {FindInModule("array", "array"), {Need::kAtom, Need::kBuiltIn}, call};
  PyObject* text = context.inputs.AsConstant(typecode);
  // The typecodes for characters may give a warning.
  const bool is_numeric = text != nullptr && PyUnicode_CheckExact(text) &&
                          PyUnicode_GET_LENGTH(text) == 1 &&
                          ToString(text).find_first_of("bBhHiIlLqQfd") == 0;
  const PyRef empty =
      PyRef::Steal(is_numeric ? PyObject_CallOneArg(make.function.get(), text) : nullptr);
  if (!empty) {
    DropError();
    core::BailOut({Reason::kUnusualArguments, call.name});
  }
  return make.Create(
      context, context.values.Make({.form = Form::kObject,
                                    .type = Py_TYPE(empty.get()),
                                    .prediction = context.objects.predictor.Example(empty.get())}));
}

}  // namespace

const AbstractValue* GetFromPacked(Context& context, const AbstractValue* sequence,
                                   const AbstractValue* key) {
  if (key->form == Form::kSlice) {
    return PlainCall::Of("operator", "getitem", {Need::kAnything, Need::kBuiltIn}, {sequence, key})
        .Create(context, sequence);
  }
  return context.objects.Element(sequence, IndexFrom(context, sequence, key),
                                 LikelyItem(context, sequence));
}

void SetInPacked(Context& context, const AbstractValue* sequence, const AbstractValue* key,
                 const AbstractValue* value) {
  value = core::Resolve(context, value);
  if (key->form == Form::kSlice) {
    PlainCall::Of("operator", "setitem", {Need::kChanged, Need::kBuiltIn}, {sequence, key, value})
        .Perform(context);
    return;
  }
  if (!value->is_scalar() || IsComplex(value->dtype()))
    core::BailOutOn(Reason::kAssignmentToItemOf, sequence);
  context.objects.Change(
      {Operation::Kind::kSetElement},
      {sequence, context.values.Python(IndexFrom(context, sequence, key)), value},
      context.values.None());
}

void AddPackedSequences(FunctionTable& table) {
  table.Add("array", "array", NewArray);
  table.WhenImported("array", [&table] {
    PyTypeObject* type = AsType(FindInModule("array", "array").get());
    if (!objects::IsPackedSequence(type)) return;
    table.AddMethod(type, "append", [type](Context& context, const Call& call) {
      call.Bind(2, {"/self", "/item"});
      return PlainCall::Of(type, "append", {Need::kChanged, Need::kAtom}, call.positional)
          .Perform(context);
    });
  });
  for (PyTypeObject* type : {&PyBytes_Type, &PyByteArray_Type}) {
    if (!objects::IsPackedSequence(type)) continue;
    table.Add("builtins", type->tp_name, [type](Context& context, const Call& call) {
      // A second argument would name a codec, which may be written in Python.
      call.Bind(0, {"/source"});
      return PlainCall{PyRef::Borrow(AsObject(type)), Need::kBuiltIn, call}.Create(
          context, context.objects.predictor.Like(type, context.values.Int(0)));
    });
  }
}

}  // namespace stillframe::capture
