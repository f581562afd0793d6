// `owner.name`, as Python looks it up: in the class, in the instance, and through descriptors.
#include "absl/strings/str_cat.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

[[noreturn]] void UnsupportedAttribute(const Term* owner, PyObject* name, const char* prefix = "") {
  trace::Unsupported(absl::StrCat(prefix, "`.", ToString(name), "` of ", Describe(owner)));
}

bool IsPresent(const Term* term) { return term->form != Form::kEmpty; }

const Term* Method(Tracer& tracer, PyObject* name, Terms items) {
  return tracer.terms.Make({.form = Form::kMethod, .object = name, .items = std::move(items)});
}

// The place of a virtual instance's attribute among its items, or their end.
size_t FindOwn(const Term* instance, PyObject* name) {
  size_t index = 1;
  while (index < instance->items.size() && instance->items[index]->object != name) index += 2;
  return index;
}

const Term* AttributeOfNumpy(Tracer& tracer, const Term* owner, PyObject* name) {
  const std::string text = ToString(name);
  if (const Term* attribute = numpy::GetAttribute(tracer, owner, text)) return attribute;
  const bool scalar_lacks_it =
      cpython::FindInType(TypeOf(owner), name) == nullptr || (owner->is_scalar() && text == "fill");
  if (KnownFunctions().FindArrayMethod(text) == nullptr || scalar_lacks_it)
    UnsupportedAttribute(owner, name);
  return Method(tracer, name, {owner});
}

// Of an object whose class is not the user's. Null if it has attributes of its own.
const Term* AttributeOfBuiltIn(Tracer& tracer, const Term* owner, PyObject* name) {
  if (owner->is_numeric() && !owner->is_python_scalar())
    return AttributeOfNumpy(tracer, owner, name);
  const bool is_real_part = name == Name<"real">();
  if (is_real_part || name == Name<"imag">()) {
    if (owner->form == Form::kComplex) return owner->items[is_real_part ? 0 : 1];
    if (owner->is_python_scalar() && is_real_part)
      return ApplyToNumbers(tracer, Operator::kPositive, {owner});
    if (owner->is_python_scalar())
      return IsFloat(owner->dtype()) ? tracer.terms.Float(0) : tracer.terms.Int(0);
  }
  if (owner->form == Form::kSlice || owner->form == Form::kRange) {
    const std::array parts = {Name<"start">(), Name<"stop">(), Name<"step">()};
    if (const auto* part = std::ranges::find(parts, name); part != parts.end())
      return owner->items[part - parts.begin()];
  }
  if (TypeOf(owner) == &PyArray_Type && KnownFunctions().FindArrayMethod(ToString(name)) != nullptr)
    return Method(tracer, name, {owner});
  PyTypeObject* type = TypeOf(owner);
  PyObject* found = cpython::FindInType(type, name);
  const bool has_no_dict = type->tp_dictoffset == 0 && type->tp_getattro == PyObject_GenericGetAttr;
  if (found != nullptr &&
      ((Py_IS_TYPE(found, &PyMethodDescr_Type) && has_no_dict) || IsLibraryMethod(found)))
    return Method(tracer, name, {owner});
  if (found == nullptr && has_no_dict) trace::Fails("an attribute is missing");
  if (owner->form != Form::kInput && owner->form != Form::kObject)
    UnsupportedAttribute(owner, name);
  return nullptr;
}

bool IsBound(const Term* found) {
  return IsPythonFunction(found) || found->IsObjectOf(&PyClassMethod_Type) ||
         found->IsObjectOf(&PyStaticMethod_Type) ||
         (found->form == Form::kConstant &&
          (found->IsObjectOf(&PyWrapperDescr_Type) || IsLibraryMethod(found->object)));
}

// Applies the `__get__` of what was found in a class. May call.
const Term* Bind(Tracer& tracer, const Term* found, const Term* owner, PyObject* name) {
  if (found->IsObjectOf(&PyProperty_Type)) {
    const Term* getter = FixedAttribute(tracer, found, Name<"fget">());
    // With `__getattr__`, an `AttributeError` from the getter would not be the end.
    if (!IsPythonFunction(getter) || !HasTrait(tracer, owner, Trait::kHasNoFallback))
      UnsupportedAttribute(owner, name);
    return Invoke(tracer, getter, {.positional = {owner}});
  }
  if (found->IsObjectOf(&PyStaticMethod_Type))
    return FixedAttribute(tracer, found, Name<"__func__">());
  if (found->IsObjectOf(&PyClassMethod_Type)) {
    const Term* function = FixedAttribute(tracer, found, Name<"__func__">());
    if (!IsPythonFunction(function)) UnsupportedAttribute(owner, name);
    return Method(tracer, name, {IsClass(owner) ? owner : tracer.objects.ClassOf(owner), function});
  }
  if (IsBound(found)) return Method(tracer, name, {owner, found});
  if (!IsPresent(found) || IsPresent(InClass(tracer, found, Name<"__get__">())))
    UnsupportedAttribute(owner, name);
  return IsClassVariable(tracer, name)
             ? LoadVariable(tracer, Holder::Kind::kAttributes, tracer.objects.ClassOf(owner), name)
             : found;
}

const Term* AttributeOfSuper(Tracer& tracer, const Term* super, PyObject* name) {
  if (IsClassVariable(tracer, name)) UnsupportedAttribute(super, name);
  const Term* owner = super->items[1];
  const Term* type = IsClass(owner) ? tracer.inputs.AsInput(owner) : tracer.objects.ClassOf(owner);
  const Term* found = tracer.inputs.Read(Kind::kAfterClass, type,
                                         tracer.inputs.AsInput(super->items[0])->input, name);
  const bool needs_no_instance =
      found->IsObjectOf(&PyClassMethod_Type) || found->IsObjectOf(&PyStaticMethod_Type);
  if (name == Name<"__class__">() || (IsClass(owner) && !needs_no_instance))
    UnsupportedAttribute(super, name);
  return Bind(tracer, found, owner, name);
}

// Empty if an input is known to have no such attribute, or to hide it behind the user's code.
const Term* Stored(Tracer& tracer, const Term* owner, PyObject* name) {
  if (IsClass(owner)) {
    owner = tracer.inputs.AsInput(owner);
    if (!IsClassVariable(tracer, name)) return tracer.inputs.Read(Kind::kAttribute, owner, 0, name);
  }
  return LoadVariable(tracer, Holder::Kind::kAttributes, owner, name);
}

// Whether a real instance is likely to keep the attribute behind code that is not inlined.
bool LooksHidden(const Term* owner, PyObject* name) {
  PyObject* example = trace::Models::ExampleOf(owner);
  if (example == nullptr || Py_TYPE(example) != TypeOf(owner) || Attribute(name).Load(example))
    return false;
  const PyObject* found = cpython::FindInType(TypeOf(owner), name);
  return found != nullptr ? found->ob_type != &PyMemberDescr_Type
                          : TypeOf(owner)->tp_getattro != PyObject_GenericGetAttr;
}

const Term* AttributeOfNamedTuple(Tracer& tracer, const Term* owner, PyObject* name) {
  const Term* found = InClass(tracer, owner, name);
  const Py_ssize_t index = FieldIndex(found->object);
  if (index < 0) return Bind(tracer, found, owner, name);
  // No guard looks into the descriptor, so one looks at the names.
  const Terms names = ItemsOf(tracer, InClass(tracer, owner, Name<"_fields">()), "`_fields` as");
  if (index >= std::ssize(owner->items) || index >= std::ssize(names) ||
      ToString(tracer.inputs.AsConstant(names[index])) != ToString(name))
    UnsupportedAttribute(owner, name);
  return owner->items[index];
}

const Term* AttributeOfInstance(Tracer& tracer, const Term* owner, PyObject* name) {
  PyObject* likely = cpython::FindInType(TypeOf(owner), name);
  const bool looks_bound =
      likely != nullptr &&
      (IsFunction(likely) || IsLibraryMethod(likely) || Py_IS_TYPE(likely, &PyProperty_Type) ||
       Py_IS_TYPE(likely, &PyClassMethod_Type) || Py_IS_TYPE(likely, &PyStaticMethod_Type));
  if (owner->form == Form::kInput && !looks_bound) return Stored(tracer, owner, name);
  // One guard does for the usual method.
  if (owner->form == Form::kInput && Attribute(name).Method(owner->object) != nullptr &&
      LacksAttribute(tracer, owner, name)) {
    return Method(tracer, name, {owner, tracer.inputs.Read(Kind::kMethod, owner, 0, name)});
  }
  if (!HasTrait(tracer, owner, Trait::kLooksUpPlainly)) UnsupportedAttribute(owner, name);
  if (owner->form == Form::kInstance) {
    const size_t own = FindOwn(owner, name);
    return own < owner->items.size() ? owner->items[own + 1]
                                     : Bind(tracer, InClass(tracer, owner, name), owner, name);
  }
  if (owner->form == Form::kTuple) return AttributeOfNamedTuple(tracer, owner, name);
  if (looks_bound) {
    const Term* found = InClass(tracer, owner, name);
    if (!IsBound(found) || LacksAttribute(tracer, owner, name))
      return Bind(tracer, found, owner, name);
  }
  if (LooksHidden(owner, name)) UnsupportedAttribute(owner, name);
  return Stored(tracer, owner, name);
}

// As `object.__setattr__`, where that simply stores the value.
bool TryToStore(Tracer& tracer, const Term* owner, PyObject* name, const Term* value) {
  if (owner->form == Form::kInstance) {
    if (!HasTrait(tracer, owner, Trait::kHasRoomFor, name)) return false;
    Terms items = owner->items;
    const size_t own = FindOwn(owner, name);
    if (own == items.size()) items.insert(items.end(), {tracer.terms.Constant(name), nullptr});
    items[own + 1] = value;
    if (TryToChange(tracer, owner, std::move(items))) return true;
    owner = tracer.objects.Realize(owner);
  }
  const bool is_stored = owner->form == Form::kInput
                             ? tracer.inputs.Ask(Kind::kIsStored, owner, 0, name)
                             : owner->form == Form::kObject && owner->type != nullptr &&
                                   HasTrait(tracer, owner, Trait::kSetsPlainly) &&
                                   HasTrait(tracer, owner, Trait::kHasRoomFor, name);
  if (is_stored) StoreVariable(tracer, Holder::Kind::kAttributes, owner, name, value);
  return is_stored;
}

PyObject* NameFrom(Tracer& tracer, const Call& call, const Term* term) {
  PyObject* text = tracer.inputs.AsConstant(term);
  if (text == nullptr || !PyUnicode_CheckExact(text))
    trace::Unsupported("`" + call.name + "` with a name that changes as the function runs");
  PyObject* name = Py_NewRef(text);
  PyUnicode_InternInPlace(&name);
  return tracer.terms.Keep(PyRef::Steal(name).get());
}

bool IsSurelyMissing(Tracer& tracer, const Term* owner, PyObject* name) {
  if (TypeOf(owner) == nullptr || !HasTrait(tracer, owner, Trait::kHasNoFallback) ||
      IsPresent(InClass(tracer, owner, name)))
    return false;
  if (owner->form == Form::kInstance) return FindOwn(owner, name) == owner->items.size();
  if (!HasUsersClass(owner)) return TypeOf(owner)->tp_dictoffset == 0;
  return LacksAttribute(tracer, owner, name);
}

const Term* GetAttr(Tracer& tracer, const Call& call) {
  const auto [owner, text, otherwise] = call.Bind(2, {"/object", "/name", "/default"});
  PyObject* name = NameFrom(tracer, call, text);
  if (otherwise != nullptr && IsSurelyMissing(tracer, owner, name)) return otherwise;
  const Term* value = LoadAttribute(tracer, owner, name);
  if (value == nullptr && otherwise != nullptr)
    trace::Unsupported("`getattr` of a property, with a default");
  return value;
}

const Term* HasAttr(Tracer& tracer, const Call& call) {
  const auto [owner, text] = call.Bind(2, {"/object", "/name"});
  PyObject* name = NameFrom(tracer, call, text);
  if (IsSurelyMissing(tracer, owner, name)) return tracer.terms.Bool(false);
  if (LoadAttribute(tracer, owner, name) == nullptr) trace::Unsupported("`hasattr` of a property");
  return tracer.terms.Bool(true);
}

trace::Handler SetAttr(bool passes_over_class) {
  return [passes_over_class](Tracer& tracer, const Call& call) {
    const auto [owner, text, value] = call.Bind(3, {"/object", "/name", "/value"});
    PyObject* name = NameFrom(tracer, call, text);
    const bool is_plain =
        HasUsersClass(owner) && (passes_over_class || HasTrait(tracer, owner, Trait::kSetsPlainly));
    if (!is_plain || !TryToStore(tracer, owner, name, tracer.Share(value)))
      UnsupportedAttribute(owner, name, "assignment to ");
    return tracer.terms.None();
  };
}

}  // namespace

const Term* FixedAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  return tracer.inputs.Read(Kind::kFixedAttribute, owner, 0, name);
}

const Term* LoadAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  if (owner->form == Form::kSuper) return AttributeOfSuper(tracer, owner, name);
  if (const Term* constant = numpy::ConstantAttribute(tracer, owner, name)) return constant;
  if (name == Name<"from_iterable">() && owner->Is(FindInModule("itertools", "chain").get()))
    return tracer.terms.Constant(FindInModule("stillframe._jit.prelude", "from_iterable").get());
  if (TypeOf(owner) == nullptr) UnsupportedAttribute(owner, name);
  if (name == Name<"__class__">() &&
      IsInstance(tracer, owner, tracer.terms.Constant(AsObject(&PyBaseObject_Type))))
    return tracer.objects.ClassOf(owner);
  const Term* found = nullptr;
  if (HasUsersClass(owner) && !IsClass(owner)) {
    found = AttributeOfInstance(tracer, owner, name);
  } else {
    if (!IsClass(owner)) found = AttributeOfBuiltIn(tracer, owner, name);
    if (found == nullptr && owner->form == Form::kObject &&
        !HasTrait(tracer, owner, Trait::kHasRoomFor, name))
      UnsupportedAttribute(owner, name);
    if (found == nullptr) found = Stored(tracer, owner, name);
  }
  if (found != nullptr && !IsPresent(found)) UnsupportedAttribute(owner, name);
  return found;
}

const Term* StoreAttribute(Tracer& tracer, const Term* owner, PyObject* name, const Term* value) {
  if (TypeOf(owner) == &PyArray_Type) {
    if (owner->is_array() && (name == Name<"real">() || name == Name<"imag">()) &&
        IsComplex(owner->dtype())) {
      SetItem(tracer, numpy::GetAttribute(tracer, owner, ToString(name)),
              tracer.terms.Constant(Py_Ellipsis), value);
      return value;
    }
    // Every name for the array changes with it, so the region ends, and the next looks at them
    // anew.
    throw trace::Stop{ir::ExitKind::kLibraryCall, "assignment to `." + ToString(name) + "`"};
  }
  if (owner->form == Form::kInput && IsClass(owner) && IsReplaceableInClass(owner->object, name) &&
      !HasUsersClass(value) && value->form != Form::kFunction) {
    StoreInClass(tracer, owner, name, value);
    return value;
  }
  const bool may_be_plain =
      owner->form != Form::kInstance || HasTrait(tracer, owner, Trait::kSetsPlainly);
  if (may_be_plain && TryToStore(tracer, owner, name, value)) return value;
  if (HasUsersClass(owner) && !IsClass(owner)) {
    if (CallSpecial(tracer, Name<"__setattr__">(), {owner, tracer.terms.Constant(name), value},
                    ResultUse::kDrop))
      return nullptr;
    const Term* found = InClass(tracer, owner, name);
    if (found->IsObjectOf(&PyProperty_Type) && HasTrait(tracer, owner, Trait::kSetsPlainly)) {
      const Term* setter = FixedAttribute(tracer, found, Name<"fset">());
      if (IsPythonFunction(setter))
        return Invoke(tracer, setter, {.positional = {owner, value}, .use = ResultUse::kDrop});
    }
  }
  UnsupportedAttribute(owner, name, "assignment to ");
}

const Term* LoadSpecial(Tracer& tracer, const Term* owner, PyObject* name) {
  const Term* found = TypeOf(owner) != nullptr ? InClass(tracer, owner, name) : nullptr;
  if (found == nullptr || !IsPythonFunction(found)) trace::UnsupportedOn("`with` on", owner);
  return Method(tracer, name, {owner, found});
}

void AddAttributeFunctions(FunctionTable& table) {
  table.Add("builtins", "getattr", GetAttr);
  table.Add("builtins", "hasattr", HasAttr);
  table.Add("builtins", "setattr", SetAttr(false));
  table.AddMethod(&PyBaseObject_Type, "__setattr__", SetAttr(true));
}

}  // namespace stillframe::capture
