#include "frame_eval/capture/builtins/plain_calls.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_split.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

// What a method returns, from which its result is predicted.
enum class Gives : uint8_t {
  kNone,
  kBool,
  kInt,
  kText,
  kTexts,
  kItem,
  kValue,
  kPair,
  kCopy,
  kKeys,
  kValues,
  kPairs
};

// Methods of one type that have the same needs and kind of result. Spaces separate the names.
struct Methods {
  PyTypeObject* type;
  const char* names;
  Needs needs;
  Gives gives;
};

std::vector<Methods> AllMethods() {
  using enum Gives;
  constexpr const char* kNewSets = "copy union intersection difference symmetric_difference";
  constexpr const char* kTestsOfSets = "issubset issuperset isdisjoint";
  PyTypeObject* deque = objects::DequeType();
  return {
      {&PyUnicode_Type,
       "lower upper title capitalize strip lstrip rstrip replace zfill ljust rjust center "
       "removeprefix removesuffix",
       Need::kAtom, kText},
      {&PyUnicode_Type, "format join", Need::kBuiltIn, kText},
      {&PyUnicode_Type, "startswith endswith isdigit isalpha isalnum isspace islower isupper",
       Need::kBuiltIn, kBool},
      {&PyUnicode_Type, "find rfind index count", Need::kAtom, kInt},
      {&PyUnicode_Type, "split rsplit splitlines", Need::kAtom, kTexts},
      {&PyBytes_Type, "find rfind index count", Need::kBuiltIn, kInt},
      {&PyBytes_Type, "startswith endswith", Need::kBuiltIn, kBool},
      {&PyBytes_Type, "join", Need::kBuiltIn, kCopy},
      {&PyByteArray_Type, "find rfind index count", Need::kBuiltIn, kInt},
      {&PyByteArray_Type, "append extend", {Need::kChanged, Need::kBuiltIn}, kNone},
      {&PyLong_Type, "bit_length bit_count", Need::kAtom, kInt},
      {&PyFloat_Type, "is_integer", Need::kAtom, kBool},
      {&PyTuple_Type, "index", {Need::kSearched, Need::kKey}, kInt},
      {&PyTuple_Type, "count", Need::kComparable, kInt},
      {&PyList_Type, "index", {Need::kSearched, Need::kKey}, kInt},
      {&PyList_Type, "count", Need::kComparable, kInt},
      {&PyList_Type, "insert", {Need::kChanged, Need::kAtom, Need::kAnything}, kNone},
      {&PyList_Type, "clear", Need::kChanged, kNone},
      {&PyList_Type, "reverse", Need::kChanged, kNone},
      {&PyList_Type, "extend", {Need::kChanged, Need::kContainer}, kNone},
      {&PyList_Type, "remove", {Need::kSearchedAndChanged, Need::kKey}, kNone},
      {&PyList_Type, "sort", {Need::kSorted, Need::kAtom}, kNone},
      {&PyList_Type, "pop", {Need::kChanged, Need::kBuiltIn}, kItem},
      {&PyList_Type, "copy", Need::kContainer, kCopy},
      {&PyDict_Type, "get", {Need::kStorage, Need::kKey, Need::kAnything}, kValue},
      {&PyDict_Type, "pop setdefault", {Need::kChanged, Need::kKey, Need::kAnything}, kValue},
      {&PyDict_Type, "popitem", Need::kChanged, kPair},
      {&PyDict_Type, "update", {Need::kChanged, Need::kEntries}, kNone},
      {&PyDict_Type, "clear", Need::kChanged, kNone},
      {&PyDict_Type, "copy", Need::kContainer, kCopy},
      {&PyDict_Type, "keys", Need::kStorage, kKeys},
      {&PyDict_Type, "values", Need::kStorage, kValues},
      {&PyDict_Type, "items", Need::kStorage, kPairs},
      {&PySet_Type, "add discard remove", {Need::kChanged, Need::kKey}, kNone},
      {&PySet_Type,
       "clear update difference_update intersection_update",
       {Need::kChanged, Need::kKeys},
       kNone},
      {&PySet_Type, "pop", Need::kChanged, kItem},
      {&PySet_Type, kNewSets, {Need::kContainer, Need::kKeys}, kCopy},
      {&PySet_Type, kTestsOfSets, {Need::kContainer, Need::kKeys}, kBool},
      {&PyFrozenSet_Type, kNewSets, {Need::kContainer, Need::kKeys}, kCopy},
      {&PyFrozenSet_Type, kTestsOfSets, {Need::kContainer, Need::kKeys}, kBool},
      {deque, "append appendleft", {Need::kChanged, Need::kAnything}, kNone},
      {deque, "extend extendleft", {Need::kChanged, Need::kContainer}, kNone},
      {deque, "clear", Need::kChanged, kNone},
      {deque, "rotate reverse", {Need::kChanged, Need::kAtom}, kNone},
      {deque, "pop popleft", Need::kChanged, kItem},
  };
}

std::vector<std::string> NamesOf(const Methods& methods) {
  return absl::StrSplit(methods.names, ' ');
}

// Returns the object for a known string, a constant int or a tuple of them, and otherwise null.
PyRef KnownText(Context& context, const AbstractValue* value) {
  if (value->is_python_scalar() && value->dtype() == DType::kInt64 &&
      value->ir_value->is_constant())
    return PyRef::Steal(PyLong_FromLongLong(value->ir_value->bits));
  if (value->IsObjectOf(&PyUnicode_Type)) return PyRef::Borrow(context.inputs.AsConstant(value));
  if (value->form != Form::kTuple || !IsTuple(value)) return {};
  std::vector<PyRef> items;
  for (const AbstractValue* item : value->items) {
    if (!items.emplace_back(KnownText(context, item))) return {};
  }
  return NewTuple(Borrowed(items));
}

const AbstractValue* CallMethod(Context& context, const Methods& methods, const std::string& name,
                                const Call& call) {
  if (call.positional.empty()) core::BailOut(Reason::kArgumentMissing);
  core::TypePredictor& predictor = context.objects.predictor;
  const AbstractValue* self = call.positional[0];
  const AbstractValue* last = call.positional.back();
  const PlainCall plain = {FindAttribute(AsObject(methods.type), name.c_str()), methods.needs,
                           call};
  const bool changes = objects::Changes(methods.needs[0]);
  const auto get = [&](const AbstractValue* likely) {
    return changes ? plain.Change(context, likely) : plain.Load(context, likely);
  };
  const auto pair = [&] {
    return context.values.Tuple(
        {AnyLike(context, predictor.Item(self)), AnyLike(context, predictor.Value(self))});
  };
  switch (methods.gives) {
    case Gives::kNone:
      if (name == "add" || name == "insert" || name.starts_with("append"))
        predictor.NoteItem(self, last);
      if (name.starts_with("extend")) predictor.NoteItem(self, predictor.Item(last));
      return plain.Perform(context);
    case Gives::kBool:
      return context.values.Python(plain.Test(context));
    case Gives::kInt:
      return get(context.values.Int(0));
    case Gives::kText:
      return plain.Text(context);
    case Gives::kTexts:
      return plain.Create(context, predictor.Like(&PyList_Type, predictor.Like(&PyUnicode_Type)));
    case Gives::kItem:
      return get(predictor.Item(self, -1));
    case Gives::kValue: {
      if (name == "setdefault") predictor.NoteValue(self, last);
      const AbstractValue* value =
          call.positional.size() > 1
              ? predictor.Value(self, core::TypePredictor::ExampleOf(call.positional[1]))
              : nullptr;
      return get(value == nullptr && call.positional.size() == 3 ? last : value);
    }
    case Gives::kPair:
      return get(pair());
    case Gives::kCopy:
      return plain.Create(
          context, predictor.Like(methods.type, predictor.Item(self), predictor.Value(self)));
    case Gives::kKeys:
      return plain.Create(context, predictor.Like(&PyDictKeys_Type, predictor.Item(self)));
    case Gives::kValues:
      return plain.Create(context, predictor.Like(&PyDictValues_Type, predictor.Value(self)));
    default:
      return plain.Create(context, predictor.Like(&PyDictItems_Type, pair()));
  }
}

// Returns false only if the value is sure, or predicted, not to meet the need. `depth` bounds the
// search, since a prediction may contain itself.
bool MayMeet(Context& context, Need need, const AbstractValue* value, int depth = 0) {
  if (value == nullptr || need == Need::kAnything || depth == 3) return true;
  PyTypeObject* type = TypeOf(value);
  // The prediction of a container's item may have only an example object, and no type.
  if (type == nullptr && value->object != nullptr && value->form == Form::kObject)
    type = Py_TYPE(value->object);
  if (type == nullptr) return value->form == Form::kObject || value->form == Form::kUnion;
  const bool is_container =
      objects::IsPlainContainer(type) || PyType_IsSubtype(type, &PyTuple_Type) != 0;
  if (need == Need::kContainer || need == Need::kStorage || need == Need::kEntries ||
      need == Need::kRows || need == Need::kChanged)
    return is_container;
  if (need == Need::kKeys) return is_container && MayMeet(context, Need::kKey, value, depth);
  const bool is_number = type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type ||
                         type == &PyComplex_Type;
  if (is_number || type == &PyUnicode_Type || type == Py_TYPE(Py_None)) return true;
  if (need == Need::kAtom) return false;
  if (DTypeOfScalarType(type).has_value() || type == &PySlice_Type) return true;
  if (!is_container)
    return need != Need::kBuiltIn && type->tp_richcompare == PyBaseObject_Type.tp_richcompare;
  if (need == Need::kBuiltIn && !objects::IsPlainContainer(type)) return false;
  const auto may_meet = [&](const AbstractValue* item) {
    return MayMeet(context, need, item, depth + 1);
  };
  return std::ranges::all_of(value->items, may_meet) &&
         may_meet(context.objects.predictor.Item(value));
}

std::pair<Operation, AbstractValues> Prepare(Context& context, const PlainCall& plain) {
  Operation operation = {.kind = Operation::Kind::kCall,
                         .object = plain.function,
                         .needs = plain.needs,
                         .is_fallback = plain.is_fallback};
  AbstractValues operands = plain.call.positional;
  std::vector<PyRef> names;
  for (const auto& [name, value] : plain.call.keywords) {
    names.push_back(ToPython(name));
    operands.push_back(value);
  }
  if (!names.empty()) operation.keywords = NewTuple(Borrowed(names));
  for (size_t i = 0; i < operands.size(); ++i) {
    RequireNeed(context, plain.needs[i], operands[i], "`" + plain.call.name + "` with");
  }
  return {std::move(operation), operands};
}

const AbstractValue* ChangeWith(Context& context, const PlainCall& plain,
                                const AbstractValue* likely) {
  auto [operation, operands] = Prepare(context, plain);
  operation.removal = objects::RemovalOf(plain.function.get(), TypeOf(operands[0]));
  context.inputs.AccessInPlace(operands[0]);
  return context.objects.Change(std::move(operation), operands, likely);
}

}  // namespace

PlainCall PlainCall::Of(const char* module, const char* function, Needs needs,
                        AbstractValues arguments) {
  return {FindInModule(module, function), needs, {function, std::move(arguments)}};
}

PlainCall PlainCall::Of(PyTypeObject* type, const char* method, Needs needs,
                        AbstractValues arguments) {
  return {FindAttribute(AsObject(type), method), needs, {method, std::move(arguments)}};
}

const AbstractValue* PlainCall::Load(Context& context, const AbstractValue* likely) const {
  auto [operation, operands] = Prepare(context, *this);
  return context.objects.Load(std::move(operation), operands, likely);
}

const AbstractValue* PlainCall::Create(Context& context, const AbstractValue* prediction) const {
  auto [operation, operands] = Prepare(context, *this);
  return context.objects.Create(std::move(operation), operands, prediction);
}

const AbstractValue* PlainCall::Change(Context& context, const AbstractValue* likely) const {
  return ChangeWith(context, *this, AnyLike(context, likely));
}

const AbstractValue* PlainCall::TryToChange(Context& context) const {
  auto [operation, operands] = Prepare(context, *this);
  operation.may_give_null = true;
  AbstractValue result = *context.objects.Change(std::move(operation), operands, nullptr);
  const core::Frame& frame = context.path.before().frame();
  result.feedback = frame.profile->FindSlot(frame.position, CodeProfile::SlotOfResult(1));
  if (context.path.Decide(context.builder.Cast(result.ir_value, DType::kBool)))
    return context.values.Make(std::move(result));
  context.heap.ForgetLastChange();
  return nullptr;
}

const AbstractValue* PlainCall::Perform(Context& context) const {
  return ChangeWith(context, *this, context.values.None());
}

const AbstractValue* PlainCall::Text(Context& context) const {
  const PyRef arguments = context.policy.needs_virtual_objects && call.keywords.empty()
                              ? KnownText(context, context.values.Tuple(call.positional))
                              : PyRef();
  if (const PyRef text = arguments ? RetryIfInterrupted([&] {
        return PyObject_Call(function.get(), arguments.get(), nullptr);
      })
                                   : PyRef())
    return context.values.Constant(text.get());
  return Create(context, context.objects.predictor.Like(&PyUnicode_Type));
}

ir::Value* PlainCall::Test(Context& context) const {
  auto [operation, operands] = Prepare(context, *this);
  operation.expected = {Guard::Kind::kBool, &PyBool_Type};
  operation.searches_items = searches_items;
  return context.objects.Ask(std::move(operation), operands, DType::kBool);
}

void RequireNeed(Context& context, Need need, const AbstractValue* value, const std::string& use) {
  if (MayMeet(context, need, value)) return;
  const bool is_container = TypeOf(value) != nullptr && objects::IsPlainContainer(TypeOf(value));
  core::BailOut(
      {is_container && need != Need::kAtom ? Reason::kUseOfNonPlainValue : Reason::kUnsupportedUse,
       use, Describe(value)});
}

const AbstractValue* AnyLike(Context& context, const AbstractValue* likely) {
  if (likely == nullptr) return context.objects.predictor.Like(nullptr);
  return likely->Is(Py_None) ? context.objects.predictor.Example(Py_None) : likely;
}

const AbstractValue* CallPlainMethod(Context& context, const char* name, const Call& call) {
  PyTypeObject* type = call.positional.empty() ? nullptr : TypeOf(call.positional[0]);
  for (const Methods& methods : AllMethods()) {
    if (type == nullptr || PyType_IsSubtype(type, methods.type) == 0) continue;
    if (std::ranges::count(NamesOf(methods), name) != 0)
      return CallMethod(context, methods, name, call);
  }
  core::BailOut({Reason::kUnusualArguments, call.name});
}

void AddPlainCalls(FunctionTable& table) {
  for (const Methods& methods : AllMethods()) {
    for (const std::string& name : NamesOf(methods)) {
      table.AddMethod(methods.type, name.c_str(),
                      [methods, name](Context& context, const Call& call) {
                        return CallMethod(context, methods, name, call);
                      });
    }
  }
  for (const char* name : {"str", "repr", "ascii", "format", "chr", "bin", "hex", "oct"}) {
    table.Add("builtins", name, [name](Context& context, const Call& call) {
      return PlainCall{FindInModule("builtins", name), Need::kBuiltIn, call}.Text(context);
    });
  }
  table.Add("builtins", "ord", [](Context& context, const Call& call) {
    return PlainCall{FindInModule("builtins", "ord"), Need::kBuiltIn, call}.Load(
        context, context.values.Int(0));
  });
}

}  // namespace stillframe::capture
