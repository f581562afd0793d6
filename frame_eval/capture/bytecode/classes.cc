// Answers questions about the user's classes, and captures the construction of their instances.
//
// Compiled code is not tied to one such class, and a class can change. So each fact that capture
// uses is read on entry and guarded.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

const AbstractValue* Super(Context& context, const Call& call) {
  const auto [type, instance] = call.Bind(0, {"/type", "/object"});
  if (instance != nullptr) return MakeSuper(context, type, instance);
  const core::Frame& frame = context.path.frame();
  PyCodeObject* code = frame.bytecode().code();
  for (int slot = frame.local_count() - code->co_nfreevars; slot < frame.local_count(); ++slot) {
    if (type != nullptr || code->co_argcount == 0 ||
        cpython::SlotName(code, slot) != Name<"__class__">())
      continue;
    const AbstractValue* first =
        cpython::IsCellSlot(code, 0) ? LoadFromCell(context, 0) : LoadLocal(context, 0);
    return MakeSuper(context, core::Resolve(context, LoadFromCell(context, slot)),
                     core::Resolve(context, first));
  }
  core::BailOut(Reason::kSuperWithArguments);
}

// Returns the class's `__new__` if it is the one that `namedtuple` generates, and otherwise null.
// That one always gives an instance of exactly this class, so inlining it is the whole call.
const AbstractValue* ConstructorOfNamedTuple(Context& context, const AbstractValue* type) {
  if (!context.inputs.Has(type, Trait::kIsPlainTuple)) return nullptr;
  const AbstractValue* function = context.inputs.Read(Kind::kAttribute, type, 0, Name<"__new__">());
  if (!function->IsObjectOf(&PyFunction_Type)) return nullptr;
  const auto* code =
      reinterpret_cast<PyCodeObject*>(context.inputs.Read(Kind::kCode, function)->object);
  return code != nullptr && ToString(code->co_names) == "('_tuple_new',)" ? function : nullptr;
}

// Another metaclass than `type` may have rules of its own.
bool IsSubclass(Context& context, const AbstractValue* type, const AbstractValue* classes) {
  if (IsTuple(classes)) {
    return std::ranges::any_of(
        ItemsOf(context, classes, "`issubclass` with"),
        [&](const AbstractValue* one) { return IsSubclass(context, type, one); });
  }
  const PyObject* answer = IsClass(type) && classes->IsObjectOf(&PyType_Type)
                               ? context.inputs
                                     .Read(Kind::kIsInstanceOf, context.inputs.AsInput(type),
                                           context.inputs.AsInput(classes)->input)
                                     ->object
                               : nullptr;
  if (answer == nullptr) core::BailOutOn({Reason::kFunctionOfValue, "issubclass"}, type);
  return answer == Py_None;
}

}  // namespace

bool HasUserClass(const AbstractValue* value) {
  return TypeOf(value) != nullptr && !IsPermanent(AsObject(TypeOf(value)));
}

bool IsClass(const AbstractValue* value) {
  return (value->form == Form::kConstant || value->form == Form::kInput) &&
         PyType_Check(value->object);
}

bool IsPythonFunction(const AbstractValue* value) {
  return value->form == Form::kInput && IsFunction(value->object);
}

const AbstractValue* LookUpInClass(Context& context, const AbstractValue* value, PyObject* name) {
  if (!HasUserClass(value) && cpython::FindInType(TypeOf(value), name) == nullptr)
    return context.values.Empty();
  return context.inputs.Read(Kind::kInClass, context.objects.ClassOf(value), 0, name);
}

bool InheritsFrom(Context& context, const AbstractValue* value, PyTypeObject* type,
                  PyObject* name) {
  PyObject* wanted = cpython::FindInType(type, name);
  return wanted != nullptr && LookUpInClass(context, value, name)->Is(wanted);
}

bool HasTrait(Context& context, const AbstractValue* value, Trait trait, PyObject* name) {
  return HasUserClass(value) ? context.inputs.Has(context.objects.ClassOf(value), trait, name)
                             : stillframe::HasTrait(AsObject(TypeOf(value)), trait, name);
}

bool IsInstance(Context& context, const AbstractValue* value, const AbstractValue* classes) {
  if (TypeOf(value) == nullptr) core::BailOutOn(Reason::kIsinstanceOf, value);
  if (classes->form == Form::kConstant &&
      classes->IsObjectOf(AsType(FindInModule("types", "UnionType").get()))) {
    classes = context.values.Constant(FindAttribute(classes->object, "__args__").get());
  }
  if (IsTuple(classes)) {
    return std::ranges::any_of(
        ItemsOf(context, classes, "`isinstance` with"),
        [&](const AbstractValue* one) { return IsInstance(context, value, one); });
  }
  if (!IsClass(classes)) core::BailOutOn(Reason::kIsinstanceWith, classes);
  const PyObject* answer = nullptr;
  if (!HasUserClass(value) && classes->form == Form::kConstant) {
    answer = InstanceTest(AsObject(TypeOf(value)), classes->object);
    if (answer != nullptr) return answer == Py_True;
  } else {
    const int wanted = context.inputs.AsInput(classes)->input;
    answer =
        context.inputs.Read(Kind::kIsInstanceOf, context.objects.ClassOf(value), wanted)->object;
    if (answer != nullptr) return answer == Py_None;
  }
  core::BailOut({Reason::kIsinstanceOfPair, Describe(value), Describe(classes)});
}

const AbstractValue* AsContainer(Context& context, const AbstractValue* value, PyObject* method) {
  if (!HasUserClass(value) || !value->is_real() || !context.policy.can_use_real_objects ||
      context.policy.needs_virtual_objects)
    return value;
  for (PyTypeObject* type : {&PyList_Type, &PyDict_Type}) {
    if (PyType_IsSubtype(TypeOf(value), type) == 0 || !InheritsFrom(context, value, type, method))
      continue;
    AbstractValue container = *context.objects.Materialize(value);
    container.type = type;
    container.class_input = nullptr;
    return context.values.Make(std::move(container));
  }
  return value;
}

const AbstractValue* AsBuiltIn(Context& context, const AbstractValue* value, PyObject* method) {
  if (!HasUserClass(value)) return value;
  if (PyType_IsSubtype(TypeOf(value), &PyLong_Type) != 0 &&
      InheritsFrom(context, value, &PyLong_Type, method)) {
    return core::Resolve(context, PlainCall::Of(&PyLong_Type, "__index__", Need::kAnything, {value})
                                      .Load(context, context.values.Int(0)));
  }
  if (PyType_IsSubtype(TypeOf(value), &PyUnicode_Type) != 0 &&
      InheritsFrom(context, value, &PyUnicode_Type, method)) {
    return PlainCall::Of(&PyUnicode_Type, "__str__", Need::kAnything, {value}).Text(context);
  }
  return value;
}

const AbstractValue* Construct(Context& context, const AbstractValue* type, Call call) {
  if (const AbstractValue* member = MemberByValue(context, type, call)) return member;
  if (context.inputs.Has(type, Trait::kIsCalledPlainly)) {
    const AbstractValue* initializer =
        context.inputs.Read(Kind::kInClass, type, 0, Name<"__init__">());
    const bool has_none =
        initializer->Is(cpython::FindInType(&PyBaseObject_Type, Name<"__init__">()));
    if (context.inputs.Has(type, Trait::kMakesPlainly)) {
      const AbstractValue* instance =
          context.values.Compound(Form::kInstance, {context.inputs.Canonical(type)});
      if (has_none && call.positional.empty() && call.keywords.empty()) return instance;
      if (IsPythonFunction(initializer)) {
        context.path.Push(instance);
        call.positional.insert(call.positional.begin(), instance);
        call.use = ResultUse::kInitialize;
        return Invoke(context, initializer, std::move(call));
      }
    } else if (const AbstractValue* constructor =
                   has_none ? ConstructorOfNamedTuple(context, type) : nullptr) {
      call.positional.insert(call.positional.begin(), type);
      return Invoke(context, constructor, std::move(call));
    }
  }
  core::BailOut({Reason::kUnsupportedCallee, Describe(type)});
}

const AbstractValue* MakeSuper(Context& context, const AbstractValue* type,
                               const AbstractValue* instance) {
  const bool is_known = IsClass(type) && (IsClass(instance) || HasUserClass(instance));
  const AbstractValue* derived = !is_known           ? nullptr
                                 : IsClass(instance) ? context.inputs.AsInput(instance)
                                                     : context.objects.ClassOf(instance);
  if (!is_known ||
      !context.inputs.Read(Kind::kIsInstanceOf, derived, context.inputs.AsInput(type)->input)
           ->Is(Py_None)) {
    core::BailOutOn(Reason::kSuperOf, instance);
  }
  return context.values.Compound(Form::kSuper, {type, instance});
}

const AbstractValue* NewNamedTuple(Context& context, const AbstractValue* type,
                                   const AbstractValue* items) {
  if (type->form != Form::kInput || items->form != Form::kTuple ||
      !context.inputs.Has(type, Trait::kIsPlainTuple)) {
    core::BailOut(Reason::kTupleNewWithArguments);
  }
  const AbstractValue* named = context.values.Make({.form = Form::kTuple,
                                                    .items = items->items,
                                                    .type = AsType(type->object),
                                                    .class_input = context.inputs.Canonical(type)});
  // Outside a gradient the tuple is made real at once. A virtual one might be materialised twice,
  // and `is` could tell.
  if (context.policy.is_differentiated) return named;
  const AbstractValue* prediction =
      context.values.Make({.form = Form::kObject,
                           .type = AsType(type->object),
                           .class_input = context.inputs.Canonical(type),
                           .prediction = items,
                           .length = static_cast<int>(items->items.size())});
  return context.objects.Create({Operation::Kind::kTake}, {named}, prediction);
}

void AddClassFunctions(FunctionTable& table) {
  table.Add("builtins", "super", Super);
  table.Add("builtins", "isinstance", [](Context& context, const Call& call) {
    const auto [object, classes] = call.Bind(2, {"/object", "/classes"});
    return context.values.Bool(IsInstance(context, object, classes));
  });
  table.Add("builtins", "issubclass", [](Context& context, const Call& call) {
    const auto [type, classes] = call.Bind(2, {"/cls", "/classes"});
    return context.values.Bool(IsSubclass(context, type, classes));
  });
  table.Add("builtins", "type", [](Context& context, const Call& call) {
    const auto [object] = call.Bind(1, {"/object"});
    if (TypeOf(object) == nullptr || objects::IsPlainIterator(TypeOf(object)))
      core::BailOutOn(Reason::kTypeOf, object);
    return context.objects.ClassOf(object);
  });
  table.Add("builtins", "callable", [](Context& context, const Call& call) {
    const auto [object] = call.Bind(1, {"/object"});
    if (object->form == Form::kMethod || object->form == Form::kPartial)
      return context.values.Bool(true);
    if (TypeOf(object) == nullptr) core::BailOutOn(Reason::kCallableOf, object);
    return context.values.Bool(LookUpInClass(context, object, Name<"__call__">())->form !=
                               Form::kEmpty);
  });
  table.AddMethod(&PyTuple_Type, "__new__", [](Context& context, const Call& call) {
    const auto [type, items] = call.Bind(2, {"/type", "/iterable"});
    return NewNamedTuple(context, type, items);
  });
  table.AddMethod(&PyBaseObject_Type, "__init__", [](Context& context, const Call& call) {
    call.Bind(1, {"/self"});
    return context.values.None();
  });
}

}  // namespace stillframe::capture
