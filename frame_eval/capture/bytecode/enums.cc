// What an enum's class does through its metaclass: `Colour(2)`, `Colour["RED"]` and loops over it.
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

// Whether this is an enum's class, with the standard library's method of that name.
bool IsEnum(Tracer& tracer, const Term* type, PyObject* name) {
  if (type->form != Form::kInput || !IsClass(type)) return false;
  const PyRef meta = FindInModule("enum", "EnumType");
  if (!meta || !type->IsObjectOf(AsType(meta.get()))) return false;
  const Term* method = InClass(tracer, type, name);
  if (!method->IsObjectOf(&PyFunction_Type)) return false;
  auto* code =
      reinterpret_cast<PyCodeObject*>(tracer.inputs.Read(Source::Kind::kCode, method)->object);
  return code != nullptr && tracer.find_profile(code).is_library;
}

const Term* LookUpIn(Tracer& tracer, const Term* type, PyObject* table, const Term* key) {
  return GetItem(tracer, LoadAttribute(tracer, type, table), tracer.Settle(key));
}

}  // namespace

const Term* MemberByValue(Tracer& tracer, const Term* type, const Call& call) {
  if (call.positional.size() != 1 || !call.keywords.empty() ||
      !IsEnum(tracer, type, Name<"__call__">()))
    return nullptr;
  const Term* value = tracer.Settle(call.positional[0]);
  return HasUsersClass(value) ? nullptr
                              : LookUpIn(tracer, type, Name<"_value2member_map_">(), value);
}

const Term* MemberByName(Tracer& tracer, const Term* type, const Term* name) {
  return IsEnum(tracer, type, Name<"__getitem__">())
             ? LookUpIn(tracer, type, Name<"_member_map_">(), name)
             : nullptr;
}

const Term* Members(Tracer& tracer, const Term* type) {
  if (!IsEnum(tracer, type, Name<"__iter__">())) return nullptr;
  Terms members =
      ItemsOf(tracer, LoadAttribute(tracer, type, Name<"_member_names_">()), "a loop over");
  for (const Term*& member : members) {
    member = LookUpIn(tracer, type, Name<"_member_map_">(),
                      tracer.terms.Constant(tracer.inputs.AsConstant(member)));
  }
  return tracer.terms.Tuple(members);
}

}  // namespace stillframe::capture
