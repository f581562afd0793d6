// Calls: what a callable is, down to a function that capture knows or one with Python code.
#include <algorithm>
#include <ranges>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/bytecode/temporaries.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

constexpr int kMostDetours = 32;

[[noreturn]] void UnsupportedCall(const Term* callable) {
  trace::Unsupported("a call of " + Describe(callable), "Make the call outside the function.");
}

// Those that the call has already win.
void AddKeywords(Tracer& tracer, const Terms& entries, Call& call) {
  auto added = decltype(call.keywords)();
  for (size_t i = 0; i < entries.size(); i += 2) {
    PyObject* name = tracer.inputs.AsConstant(entries[i]);
    if (name == nullptr || !PyUnicode_CheckExact(name)) trace::Fails("a keyword is no string");
    added.emplace_back(ToString(name), entries[i + 1]);
  }
  for (const auto& [name, value] : call.keywords) {
    const auto same =
        std::ranges::find(added, name, [](const auto& keyword) { return keyword.first; });
    (same != added.end() ? *same : added.emplace_back()) = {name, value};
  }
  call.keywords = std::move(added);
}

Terms EntriesOf(Tracer& tracer, const Term* dict) {
  std::optional<Terms> entries = tracer.inputs.Entries(dict);
  if (!entries.has_value()) trace::UnsupportedOn("`**` on", dict);
  return *std::move(entries);
}

PyRef PartialType() { return FindInModule("functools", "partial"); }

const Term* InvokePartial(Tracer& tracer, const Term* partial, Call call) {
  const bool is_real = partial->form != Form::kPartial;
  Terms first =
      is_real ? ItemsOf(tracer, FixedAttribute(tracer, partial, Name<"args">()), "`partial` with")
              : partial->items[1]->items;
  if (is_real) first.insert(first.begin(), FixedAttribute(tracer, partial, Name<"func">()));
  const PyRef placeholder = FindInModule("functools", "Placeholder");
  for (const Term* argument : first) {
    if (placeholder && TypeOf(argument) == Py_TYPE(placeholder.get()))
      trace::Unsupported("`partial` with a placeholder");
  }
  call.positional.insert(call.positional.begin(), first.begin() + 1, first.end());
  AddKeywords(tracer,
              is_real ? EntriesOf(tracer, FixedAttribute(tracer, partial, Name<"keywords">()))
                      : partial->items[2]->items,
              call);
  return Invoke(tracer, first[0], std::move(call));
}

const Term* Partial(Tracer& tracer, const Call& call) {
  const Term* function = call.positional.empty() ? tracer.terms.None() : call.positional[0];
  const bool is_callable = function->form == Form::kMethod || function->form == Form::kPartial ||
                           (TypeOf(function) != nullptr &&
                            InClass(tracer, function, Name<"__call__">())->form != Form::kEmpty);
  if (!is_callable) trace::UnsupportedOn("`partial` of", function);
  Terms positional;
  Terms keywords;
  for (const Term* argument : call.positional) positional.push_back(tracer.Share(argument));
  for (const auto& [name, value] : call.keywords)
    keywords.insert(keywords.end(),
                    {tracer.terms.Constant(ToPython(name).get()), tracer.Share(value)});
  return tracer.terms.Compound(
      Form::kPartial, {tracer.terms.Constant(PartialType().get()), tracer.terms.Tuple(positional),
                       tracer.terms.Tuple(keywords)});
}

// The function of a constant, or of a built-in type's method. Borrowed, and perhaps null.
PyObject* FunctionOf(const Term* callable) {
  if (callable->form == Form::kConstant) return callable->object;
  if (callable->form != Form::kMethod || callable->items.size() != 1) return nullptr;
  return cpython::FindInType(TypeOf(callable->items[0]), callable->object);
}

const FunctionTable::Entry* FindKnown(const Term* callable) {
  const Term* self =
      callable->form == Form::kMethod && callable->items.size() == 1 ? callable->items[0] : nullptr;
  if (self != nullptr &&
      ((self->is_numeric() && !self->is_python_scalar()) || TypeOf(self) == &PyArray_Type))
    return KnownFunctions().FindArrayMethod(ToString(callable->object));
  const FunctionTable::Entry* known = KnownFunctions().Find(FunctionOf(callable));
  return known != nullptr && !known->is_indexed ? known : nullptr;
}

// A bound method that is a real object. Null if it is not one, or not known.
const Term* MethodFrom(Tracer& tracer, const Term* callable) {
  if (callable->IsObjectOf(&PyMethod_Type)) {
    return tracer.terms.Compound(Form::kMethod,
                                 {FixedAttribute(tracer, callable, Name<"__self__">()),
                                  FixedAttribute(tracer, callable, Name<"__func__">())});
  }
  if (callable->form != Form::kInput || !PyCFunction_Check(callable->object)) return nullptr;
  PyObject* likely_self = PyCFunction_GET_SELF(callable->object);
  const PyRef likely_name = FindAttribute(callable->object, "__name__");
  PyObject* method = likely_self != nullptr
                         ? cpython::FindInType(Py_TYPE(likely_self), likely_name.get())
                         : nullptr;
  const bool is_draw = method != nullptr && IsLibraryMethod(method);
  if (method == nullptr || (!is_draw && !trace::IsPermanent(AsObject(Py_TYPE(likely_self)))))
    return nullptr;
  if (KnownFunctions().Find(method) == nullptr &&
      KnownFunctions().FindArrayMethod(ToString(likely_name.get())) == nullptr)
    return nullptr;
  const Term* self = FixedAttribute(tracer, callable, Name<"__self__">());
  PyObject* name = tracer.inputs.AsConstant(FixedAttribute(tracer, callable, Name<"__name__">()));
  if (is_draw) return tracer.terms.Compound(Form::kMethod, {self, tracer.terms.Constant(method)});
  return tracer.terms.Make({.form = Form::kMethod, .object = name, .items = {self}});
}

}  // namespace

const Term* Invoke(Tracer& tracer, const Term* callable, Call call) {
  callable = tracer.Settle(callable);
  if (++call.detours > kMostDetours) UnsupportedCall(callable);
  if (callable->form == Form::kMethod) {
    call.positional.insert(call.positional.begin(), callable->items[0]);
    if (callable->items.size() == 2) return Invoke(tracer, callable->items[1], std::move(call));
  }
  if (const FunctionTable::Entry* known = FindKnown(callable))
    return CallKnown(tracer, *known, FunctionOf(callable), std::move(call));
  if (callable->form == Form::kConstant && numpy::IsCompiledUfunc(callable->object))
    return CallKnown(tracer, numpy::EntryOfUfunc(callable->object), callable->object,
                     std::move(call));
  if (callable->form == Form::kInput && IsWrapper(callable->object)) {
    // A wrapper's options take the place of those that its function may have.
    if (!std::exchange(call.is_decorated, true)) call.fastmath = AsksForFastmath(callable->object);
    return Invoke(tracer, tracer.inputs.Read(Kind::kWrapped, callable), std::move(call));
  }
  if (const Term* method = MethodFrom(tracer, callable))
    return Invoke(tracer, method, std::move(call));
  if (IsGetter(callable)) return InvokeGetter(tracer, callable, call);
  if (const Term* replaced = ReplaceInNamedTuple(tracer, callable, call)) return replaced;
  if (callable->form == Form::kPartial || callable->IsObjectOf(AsType(PartialType().get())))
    return InvokePartial(tracer, callable, std::move(call));
  if (callable->form == Form::kFunction) return CallFunction(tracer, callable, call);
  if (callable->IsObjectOf(&PyFunction_Type)) {
    if (IsDecoratedFunction(callable->object) && !std::exchange(call.is_decorated, true))
      call.fastmath = AsksForFastmath(callable->object);
    return CallFunction(tracer, callable, call);
  }
  if (callable->form == Form::kInput && IsClass(callable))
    return Construct(tracer, callable, std::move(call));
  if (callable->form == Form::kObject && callable->type == &PyFunction_Type) {
    throw trace::Stop{ir::ExitKind::kStep, "a call of a function that is not known until then"};
  }
  const Term* method =
      HasUsersClass(callable) ? InClass(tracer, callable, Name<"__call__">()) : nullptr;
  if (method == nullptr || !IsPythonFunction(method)) UnsupportedCall(callable);
  call.positional.insert(call.positional.begin(), callable);
  return Invoke(tracer, method, std::move(call));
}

const Term* CallWithStack(Tracer& tracer, const Instruction& instruction) {
  Terms& stack = tracer.frame().slots;
  Terms operands(stack.end() - instruction.argument - 2, stack.end());
  stack.resize(stack.size() - operands.size());
  std::erase_if(operands, [](const Term* operand) { return operand->form == Form::kEmpty; });
  Call call = {.positional = {operands.begin() + 1, operands.end()}};
  const Py_ssize_t keyword_count =
      instruction.object != nullptr ? PyTuple_GET_SIZE(instruction.object) : 0;
  for (Py_ssize_t i = 0; i < keyword_count; ++i) {
    call.keywords.emplace_back(ToString(PyTuple_GET_ITEM(instruction.object, i)),
                               call.positional.end()[i - keyword_count]);
  }
  call.positional.resize(call.positional.size() - keyword_count);
  return Invoke(tracer, operands[0], std::move(call));
}

const Term* CallUnpacked(Tracer& tracer, bool has_keywords) {
  Call call;
  const Term* keywords = has_keywords ? tracer.Pop() : tracer.terms.Empty();
  if (keywords->form != Form::kEmpty) AddKeywords(tracer, EntriesOf(tracer, keywords), call);
  const Term* arguments = RowsIfFew(tracer, tracer.Pop());
  const Terms pair = tracer.Pop(2);
  const Term* callable = pair[pair[0]->form == Form::kEmpty ? 1 : 0];
  const bool transposes =
      callable->Is(AsObject(&PyZip_Type)) && call.keywords.empty() && IsSequence(tracer, arguments);
  if (transposes && !tracer.objects.Items(arguments).has_value()) return ZipRows(tracer, arguments);
  call.positional = ItemsOf(tracer, arguments, "`*` on");
  return Invoke(tracer, callable, std::move(call));
}

void AddCallables(FunctionTable& table) {
  table.Add("functools", "partial", Partial);
  table.Add("operator", "index", [](Tracer& tracer, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    ir::Value* index = numpy::AsIndex(tracer, x);
    if (index == nullptr) trace::UnsupportedOn("`operator.index` of", x);
    return tracer.terms.Python(index);
  });
  for (int index = 0; index <= static_cast<int>(Operator::kAbsolute); ++index) {
    const auto op = static_cast<Operator>(index);
    table.Add("operator", ToString(cpython::MethodOf(op)), [op](Tracer& tracer, const Call& call) {
      if (!call.keywords.empty() || call.positional.size() != (cpython::IsUnary(op) ? 1 : 2))
        trace::Fails("an operator has the wrong arguments");
      return ApplyToPopped(tracer, op, call.positional);
    });
  }
}

}  // namespace stillframe::capture
