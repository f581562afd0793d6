// Captures what an enum's class does through its metaclass: `Colour(2)`, `Colour["RED"]` and loops
// over the class. Each becomes a look-up in the class's own tables, with no call of `enum`'s code.
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

// Whether `type` is an enum's class whose metaclass has the standard library's method `name`.
bool IsEnum(Context& context, const AbstractValue* type, PyObject* name) {
  if (type->form != Form::kInput || !IsClass(type)) return false;
  const PyRef meta = FindInModule("enum", "EnumType");
  if (!meta || !type->IsObjectOf(AsType(meta.get()))) return false;
  const AbstractValue* method = LookUpInClass(context, type, name);
  if (!method->IsObjectOf(&PyFunction_Type)) return false;
  auto* code =
      reinterpret_cast<PyCodeObject*>(context.inputs.Read(Source::Kind::kCode, method)->object);
  return code != nullptr && context.find_profile(code).is_library;
}

const AbstractValue* LookUpIn(Context& context, const AbstractValue* type, PyObject* table,
                              const AbstractValue* key) {
  return GetItem(context, LoadAttribute(context, type, table), core::Resolve(context, key));
}

}  // namespace

const AbstractValue* MemberByValue(Context& context, const AbstractValue* type, const Call& call) {
  if (call.positional.size() != 1 || !call.keywords.empty() ||
      !IsEnum(context, type, Name<"__call__">()))
    return nullptr;
  const AbstractValue* value = core::Resolve(context, call.positional[0]);
  return HasUserClass(value) ? nullptr
                             : LookUpIn(context, type, Name<"_value2member_map_">(), value);
}

const AbstractValue* MemberByName(Context& context, const AbstractValue* type,
                                  const AbstractValue* name) {
  return IsEnum(context, type, Name<"__getitem__">())
             ? LookUpIn(context, type, Name<"_member_map_">(), name)
             : nullptr;
}

const AbstractValue* Members(Context& context, const AbstractValue* type) {
  if (!IsEnum(context, type, Name<"__iter__">())) return nullptr;
  AbstractValues members =
      ItemsOf(context, LoadAttribute(context, type, Name<"_member_names_">()), "a loop over");
  for (const AbstractValue*& member : members) {
    member = LookUpIn(context, type, Name<"_member_map_">(),
                      context.values.Constant(context.inputs.AsConstant(member)));
  }
  return context.values.Tuple(members);
}

}  // namespace stillframe::capture
