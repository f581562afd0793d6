#include "frame_eval/capture/builtins/plain_calls.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_split.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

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

struct Methods {
  PyTypeObject* type;
  const char* names;
  const char* needs;
  Gives gives;
};

std::vector<Methods> AllMethods() {
  using enum Gives;
  PyTypeObject* deque = objects::DequeType();
  return {
      {&PyUnicode_Type,
       "lower upper title capitalize strip lstrip rstrip replace zfill ljust rjust center "
       "removeprefix removesuffix",
       "n", kText},
      {&PyUnicode_Type, "format join", "t", kText},
      {&PyUnicode_Type, "startswith endswith isdigit isalpha isalnum isspace islower isupper", "t",
       kBool},
      {&PyUnicode_Type, "find rfind index count", "n", kInt},
      {&PyUnicode_Type, "split rsplit splitlines", "n", kTexts},
      {&PyLong_Type, "bit_length bit_count", "n", kInt},
      {&PyFloat_Type, "is_integer", "n", kBool},
      {&PyTuple_Type, "index count", "k", kInt},
      {&PyList_Type, "index", "sk", kInt},
      {&PyList_Type, "count", "k", kInt},
      {&PyList_Type, "insert", "mna", kNone},
      {&PyList_Type, "clear", "m", kNone},
      {&PyList_Type, "reverse", "m", kNone},
      {&PyList_Type, "extend", "mi", kNone},
      {&PyList_Type, "remove", "Sk", kNone},
      {&PyList_Type, "sort", "Mn", kNone},
      {&PyList_Type, "pop", "mk", kItem},
      {&PyList_Type, "copy", "i", kCopy},
      {&PyDict_Type, "get", "ika", kValue},
      {&PyDict_Type, "pop setdefault", "mka", kValue},
      {&PyDict_Type, "popitem", "m", kPair},
      {&PyDict_Type, "update", "me", kNone},
      {&PyDict_Type, "clear", "m", kNone},
      {&PyDict_Type, "copy", "i", kCopy},
      {&PyDict_Type, "keys", "i", kKeys},
      {&PyDict_Type, "values", "i", kValues},
      {&PyDict_Type, "items", "i", kPairs},
      {&PySet_Type, "add discard remove update difference_update", "mk", kNone},
      {&PySet_Type, "clear intersection_update", "mk", kNone},
      {&PySet_Type, "pop", "m", kItem},
      {&PySet_Type, "copy union intersection difference symmetric_difference", "ik", kCopy},
      {&PySet_Type, "issubset issuperset isdisjoint", "ik", kBool},
      {deque, "append appendleft", "ma", kNone},
      {deque, "extend extendleft", "mi", kNone},
      {deque, "clear", "m", kNone},
      {deque, "rotate reverse", "mn", kNone},
      {deque, "pop popleft", "m", kItem},
  };
}

std::vector<std::string> NamesOf(const Methods& methods) {
  return absl::StrSplit(methods.names, ' ');
}

// A string, a constant int or a tuple of them. Otherwise null.
PyRef KnownText(Tracer& tracer, const Term* term) {
  if (term->is_python_scalar() && term->dtype() == DType::kInt64 && term->value->is_constant())
    return PyRef::Steal(PyLong_FromLongLong(term->value->bits));
  if (term->IsObjectOf(&PyUnicode_Type)) return PyRef::Borrow(tracer.inputs.AsConstant(term));
  if (term->form != Form::kTuple || !IsTuple(term)) return {};
  std::vector<PyRef> items;
  for (const Term* item : term->items) {
    if (!items.emplace_back(KnownText(tracer, item))) return {};
  }
  return NewTuple(Borrowed(items));
}

const Term* CallMethod(Tracer& tracer, const Methods& methods, const std::string& name,
                       const Call& call) {
  if (call.positional.empty()) trace::Fails("an argument is missing");
  trace::Models& models = tracer.objects.models;
  const Term* self = call.positional[0];
  const Term* last = call.positional.back();
  // With bounds, the search may go past the first that is equal.
  if (name == "index" && IsList(self) && call.positional.size() > 2)
    trace::Unsupported("`list.index` with bounds");
  const PlainCall plain = {FindAttribute(AsObject(methods.type), name.c_str()), methods.needs,
                           call};
  const bool changes = objects::Changes(methods.needs[0]);
  const auto get = [&](const Term* likely) {
    return changes ? plain.Change(tracer, likely) : plain.Load(tracer, likely);
  };
  const auto pair = [&] {
    return tracer.terms.Tuple(
        {AnyLike(tracer, models.Item(self)), AnyLike(tracer, models.Value(self))});
  };
  switch (methods.gives) {
    case Gives::kNone:
      if (name == "add" || name == "insert" || name.starts_with("append"))
        models.NoteItem(self, last);
      if (name.starts_with("extend")) models.NoteItem(self, models.Item(last));
      return plain.Perform(tracer);
    case Gives::kBool:
      return tracer.terms.Python(plain.Test(tracer));
    case Gives::kInt:
      return get(tracer.terms.Int(0));
    case Gives::kText:
      return plain.Text(tracer);
    case Gives::kTexts:
      return plain.Create(tracer, models.Like(&PyList_Type, models.Like(&PyUnicode_Type)));
    case Gives::kItem:
      return get(models.Item(self, -1));
    case Gives::kValue: {
      if (name == "setdefault") models.NoteValue(self, last);
      const Term* value = call.positional.size() > 1
                              ? models.Value(self, trace::Models::ExampleOf(call.positional[1]))
                              : nullptr;
      return get(value == nullptr && call.positional.size() == 3 ? last : value);
    }
    case Gives::kPair:
      return get(pair());
    case Gives::kCopy:
      return plain.Create(tracer, models.Like(methods.type, models.Item(self), models.Value(self)));
    case Gives::kKeys:
      return plain.Create(tracer, models.Like(&PyDictKeys_Type, models.Item(self)));
    case Gives::kValues:
      return plain.Create(tracer, models.Like(&PyDictValues_Type, models.Value(self)));
    default:
      return plain.Create(tracer, models.Like(&PyDictItems_Type, pair()));
  }
}

// `depth` bounds the search through models, which may hold themselves.
bool MayMeet(Tracer& tracer, char need, const Term* term, int depth = 0) {
  if (term == nullptr || need == 'a' || depth == 3) return true;
  PyTypeObject* type = TypeOf(term);
  // An example of what a container holds.
  if (type == nullptr && term->object != nullptr && term->form == Form::kObject)
    type = Py_TYPE(term->object);
  if (type == nullptr) return term->form == Form::kObject || term->form == Form::kEither;
  const bool is_container =
      objects::IsPlainContainer(type) || PyType_IsSubtype(type, &PyTuple_Type) != 0;
  if (need == 'i' || need == 'e' || need == 'r' ||
      (objects::Changes(need) && need != 'M' && need != 'S'))
    return is_container;
  const bool is_number = type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type ||
                         type == &PyComplex_Type;
  if (is_number || type == &PyUnicode_Type || type == Py_TYPE(Py_None)) return true;
  if (need == 'n') return false;
  if (DTypeOfScalarType(type).has_value() || type == &PySlice_Type) return true;
  if (!is_container) return need != 't' && type->tp_richcompare == PyBaseObject_Type.tp_richcompare;
  if (need == 't' && !objects::IsPlainContainer(type)) return false;
  const auto may_meet = [&](const Term* item) { return MayMeet(tracer, need, item, depth + 1); };
  return std::ranges::all_of(term->items, may_meet) && may_meet(tracer.objects.models.Item(term));
}

std::pair<Operation, Terms> Prepare(Tracer& tracer, const PlainCall& plain) {
  Operation operation = {
      .kind = Operation::Kind::kCall, .object = plain.function, .needs = plain.needs};
  Terms operands = plain.call.positional;
  std::vector<PyRef> names;
  for (const auto& [name, value] : plain.call.keywords) {
    names.push_back(ToPython(name));
    operands.push_back(value);
  }
  if (!names.empty()) operation.keywords = NewTuple(Borrowed(names));
  const std::string_view needs = plain.needs;
  for (size_t i = 0; i < operands.size(); ++i) {
    Require(tracer, needs[std::min(i, needs.size() - 1)], operands[i],
            "`" + plain.call.name + "` with");
  }
  return {std::move(operation), operands};
}

const Term* ChangeWith(Tracer& tracer, const PlainCall& plain, const Term* likely) {
  auto [operation, operands] = Prepare(tracer, plain);
  operation.removal = objects::RemovalOf(plain.function.get(), TypeOf(operands[0]));
  tracer.inputs.Thaw(trace::Models::ExampleOf(operands[0]));
  return tracer.objects.Change(std::move(operation), operands, likely);
}

}  // namespace

PlainCall PlainCall::Of(const char* module, const char* function, const char* needs,
                        Terms arguments) {
  return {FindInModule(module, function), needs, {function, std::move(arguments)}};
}

PlainCall PlainCall::Of(PyTypeObject* type, const char* method, const char* needs,
                        Terms arguments) {
  return {FindAttribute(AsObject(type), method), needs, {method, std::move(arguments)}};
}

const Term* PlainCall::Load(Tracer& tracer, const Term* likely) const {
  auto [operation, operands] = Prepare(tracer, *this);
  return tracer.objects.Load(std::move(operation), operands, likely);
}

const Term* PlainCall::Create(Tracer& tracer, const Term* model) const {
  auto [operation, operands] = Prepare(tracer, *this);
  return tracer.objects.Create(std::move(operation), operands, model);
}

const Term* PlainCall::Change(Tracer& tracer, const Term* likely) const {
  return ChangeWith(tracer, *this, AnyLike(tracer, likely));
}

const Term* PlainCall::Perform(Tracer& tracer) const {
  return ChangeWith(tracer, *this, tracer.terms.None());
}

const Term* PlainCall::Text(Tracer& tracer) const {
  const PyRef arguments = tracer.NeedsVirtualObjects() && call.keywords.empty()
                              ? KnownText(tracer, tracer.terms.Tuple(call.positional))
                              : PyRef();
  if (const PyRef text = arguments ? Insist([&] {
        return PyObject_Call(function.get(), arguments.get(), nullptr);
      })
                                   : PyRef())
    return tracer.terms.Constant(text.get());
  return Create(tracer, tracer.objects.models.Like(&PyUnicode_Type));
}

ir::Value* PlainCall::Test(Tracer& tracer) const {
  auto [operation, operands] = Prepare(tracer, *this);
  operation.expected = {Guard::Kind::kBool, &PyBool_Type};
  return tracer.objects.Ask(std::move(operation), operands, DType::kBool);
}

void Require(Tracer& tracer, char need, const Term* term, const std::string& use) {
  if (MayMeet(tracer, need, term)) return;
  const bool is_container = TypeOf(term) != nullptr && objects::IsPlainContainer(TypeOf(term));
  trace::Unsupported(use + " " + Describe(term) +
                     (is_container && need != 'n' ? " that holds arrays or objects" : ""));
}

const Term* AnyLike(Tracer& tracer, const Term* likely) {
  if (likely == nullptr) return tracer.objects.models.Like(nullptr);
  return likely->Is(Py_None) ? tracer.objects.models.Example(Py_None) : likely;
}

const Term* CallPlainMethod(Tracer& tracer, const char* name, const Call& call) {
  PyTypeObject* type = call.positional.empty() ? nullptr : TypeOf(call.positional[0]);
  for (const Methods& methods : AllMethods()) {
    if (type == nullptr || PyType_IsSubtype(type, methods.type) == 0) continue;
    if (std::ranges::count(NamesOf(methods), name) != 0)
      return CallMethod(tracer, methods, name, call);
  }
  trace::Unsupported("`" + call.name + "` with these arguments");
}

void AddPlainCalls(FunctionTable& table) {
  for (const Methods& methods : AllMethods()) {
    for (const std::string& name : NamesOf(methods)) {
      table.AddMethod(methods.type, name.c_str(),
                      [methods, name](Tracer& tracer, const Call& call) {
                        return CallMethod(tracer, methods, name, call);
                      });
    }
  }
  for (const char* name : {"str", "repr", "ascii", "format", "chr", "bin", "hex", "oct"}) {
    table.Add("builtins", name, [name](Tracer& tracer, const Call& call) {
      return PlainCall{FindInModule("builtins", name), "t", call}.Text(tracer);
    });
  }
  table.Add("builtins", "ord", [](Tracer& tracer, const Call& call) {
    return PlainCall{FindInModule("builtins", "ord"), "n", call}.Load(tracer, tracer.terms.Int(0));
  });
}

}  // namespace stillframe::capture
