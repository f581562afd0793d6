// Captures calls. `Invoke` unwraps bound methods, `partial` objects, our own wrappers and callable
// instances until it reaches a function with a handler, a class, or Python code to inline.
#include <algorithm>
#include <ranges>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/bytecode/temporaries.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/objects/operations/lookups.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

[[noreturn]] void UnsupportedCall(const AbstractValue* callable) {
  core::BailOut({Reason::kUnsupportedCallee, Describe(callable)});
}

// Adds keywords from a dict's entries. A keyword that the call already has keeps its value.
void AddKeywords(Context& context, const AbstractValues& entries, Call& call) {
  auto added = decltype(call.keywords)();
  for (size_t i = 0; i < entries.size(); i += 2) {
    PyObject* name = context.inputs.AsConstant(entries[i]);
    if (name == nullptr || !PyUnicode_CheckExact(name)) core::BailOut(Reason::kKeywordNoString);
    added.emplace_back(ToString(name), entries[i + 1]);
  }
  for (const auto& [name, value] : call.keywords) {
    const auto same =
        std::ranges::find(added, name, [](const auto& keyword) { return keyword.first; });
    (same != added.end() ? *same : added.emplace_back()) = {name, value};
  }
  call.keywords = std::move(added);
}

AbstractValues EntriesOf(Context& context, const AbstractValue* dict) {
  std::optional<AbstractValues> entries = context.inputs.Entries(dict);
  if (!entries.has_value()) core::BailOutOn(Reason::kDoubleStarArgument, dict);
  return *std::move(entries);
}

PyRef PartialType() { return FindInModule("functools", "partial"); }

const AbstractValue* InvokePartial(Context& context, const AbstractValue* partial, Call call) {
  const bool is_real = partial->form != Form::kPartial;
  AbstractValues first =
      is_real ? ItemsOf(context, FixedAttribute(context, partial, Name<"args">()), "`partial` with")
              : partial->items[1]->items;
  if (is_real) first.insert(first.begin(), FixedAttribute(context, partial, Name<"func">()));
  const PyRef placeholder = FindInModule("functools", "Placeholder");
  for (const AbstractValue* argument : first) {
    if (placeholder && TypeOf(argument) == Py_TYPE(placeholder.get()))
      core::BailOut(Reason::kPartialWithPlaceholder);
  }
  call.positional.insert(call.positional.begin(), first.begin() + 1, first.end());
  AddKeywords(context,
              is_real ? EntriesOf(context, FixedAttribute(context, partial, Name<"keywords">()))
                      : partial->items[2]->items,
              call);
  return Invoke(context, first[0], std::move(call));
}

const AbstractValue* Partial(Context& context, const Call& call) {
  const AbstractValue* function =
      call.positional.empty() ? context.values.None() : call.positional[0];
  const bool is_callable =
      function->form == Form::kMethod || function->form == Form::kPartial ||
      (TypeOf(function) != nullptr &&
       LookUpInClass(context, function, Name<"__call__">())->form != Form::kEmpty);
  if (!is_callable) core::BailOutOn(Reason::kPartialOf, function);
  AbstractValues positional;
  AbstractValues keywords;
  for (const AbstractValue* argument : call.positional)
    positional.push_back(core::MaterializeIfIterator(context, argument));
  for (const auto& [name, value] : call.keywords)
    keywords.insert(keywords.end(), {context.values.Constant(ToPython(name).get()),
                                     core::MaterializeIfIterator(context, value)});
  return context.values.Compound(
      Form::kPartial, {context.values.Constant(PartialType().get()),
                       context.values.Tuple(positional), context.values.Tuple(keywords)});
}

// The function behind a constant or a method of a built-in type. It is borrowed, and may be null.
PyObject* FunctionOf(const AbstractValue* callable) {
  if (callable->form == Form::kConstant) return callable->object;
  if (callable->form != Form::kMethod || callable->items.size() != 1) return nullptr;
  return cpython::FindInType(TypeOf(callable->items[0]), callable->object);
}

const FunctionTable::Entry* FindKnown(const AbstractValue* callable) {
  const AbstractValue* self =
      callable->form == Form::kMethod && callable->items.size() == 1 ? callable->items[0] : nullptr;
  if (self != nullptr &&
      ((self->is_numeric() && !self->is_python_scalar()) || TypeOf(self) == &PyArray_Type))
    return KnownFunctions().FindArrayMethod(ToString(callable->object));
  const FunctionTable::Entry* known = KnownFunctions().Find(FunctionOf(callable));
  return known != nullptr && !known->is_indexed ? known : nullptr;
}

// Splits a real bound method into its receiver and its function. Returns null for any other
// callable, and for a built-in method that capture does not know.
const AbstractValue* MethodFrom(Context& context, const AbstractValue* callable) {
  if (callable->form == Form::kObject && callable->type == &PyMethod_Type) {
    return context.values.Compound(
        Form::kMethod,
        {LoadVariable(context, Holder::Kind::kAttributes, callable, Name<"__self__">()),
         LoadVariable(context, Holder::Kind::kAttributes, callable, Name<"__func__">())});
  }
  if (callable->IsObjectOf(&PyMethod_Type)) {
    return context.values.Compound(Form::kMethod,
                                   {FixedAttribute(context, callable, Name<"__self__">()),
                                    FixedAttribute(context, callable, Name<"__func__">())});
  }
  if (callable->form != Form::kInput || !PyCFunction_Check(callable->object)) return nullptr;
  PyObject* likely_self = PyCFunction_GET_SELF(callable->object);
  const PyRef likely_name = FindAttribute(callable->object, "__name__");
  PyObject* method = likely_self != nullptr
                         ? cpython::FindInType(Py_TYPE(likely_self), likely_name.get())
                         : nullptr;
  // The class may override the method, if it was bound by `super` or by its descriptor.
  if (method == nullptr || !Py_IS_TYPE(method, &PyMethodDescr_Type) ||
      reinterpret_cast<PyMethodDescrObject*>(method)->d_method !=
          reinterpret_cast<PyCFunctionObject*>(callable->object)->m_ml)
    return nullptr;
  const bool is_library_method = IsLibraryMethod(method);
  if (!is_library_method && !IsPermanent(AsObject(Py_TYPE(likely_self)))) return nullptr;
  if (KnownFunctions().Find(method) == nullptr &&
      KnownFunctions().FindArrayMethod(ToString(likely_name.get())) == nullptr)
    return nullptr;
  const AbstractValue* self = FixedAttribute(context, callable, Name<"__self__">());
  PyObject* name = context.inputs.AsConstant(FixedAttribute(context, callable, Name<"__name__">()));
  if (is_library_method)
    return context.values.Compound(Form::kMethod, {self, context.values.Constant(method)});
  return context.values.Make({.form = Form::kMethod, .object = name, .items = {self}});
}

// A hit needs none of the user's code. The call is left to its generic form on the other path.
const AbstractValue* CallCache(Context& context, const AbstractValue* cache, Call call) {
  call.positional.insert(call.positional.begin(), cache);
  call.name = "lru_cache";
  const PlainCall lookup = {
      PyRef::Borrow(objects::CachedResultFunction()), {Need::kAnything, Need::kKey}, call};
  if (const AbstractValue* result = lookup.TryToChange(context)) return result;
  UnsupportedCall(cache);
}

}  // namespace

const AbstractValue* Invoke(Context& context, const AbstractValue* callable, Call call) {
  callable = core::Resolve(context, callable);
  if (++call.forwardings > tuning::kMostCallForwardings) UnsupportedCall(callable);
  if (callable->form == Form::kMethod) {
    call.positional.insert(call.positional.begin(), callable->items[0]);
    call.has_receiver = true;
    if (callable->items.size() == 2) return Invoke(context, callable->items[1], std::move(call));
  }
  if (const FunctionTable::Entry* known = FindKnown(callable))
    return CallKnown(context, *known, FunctionOf(callable), std::move(call));
  if (callable->form == Form::kConstant && numpy::IsCompiledUfunc(callable->object))
    return CallKnown(context, numpy::EntryOfUfunc(callable->object), callable->object,
                     std::move(call));
  if (callable->form == Form::kInput && IsWrapper(callable->object)) {
    // The options of the outermost decorator override those of any further in.
    if (!std::exchange(call.is_decorated, true)) call.fastmath = AsksForFastmath(callable->object);
    return Invoke(context, context.inputs.Read(Kind::kWrapped, callable), std::move(call));
  }
  if (const AbstractValue* method = MethodFrom(context, callable))
    return Invoke(context, method, std::move(call));
  if (IsGetter(callable)) return InvokeGetter(context, callable, call);
  if (const AbstractValue* replaced = ReplaceInNamedTuple(context, callable, call)) return replaced;
  if (callable->form == Form::kPartial || callable->IsObjectOf(AsType(PartialType().get())))
    return InvokePartial(context, callable, std::move(call));
  if (callable->form == Form::kFunction) return CallFunction(context, callable, call);
  if (callable->IsObjectOf(&PyFunction_Type)) {
    if (IsDecoratedFunction(callable->object) && !std::exchange(call.is_decorated, true))
      call.fastmath = AsksForFastmath(callable->object);
    return CallFunction(context, callable, call);
  }
  if (callable->form == Form::kInput && IsClass(callable))
    return Construct(context, callable, std::move(call));
  if (call.keywords.empty() && call.use == ResultUse::kPush && !call.needs_frame &&
      context.deopt.IsGenericIf(kRuns) && objects::IsCacheType(TypeOf(callable)))
    return CallCache(context, callable, std::move(call));
  if (callable->form == Form::kObject && callable->type == &PyFunction_Type) {
    core::BailOut(Reason::kUnknownFunction);
  }
  const AbstractValue* method =
      HasUserClass(callable) ? LookUpInClass(context, callable, Name<"__call__">()) : nullptr;
  if (method == nullptr || !IsPythonFunction(method)) UnsupportedCall(callable);
  call.positional.insert(call.positional.begin(), callable);
  return Invoke(context, method, std::move(call));
}

const AbstractValue* CallWithStack(Context& context, const Instruction& instruction) {
  AbstractValues& stack = context.path.frame().slots;
  AbstractValues operands(stack.end() - instruction.argument - 2, stack.end());
  stack.resize(stack.size() - operands.size());
  std::erase_if(operands,
                [](const AbstractValue* operand) { return operand->form == Form::kEmpty; });
  Call call = {.positional = {operands.begin() + 1, operands.end()}};
  const Py_ssize_t keyword_count =
      instruction.object != nullptr ? PyTuple_GET_SIZE(instruction.object) : 0;
  for (Py_ssize_t i = 0; i < keyword_count; ++i) {
    call.keywords.emplace_back(ToString(PyTuple_GET_ITEM(instruction.object, i)),
                               call.positional.end()[i - keyword_count]);
  }
  call.positional.resize(call.positional.size() - keyword_count);
  return Invoke(context, operands[0], std::move(call));
}

const AbstractValue* CallUnpacked(Context& context, bool has_keywords) {
  Call call;
  const AbstractValue* keywords = has_keywords ? core::Pop(context) : context.values.Empty();
  if (keywords->form != Form::kEmpty) AddKeywords(context, EntriesOf(context, keywords), call);
  const AbstractValue* arguments = RowsIfFew(context, core::Pop(context));
  const AbstractValues pair = core::Pop(context, 2);
  const AbstractValue* callable = pair[pair[0]->form == Form::kEmpty ? 1 : 0];
  const bool transposes = callable->Is(AsObject(&PyZip_Type)) && call.keywords.empty() &&
                          IsSequence(context, arguments);
  if (transposes && !context.objects.Items(arguments).has_value())
    return ZipRows(context, arguments);
  call.positional = ItemsOf(context, arguments, "`*` on");
  return Invoke(context, callable, std::move(call));
}

void AddCallables(FunctionTable& table) {
  table.Add("functools", "partial", Partial);
  table.Add("operator", "index", [](Context& context, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    ir::Value* index = numpy::AsIndex(context, x);
    if (index == nullptr) core::BailOutOn(Reason::kOperatorIndexOf, x);
    return context.values.Python(index);
  });
  for (int index = 0; index <= static_cast<int>(Operator::kAbsolute); ++index) {
    const auto op = static_cast<Operator>(index);
    table.Add(
        "operator", ToString(cpython::MethodOf(op)), [op](Context& context, const Call& call) {
          if (!call.keywords.empty() || call.positional.size() != (cpython::IsUnary(op) ? 1 : 2))
            core::BailOut(Reason::kOperatorHasWrongArguments);
          return ApplyToPopped(context, op, call.positional);
        });
  }
}

}  // namespace stillframe::capture
