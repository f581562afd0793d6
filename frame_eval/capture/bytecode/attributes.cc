// Captures loads and stores of attributes, and `getattr`, `hasattr` and `setattr`.
//
// It follows Python's look-up through the class, the instance and descriptors at capture, and
// inlines properties. An attribute that a real object simply stores is left to heap.cc.
#include "absl/strings/str_cat.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/lookups.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

[[noreturn]] void UnsupportedAttribute(const AbstractValue* owner, PyObject* name,
                                       const char* prefix = "") {
  core::BailOut({Reason::kAttributeAccess, prefix, ToString(name), Describe(owner)});
}

bool IsPresent(const AbstractValue* value) { return value->form != Form::kEmpty; }

const AbstractValue* Method(Context& context, PyObject* name, AbstractValues items) {
  return context.values.Make({.form = Form::kMethod, .object = name, .items = std::move(items)});
}

// The index of a name among a virtual instance's items, or the end if the name is missing.
size_t FindOwn(const AbstractValue* instance, PyObject* name) {
  size_t index = 1;
  while (index < instance->items.size() && instance->items[index]->object != name) index += 2;
  return index;
}

const AbstractValue* AttributeOfNumpy(Context& context, const AbstractValue* owner,
                                      PyObject* name) {
  const std::string text = ToString(name);
  if (const AbstractValue* attribute = numpy::GetAttribute(context, owner, text)) return attribute;
  const bool scalar_lacks_it =
      cpython::FindInType(TypeOf(owner), name) == nullptr || (owner->is_scalar() && text == "fill");
  if (KnownFunctions().FindArrayMethod(text) == nullptr || scalar_lacks_it)
    UnsupportedAttribute(owner, name);
  return Method(context, name, {owner});
}

// Loads an attribute of an object whose class is built in. Returns null if the object itself may
// store the attribute, as a module does.
const AbstractValue* AttributeOfBuiltIn(Context& context, const AbstractValue* owner,
                                        PyObject* name) {
  if (owner->is_numeric() && !owner->is_python_scalar())
    return AttributeOfNumpy(context, owner, name);
  const bool is_real_part = name == Name<"real">();
  if (is_real_part || name == Name<"imag">()) {
    if (owner->form == Form::kComplex) return owner->items[is_real_part ? 0 : 1];
    if (owner->is_python_scalar() && is_real_part)
      return ApplyToNumbers(context, Operator::kPositive, {owner});
    if (owner->is_python_scalar())
      return IsFloat(owner->dtype()) ? context.values.Float(0) : context.values.Int(0);
  }
  if (owner->form == Form::kSlice || owner->form == Form::kRange) {
    const std::array parts = {Name<"start">(), Name<"stop">(), Name<"step">()};
    if (const auto* part = std::ranges::find(parts, name); part != parts.end())
      return owner->items[part - parts.begin()];
  }
  if (TypeOf(owner) == &PyArray_Type && KnownFunctions().FindArrayMethod(ToString(name)) != nullptr)
    return Method(context, name, {owner});
  PyTypeObject* type = TypeOf(owner);
  PyObject* found = cpython::FindInType(type, name);
  const bool has_no_dict = type->tp_dictoffset == 0 && type->tp_getattro == PyObject_GenericGetAttr;
  if (found != nullptr &&
      ((Py_IS_TYPE(found, &PyMethodDescr_Type) && has_no_dict) || IsLibraryMethod(found)))
    return Method(context, name, {owner});
  if (found == nullptr && has_no_dict) core::BailOut(Reason::kAttributeMissing);
  if (owner->form != Form::kInput && owner->form != Form::kObject)
    UnsupportedAttribute(owner, name);
  return nullptr;
}

// Whether this attribute of a class is a kind of method that `Bind` can bind without a call.
bool IsBindableMethod(const AbstractValue* found) {
  return IsPythonFunction(found) || found->IsObjectOf(&PyClassMethod_Type) ||
         found->IsObjectOf(&PyStaticMethod_Type) ||
         (found->form == Form::kConstant &&
          (found->IsObjectOf(&PyWrapperDescr_Type) || IsLibraryMethod(found->object)));
}

// If this is a simple method of `list` or `dict`, returns the instance of a subclass in the form
// that the method takes. Otherwise it returns null.
const AbstractValue* ReceiverOfContainerMethod(Context& context, const AbstractValue* found,
                                               const AbstractValue* owner) {
  if (found->form != Form::kConstant || !found->IsObjectOf(&PyMethodDescr_Type)) return nullptr;
  const std::array names = {Name<"append">(), Name<"insert">(),     Name<"pop">(),
                            Name<"get">(),    Name<"setdefault">(), Name<"keys">(),
                            Name<"values">(), Name<"items">()};
  PyObject* name = PyDescr_NAME(found->object);
  if (std::ranges::count(names, name) == 0) return nullptr;
  // `pop` first looks at the item, by its index, to see whether it may be released.
  const AbstractValue* receiver = AsContainer(
      context, owner, name == Name<"pop">() ? Name<"__getitem__">() : Name<"__getattribute__">());
  const bool fits =
      TypeOf(receiver) == PyDescr_TYPE(found->object) &&
      (name != Name<"pop">() || InheritsFrom(context, owner, TypeOf(receiver), Name<"__len__">()));
  return fits ? receiver : nullptr;
}

// Applies the `__get__` of what was found in a class. May call.
const AbstractValue* Bind(Context& context, const AbstractValue* found, const AbstractValue* owner,
                          PyObject* name) {
  if (found->IsObjectOf(&PyProperty_Type)) {
    const AbstractValue* getter = FixedAttribute(context, found, Name<"fget">());
    // If the getter raised `AttributeError`, Python would go on to call any `__getattr__`.
    if (!IsPythonFunction(getter) || !HasTrait(context, owner, Trait::kHasNoFallback))
      UnsupportedAttribute(owner, name);
    return Invoke(context, getter, {.positional = {owner}});
  }
  if (found->IsObjectOf(&PyStaticMethod_Type))
    return FixedAttribute(context, found, Name<"__func__">());
  if (found->IsObjectOf(&PyClassMethod_Type)) {
    const AbstractValue* function = FixedAttribute(context, found, Name<"__func__">());
    if (!IsPythonFunction(function)) UnsupportedAttribute(owner, name);
    return Method(context, name,
                  {IsClass(owner) ? owner : context.objects.ClassOf(owner), function});
  }
  if (IsBindableMethod(found)) return Method(context, name, {owner, found});
  if (const AbstractValue* receiver = ReceiverOfContainerMethod(context, found, owner))
    return Method(context, name, {receiver, found});
  if (!IsPresent(found) || IsPresent(LookUpInClass(context, found, Name<"__get__">())))
    UnsupportedAttribute(owner, name);
  return IsClassVariable(context, name) ? LoadVariable(context, Holder::Kind::kAttributes,
                                                       context.objects.ClassOf(owner), name)
                                        : found;
}

const AbstractValue* AttributeOfSuper(Context& context, const AbstractValue* super,
                                      PyObject* name) {
  if (IsClassVariable(context, name)) UnsupportedAttribute(super, name);
  const AbstractValue* owner = super->items[1];
  const AbstractValue* type =
      IsClass(owner) ? context.inputs.AsInput(owner) : context.objects.ClassOf(owner);
  const AbstractValue* found = context.inputs.Read(
      Kind::kAfterClass, type, context.inputs.AsInput(super->items[0])->input, name);
  const bool needs_no_instance =
      found->IsObjectOf(&PyClassMethod_Type) || found->IsObjectOf(&PyStaticMethod_Type);
  if (name == Name<"__class__">() || (IsClass(owner) && !needs_no_instance))
    UnsupportedAttribute(super, name);
  return Bind(context, found, owner, name);
}

// Loads an attribute that is simply stored. Gives an empty value if an input is known to lack it,
// or if reading it would run the user's code.
const AbstractValue* LoadStoredAttribute(Context& context, const AbstractValue* owner,
                                         PyObject* name) {
  if (IsClass(owner)) {
    owner = context.inputs.AsInput(owner);
    if (!IsClassVariable(context, name))
      return context.inputs.Read(Kind::kAttribute, owner, 0, name);
  }
  return LoadVariable(context, Holder::Kind::kAttributes, owner, name);
}

// Whether reading the attribute of a real instance is likely to run code that is not inlined.
bool LooksHidden(const AbstractValue* owner, PyObject* name) {
  PyObject* example = core::TypePredictor::ExampleOf(owner);
  if (example == nullptr || Py_TYPE(example) != TypeOf(owner) || Attribute(name).Load(example))
    return false;
  const PyObject* found = cpython::FindInType(TypeOf(owner), name);
  return found != nullptr ? found->ob_type != &PyMemberDescr_Type
                          : TypeOf(owner)->tp_getattro != PyObject_GenericGetAttr;
}

const AbstractValue* AttributeOfNamedTuple(Context& context, const AbstractValue* owner,
                                           PyObject* name) {
  const AbstractValue* found = LookUpInClass(context, owner, name);
  const Py_ssize_t index = FieldIndex(found->object);
  if (index < 0) return Bind(context, found, owner, name);
  // No guard covers the index inside the descriptor, so the guarded `_fields` must confirm it.
  const AbstractValues names =
      ItemsOf(context, LookUpInClass(context, owner, Name<"_fields">()), "`_fields` as");
  if (index >= std::ssize(owner->items) || index >= std::ssize(names) ||
      ToString(context.inputs.AsConstant(names[index])) != ToString(name))
    UnsupportedAttribute(owner, name);
  return owner->items[index];
}

// Whether the look-up finds nothing, and goes on to a `__getattr__` that is written in Python.
bool NeedsFallback(Context& context, const AbstractValue* owner, PyObject* name) {
  if (cpython::FindInType(TypeOf(owner), Name<"__getattr__">()) == nullptr ||
      owner->form == Form::kTuple ||
      (owner->form == Form::kObject && cpython::InstancesHaveHad(TypeOf(owner), name)))
    return false;
  return HasTrait(context, owner, Trait::kLooksUpPlainly) &&
         IsPythonFunction(LookUpInClass(context, owner, Name<"__getattr__">())) &&
         !IsPresent(LookUpInClass(context, owner, name)) &&
         (owner->form == Form::kInstance ? FindOwn(owner, name) == owner->items.size()
                                         : LacksAttribute(context, owner, name));
}

const AbstractValue* AttributeOfInstance(Context& context, const AbstractValue* owner,
                                         PyObject* name) {
  PyObject* likely = cpython::FindInType(TypeOf(owner), name);
  const bool looks_bound =
      likely != nullptr &&
      (IsFunction(likely) || IsLibraryMethod(likely) || Py_IS_TYPE(likely, &PyProperty_Type) ||
       Py_IS_TYPE(likely, &PyClassMethod_Type) || Py_IS_TYPE(likely, &PyStaticMethod_Type) ||
       Py_IS_TYPE(likely, &PyMethodDescr_Type));
  if (likely == nullptr && NeedsFallback(context, owner, name)) {
    CallSpecial(context, Name<"__getattr__">(), {owner, context.values.Constant(name)});
    return nullptr;
  }
  if (owner->form == Form::kInput && !looks_bound) return LoadStoredAttribute(context, owner, name);
  // An ordinary method of an input needs only one guard.
  if (owner->form == Form::kInput && Attribute(name).Method(owner->object) != nullptr &&
      LacksAttribute(context, owner, name)) {
    return Method(context, name, {owner, context.inputs.Read(Kind::kMethod, owner, 0, name)});
  }
  if (!HasTrait(context, owner, Trait::kLooksUpPlainly)) UnsupportedAttribute(owner, name);
  if (owner->form == Form::kInstance) {
    const size_t own = FindOwn(owner, name);
    return own < owner->items.size()
               ? owner->items[own + 1]
               : Bind(context, LookUpInClass(context, owner, name), owner, name);
  }
  if (owner->form == Form::kTuple) return AttributeOfNamedTuple(context, owner, name);
  if (looks_bound) {
    const AbstractValue* found = LookUpInClass(context, owner, name);
    const bool can_be_shadowed = IsBindableMethod(found) || found->IsObjectOf(&PyMethodDescr_Type);
    if (!can_be_shadowed || LacksAttribute(context, owner, name))
      return Bind(context, found, owner, name);
  }
  if (LooksHidden(owner, name)) UnsupportedAttribute(owner, name);
  return LoadStoredAttribute(context, owner, name);
}

// Captures `object.__setattr__`. Returns false if that would do more than store the value.
bool TryToStore(Context& context, const AbstractValue* owner, PyObject* name,
                const AbstractValue* value) {
  if (owner->form == Form::kInstance) {
    if (!HasTrait(context, owner, Trait::kHasRoomFor, name)) return false;
    AbstractValues items = owner->items;
    const size_t own = FindOwn(owner, name);
    if (own == items.size()) items.insert(items.end(), {context.values.Constant(name), nullptr});
    items[own + 1] = value;
    if (TryToChange(context, owner, std::move(items))) return true;
    owner = context.objects.Materialize(owner);
  }
  const bool is_stored = owner->form == Form::kInput
                             ? context.inputs.Ask(Kind::kIsStored, owner, 0, name)
                             : owner->form == Form::kObject && owner->type != nullptr &&
                                   HasTrait(context, owner, Trait::kSetsPlainly) &&
                                   HasTrait(context, owner, Trait::kHasRoomFor, name);
  if (is_stored) StoreVariable(context, Holder::Kind::kAttributes, owner, name, value);
  return is_stored;
}

PyObject* NameFrom(Context& context, const Call& call, const AbstractValue* value) {
  PyObject* text = context.inputs.AsConstant(value);
  if (text == nullptr || !PyUnicode_CheckExact(text))
    core::BailOut({Reason::kVaryingAttributeName, call.name});
  PyObject* name = Py_NewRef(text);
  PyUnicode_InternInPlace(&name);
  return context.values.Keep(PyRef::Steal(name).get());
}

bool IsSurelyMissing(Context& context, const AbstractValue* owner, PyObject* name) {
  if (TypeOf(owner) == nullptr || !HasTrait(context, owner, Trait::kHasNoFallback) ||
      IsPresent(LookUpInClass(context, owner, name)))
    return false;
  if (owner->form == Form::kInstance) return FindOwn(owner, name) == owner->items.size();
  if (!HasUserClass(owner)) return TypeOf(owner)->tp_dictoffset == 0;
  return LacksAttribute(context, owner, name);
}

const AbstractValue* GetAttr(Context& context, const Call& call) {
  const auto [owner, text, otherwise] = call.Bind(2, {"/object", "/name", "/default"});
  if (text->form == Form::kObject && text->type == &PyUnicode_Type && HasUserClass(owner) &&
      !IsClass(owner) && context.policy.is_observable) {
    NoteCall(context);  // It could be the name of any assignment that is put off.
    return PlainCall{PyRef::Borrow(objects::StoredAttributeFunction()), Need::kAnything, call}.Load(
        context, nullptr);
  }
  PyObject* name = NameFrom(context, call, text);
  if (otherwise != nullptr && IsSurelyMissing(context, owner, name)) return otherwise;
  const AbstractValue* value = LoadAttribute(context, owner, name);
  if (value == nullptr && otherwise != nullptr)
    core::BailOut(Reason::kGetattrOfPropertyWithDefault);
  return value;
}

const AbstractValue* HasAttr(Context& context, const Call& call) {
  const auto [owner, text] = call.Bind(2, {"/object", "/name"});
  PyObject* name = NameFrom(context, call, text);
  if (IsSurelyMissing(context, owner, name)) return context.values.Bool(false);
  if (LoadAttribute(context, owner, name) == nullptr) core::BailOut(Reason::kHasattrOfProperty);
  return context.values.Bool(true);
}

// `object.__setattr__` passes over any `__setattr__` of the class, and `setattr` does not.
core::Handler SetAttr(bool bypasses_setattr) {
  return [bypasses_setattr](Context& context, const Call& call) {
    const auto [owner, text, value] = call.Bind(3, {"/object", "/name", "/value"});
    PyObject* name = NameFrom(context, call, text);
    const bool is_plain =
        HasUserClass(owner) && (bypasses_setattr || HasTrait(context, owner, Trait::kSetsPlainly));
    if (!is_plain || !TryToStore(context, owner, name, core::MaterializeIfIterator(context, value)))
      UnsupportedAttribute(owner, name, "assignment to ");
    return context.values.None();
  };
}

}  // namespace

const AbstractValue* FixedAttribute(Context& context, const AbstractValue* owner, PyObject* name) {
  return context.inputs.Read(Kind::kFixedAttribute, owner, 0, name);
}

const AbstractValue* LoadAttribute(Context& context, const AbstractValue* owner, PyObject* name) {
  if (owner->form == Form::kSuper) return AttributeOfSuper(context, owner, name);
  if (const AbstractValue* constant = numpy::ConstantAttribute(context, owner, name))
    return constant;
  if (name == Name<"from_iterable">() && owner->Is(FindInModule("itertools", "chain").get()))
    return context.values.Constant(FindInModule("stillframe._jit.prelude", "from_iterable").get());
  if (TypeOf(owner) == nullptr) UnsupportedAttribute(owner, name);
  if (name == Name<"__class__">() &&
      IsInstance(context, owner, context.values.Constant(AsObject(&PyBaseObject_Type))))
    return context.objects.ClassOf(owner);
  const AbstractValue* found = nullptr;
  if (HasUserClass(owner) && !IsClass(owner)) {
    found = AttributeOfInstance(context, owner, name);
  } else {
    if (!IsClass(owner)) found = AttributeOfBuiltIn(context, owner, name);
    if (found == nullptr && owner->form == Form::kObject &&
        !HasTrait(context, owner, Trait::kHasRoomFor, name))
      UnsupportedAttribute(owner, name);
    if (found == nullptr) found = LoadStoredAttribute(context, owner, name);
  }
  if (found != nullptr && !IsPresent(found)) UnsupportedAttribute(owner, name);
  return found;
}

const AbstractValue* StoreAttribute(Context& context, const AbstractValue* owner, PyObject* name,
                                    const AbstractValue* value) {
  if (TypeOf(owner) == &PyArray_Type) {
    if (owner->is_array() && (name == Name<"real">() || name == Name<"imag">()) &&
        IsComplex(owner->dtype())) {
      SetItem(context, numpy::GetAttribute(context, owner, ToString(name)),
              context.values.Constant(Py_Ellipsis), value);
      return value;
    }
    // The assignment shows through every reference to the array, so the region ends here, and the
    // next one reads them all again.
    core::BailOut({Reason::kAssignmentToArrayAttribute, ToString(name)});
  }
  if (owner->form == Form::kInput && IsClass(owner) && IsReplaceableInClass(owner->object, name) &&
      !HasUserClass(value) && value->form != Form::kFunction) {
    StoreInClass(context, owner, name, value);
    return value;
  }
  const bool may_be_plain =
      owner->form != Form::kInstance || HasTrait(context, owner, Trait::kSetsPlainly);
  if (may_be_plain && TryToStore(context, owner, name, value)) return value;
  if (HasUserClass(owner) && !IsClass(owner)) {
    if (CallSpecial(context, Name<"__setattr__">(), {owner, context.values.Constant(name), value},
                    ResultUse::kDrop))
      return nullptr;
    const AbstractValue* found = LookUpInClass(context, owner, name);
    if (found->IsObjectOf(&PyProperty_Type) && HasTrait(context, owner, Trait::kSetsPlainly)) {
      const AbstractValue* setter = FixedAttribute(context, found, Name<"fset">());
      if (IsPythonFunction(setter))
        return Invoke(context, setter, {.positional = {owner, value}, .use = ResultUse::kDrop});
    }
  }
  UnsupportedAttribute(owner, name, "assignment to ");
}

const AbstractValue* LoadSpecial(Context& context, const AbstractValue* owner, PyObject* name) {
  const AbstractValue* found =
      TypeOf(owner) != nullptr ? LookUpInClass(context, owner, name) : nullptr;
  if (found == nullptr || !IsPythonFunction(found)) core::BailOutOn(Reason::kWithStatement, owner);
  return Method(context, name, {owner, found});
}

void AddAttributeFunctions(FunctionTable& table) {
  table.Add("builtins", "getattr", GetAttr);
  table.Add("builtins", "hasattr", HasAttr);
  table.Add("builtins", "setattr", SetAttr(false));
  table.AddMethod(&PyBaseObject_Type, "__setattr__", SetAttr(true));
}

}  // namespace stillframe::capture
