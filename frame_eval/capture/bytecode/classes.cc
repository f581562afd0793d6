// What is known of the user's classes, and the making of their instances. Any such class may stand
// in for another at run time, so each fact is read on entry.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

const Term* Super(Tracer& tracer, const Call& call) {
  const auto [type, instance] = call.Bind(0, {"/type", "/object"});
  if (instance != nullptr) return MakeSuper(tracer, type, instance);
  const trace::Frame& frame = tracer.frame();
  PyCodeObject* code = frame.bytecode().code();
  for (int slot = frame.local_count() - code->co_nfreevars; slot < frame.local_count(); ++slot) {
    if (type != nullptr || code->co_argcount == 0 ||
        cpython::SlotName(code, slot) != Name<"__class__">())
      continue;
    const Term* first =
        cpython::IsCellSlot(code, 0) ? LoadFromCell(tracer, 0) : LoadLocal(tracer, 0);
    return MakeSuper(tracer, tracer.Settle(LoadFromCell(tracer, slot)), tracer.Settle(first));
  }
  trace::Unsupported("`super` with these arguments");
}

// The `__new__` that `namedtuple` writes gives an instance of the very class, which needs no more.
const Term* ConstructorOfNamedTuple(Tracer& tracer, const Term* type) {
  if (!tracer.inputs.Has(type, Trait::kIsTupleAlone)) return nullptr;
  const Term* function = tracer.inputs.Read(Kind::kAttribute, type, 0, Name<"__new__">());
  if (!function->IsObjectOf(&PyFunction_Type)) return nullptr;
  const auto* code =
      reinterpret_cast<PyCodeObject*>(tracer.inputs.Read(Kind::kCode, function)->object);
  return code != nullptr && ToString(code->co_names) == "('_tuple_new',)" ? function : nullptr;
}

}  // namespace

bool HasUsersClass(const Term* term) {
  return TypeOf(term) != nullptr && !trace::IsPermanent(AsObject(TypeOf(term)));
}

bool IsClass(const Term* term) {
  return (term->form == Form::kConstant || term->form == Form::kInput) &&
         PyType_Check(term->object);
}

bool IsPythonFunction(const Term* term) {
  return term->form == Form::kInput && IsFunction(term->object);
}

const Term* InClass(Tracer& tracer, const Term* term, PyObject* name) {
  if (!HasUsersClass(term) && cpython::FindInType(TypeOf(term), name) == nullptr)
    return tracer.terms.Empty();
  return tracer.inputs.Read(Kind::kInClass, tracer.objects.ClassOf(term), 0, name);
}

bool InheritsFrom(Tracer& tracer, const Term* term, PyTypeObject* type, PyObject* name) {
  PyObject* wanted = cpython::FindInType(type, name);
  return wanted != nullptr && InClass(tracer, term, name)->Is(wanted);
}

bool HasTrait(Tracer& tracer, const Term* term, Trait trait, PyObject* name) {
  return HasUsersClass(term) ? tracer.inputs.Has(tracer.objects.ClassOf(term), trait, name)
                             : stillframe::HasTrait(AsObject(TypeOf(term)), trait, name);
}

bool IsInstance(Tracer& tracer, const Term* term, const Term* classes) {
  if (TypeOf(term) == nullptr) trace::UnsupportedOn("`isinstance` of", term);
  if (classes->form == Form::kConstant &&
      classes->IsObjectOf(AsType(FindInModule("types", "UnionType").get()))) {
    classes = tracer.terms.Constant(FindAttribute(classes->object, "__args__").get());
  }
  if (IsTuple(classes)) {
    return std::ranges::any_of(ItemsOf(tracer, classes, "`isinstance` with"),
                               [&](const Term* one) { return IsInstance(tracer, term, one); });
  }
  if (!IsClass(classes)) trace::UnsupportedOn("`isinstance` with", classes);
  const PyObject* answer = nullptr;
  if (!HasUsersClass(term) && classes->form == Form::kConstant) {
    answer = InstanceTest(AsObject(TypeOf(term)), classes->object);
    if (answer != nullptr) return answer == Py_True;
  } else {
    const int wanted = tracer.inputs.AsInput(classes)->input;
    answer = tracer.inputs.Read(Kind::kIsInstanceOf, tracer.objects.ClassOf(term), wanted)->object;
    if (answer != nullptr) return answer == Py_None;
  }
  trace::Unsupported("`isinstance` of " + Describe(term) + " with " + Describe(classes));
}

const Term* AsBuiltIn(Tracer& tracer, const Term* term, PyObject* method) {
  if (!HasUsersClass(term)) return term;
  if (PyType_IsSubtype(TypeOf(term), &PyLong_Type) != 0 &&
      InheritsFrom(tracer, term, &PyLong_Type, method)) {
    return tracer.Settle(
        PlainCall::Of(&PyLong_Type, "__index__", "a", {term}).Load(tracer, tracer.terms.Int(0)));
  }
  if (PyType_IsSubtype(TypeOf(term), &PyUnicode_Type) != 0 &&
      InheritsFrom(tracer, term, &PyUnicode_Type, method)) {
    return PlainCall::Of(&PyUnicode_Type, "__str__", "a", {term}).Text(tracer);
  }
  return term;
}

const Term* Construct(Tracer& tracer, const Term* type, Call call) {
  if (const Term* member = MemberByValue(tracer, type, call)) return member;
  if (tracer.inputs.Has(type, Trait::kIsCalledPlainly)) {
    const Term* initializer = tracer.inputs.Read(Kind::kInClass, type, 0, Name<"__init__">());
    const bool has_none =
        initializer->Is(cpython::FindInType(&PyBaseObject_Type, Name<"__init__">()));
    if (tracer.inputs.Has(type, Trait::kMakesPlainly)) {
      const Term* instance =
          tracer.terms.Compound(Form::kInstance, {tracer.inputs.Canonical(type)});
      if (has_none && call.positional.empty() && call.keywords.empty()) return instance;
      if (IsPythonFunction(initializer)) {
        tracer.Push(instance);
        call.positional.insert(call.positional.begin(), instance);
        call.use = ResultUse::kInitialize;
        return Invoke(tracer, initializer, std::move(call));
      }
    } else if (const Term* constructor =
                   has_none ? ConstructorOfNamedTuple(tracer, type) : nullptr) {
      call.positional.insert(call.positional.begin(), type);
      return Invoke(tracer, constructor, std::move(call));
    }
  }
  trace::Unsupported("a call of " + Describe(type), "Make the call outside the function.");
}

const Term* MakeSuper(Tracer& tracer, const Term* type, const Term* instance) {
  const bool is_known = IsClass(type) && (IsClass(instance) || HasUsersClass(instance));
  const Term* derived = !is_known           ? nullptr
                        : IsClass(instance) ? tracer.inputs.AsInput(instance)
                                            : tracer.objects.ClassOf(instance);
  if (!is_known ||
      !tracer.inputs.Read(Kind::kIsInstanceOf, derived, tracer.inputs.AsInput(type)->input)
           ->Is(Py_None)) {
    trace::UnsupportedOn("`super` of", instance);
  }
  return tracer.terms.Compound(Form::kSuper, {type, instance});
}

const Term* NewNamedTuple(Tracer& tracer, const Term* type, const Term* items) {
  if (type->form != Form::kInput || items->form != Form::kTuple ||
      !tracer.inputs.Has(type, Trait::kIsTupleAlone)) {
    trace::Unsupported("`tuple.__new__` with these arguments");
  }
  const Term* named = tracer.terms.Make({.form = Form::kTuple,
                                         .items = items->items,
                                         .type = AsType(type->object),
                                         .owner_class = tracer.inputs.Canonical(type)});
  // Elsewhere, `is` could tell that it has been made twice.
  if (tracer.state().machine.IsInGradient()) return named;
  const Term* model = tracer.terms.Make({.form = Form::kObject,
                                         .type = AsType(type->object),
                                         .owner_class = tracer.inputs.Canonical(type),
                                         .model = items,
                                         .length = static_cast<int>(items->items.size())});
  return tracer.objects.Create({Operation::Kind::kTake}, {named}, model);
}

void AddClassFunctions(FunctionTable& table) {
  table.Add("builtins", "super", Super);
  table.Add("builtins", "isinstance", [](Tracer& tracer, const Call& call) {
    const auto [object, classes] = call.Bind(2, {"/object", "/classes"});
    return tracer.terms.Bool(IsInstance(tracer, object, classes));
  });
  table.Add("builtins", "type", [](Tracer& tracer, const Call& call) {
    const auto [object] = call.Bind(1, {"/object"});
    if (TypeOf(object) == nullptr || objects::IsPlainIterator(TypeOf(object)))
      trace::UnsupportedOn("`type` of", object);
    return tracer.objects.ClassOf(object);
  });
  table.Add("builtins", "callable", [](Tracer& tracer, const Call& call) {
    const auto [object] = call.Bind(1, {"/object"});
    if (object->form == Form::kMethod || object->form == Form::kPartial)
      return tracer.terms.Bool(true);
    if (TypeOf(object) == nullptr) trace::UnsupportedOn("`callable` of", object);
    return tracer.terms.Bool(InClass(tracer, object, Name<"__call__">())->form != Form::kEmpty);
  });
  table.AddMethod(&PyTuple_Type, "__new__", [](Tracer& tracer, const Call& call) {
    const auto [type, items] = call.Bind(2, {"/type", "/iterable"});
    return NewNamedTuple(tracer, type, items);
  });
  table.AddMethod(&PyBaseObject_Type, "__init__", [](Tracer& tracer, const Call& call) {
    call.Bind(1, {"/self"});
    return tracer.terms.None();
  });
}

}  // namespace stillframe::capture
