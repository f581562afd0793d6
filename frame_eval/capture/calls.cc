// Calls: of functions that capture knows, and of Python functions, which are inlined.
#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

constexpr size_t kDeepestInlining = 32;
constexpr const char* kMismatch = "a call's arguments do not match the function";

// Their functions would stop somewhere inside, where users can do nothing about it.
bool IsLibraryFunction(const PyCodeObject* code) {
  const auto folder_of = [](const char* module) {
    const std::string file = ToString(FindInModule(module, "__file__").get());
    return file.substr(0, file.rfind('/') + 1);
  };
  const std::string file = ToString(code->co_filename);
  const bool is_installed = file.find("-packages/") != std::string::npos;
  return file.starts_with(folder_of("numpy")) || file.starts_with("<frozen ") ||
         (file.starts_with(folder_of("functools")) && !is_installed);
}

[[noreturn]] void UnsupportedCall(const Term* callable) {
  trace::Unsupported("a call of " + Describe(callable), "Make the call outside the function.");
}

class Binder {
 public:
  Binder(Tracer& tracer, const Term* function, PyCodeObject* code)
      : tracer_(tracer),
        function_(function),
        code_(code),
        named_count_(code->co_argcount + code->co_kwonlyargcount),
        slots_(cpython::LocalSlotCount(code), tracer.terms.Empty()) {}

  Terms Bind(const Call& call) {
    const auto fixed = std::min<ptrdiff_t>(std::ssize(call.positional), code_->co_argcount);
    std::copy_n(call.positional.begin(), fixed, slots_.begin());
    const Terms extra(call.positional.begin() + fixed, call.positional.end());
    Terms extra_keywords;
    for (const auto& [name, value] : call.keywords) {
      const int slot = FindParameter(name);
      if (slot < 0) {
        extra_keywords.insert(extra_keywords.end(),
                              {tracer_.terms.Constant(ToPython(name).get()), value});
      } else if (std::exchange(slots_[slot], value)->form != Form::kEmpty) {
        trace::Fails(kMismatch);
      }
    }
    int next = named_count_;
    const auto gather = [&](int flag, Form form, const Terms& items) {
      if ((code_->co_flags & flag) != 0) {
        slots_[next++] = tracer_.terms.Compound(form, items);
      } else if (!items.empty()) {
        trace::Fails(kMismatch);
      }
    };
    gather(CO_VARARGS, Form::kTuple, extra);
    gather(CO_VARKEYWORDS, Form::kDict, extra_keywords);
    for (int slot = 0; slot < named_count_; ++slot) {
      if (slots_[slot]->form == Form::kEmpty) slots_[slot] = DefaultFor(slot);
    }
    return slots_;
  }

 private:
  int FindParameter(const std::string& name) const {
    for (int slot = code_->co_posonlyargcount; slot < named_count_; ++slot) {
      if (ToString(cpython::SlotName(code_, slot)) == name) return slot;
    }
    return -1;
  }

  const Term* DefaultFor(int slot) {
    const bool is_positional = slot < code_->co_argcount;
    const Term* defaults =
        function_->form == Form::kFunction
            ? function_->items[is_positional ? 1 : 2]
            : tracer_.inputs.Read(is_positional ? Kind::kDefaults : Kind::kKeywordDefaults,
                                  function_);
    if (defaults->form == Form::kEmpty) trace::Fails(kMismatch);
    const Term* key = is_positional ? tracer_.terms.Int(slot - code_->co_argcount)
                                    : tracer_.terms.Constant(cpython::SlotName(code_, slot));
    return GetItem(tracer_, defaults, key);
  }

  Tracer& tracer_;
  const Term* function_;
  PyCodeObject* code_;
  int named_count_;
  Terms slots_;
};

void Inline(Tracer& tracer, const Term* function, const Call& call) {
  const bool is_real = function->form != Form::kFunction;
  auto* code = reinterpret_cast<PyCodeObject*>(
      is_real ? tracer.inputs.Read(Kind::kCode, function)->object : function->object);
  if (is_real && IsLibraryFunction(code)) UnsupportedCall(function);
  const std::string name = absl::StrCat("`", ToString(code->co_name), "`");
  if ((code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0) {
    trace::Unsupported("a generator or coroutine (" + name + ")", "Write it as a loop.");
  }
  std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  // One decorator's wrapper may be on the stack several times, as different functions.
  const auto is_same = [&](const trace::Frame& frame) {
    return frame.bytecode().code() == code &&
           (!is_real || frame.function->object == function->object);
  };
  if (frames.size() == kDeepestInlining || std::ranges::any_of(frames, is_same)) {
    trace::Unsupported("a recursive call of " + name, "Write it as a loop.");
  }
  Terms slots = Binder(tracer, function, code).Bind(call);
  frames.push_back({&tracer.find_profile(code), function, 0, std::move(slots)});
}

const Term* FixedAttribute(Tracer& tracer, const Term* owner, const char* name) {
  return tracer.inputs.Read(Kind::kFixedAttribute, owner, 0,
                            PyRef::Steal(PyUnicode_InternFromString(name)).get());
}

// Those that the call has already win.
void AddKeywords(Tracer& tracer, const Term* dict, Call& call) {
  const std::optional<Terms> entries = tracer.inputs.Entries(dict);
  if (!entries.has_value()) trace::UnsupportedOn("`**` on", dict);
  auto added = decltype(call.keywords)();
  for (size_t i = 0; i < entries->size(); i += 2) {
    PyObject* name = tracer.inputs.AsConstant((*entries)[i]);
    if (name == nullptr || !PyUnicode_CheckExact(name)) trace::Fails("a keyword is no string");
    added.emplace_back(ToString(name), (*entries)[i + 1]);
  }
  for (const auto& [name, value] : call.keywords) {
    const auto same =
        std::ranges::find(added, name, [](const auto& keyword) { return keyword.first; });
    (same != added.end() ? *same : added.emplace_back()) = {name, value};
  }
  call.keywords = std::move(added);
}

bool IsPartial(const Term* term) {
  return term->form == Form::kInput &&
         AsObject(Py_TYPE(term->object)) == FindInModule("functools", "partial").get();
}

}  // namespace

const Term* Invoke(Tracer& tracer, const Term* callable, Call call) {
  if (std::cmp_greater(++call.detours, kDeepestInlining)) UnsupportedCall(callable);
  const FunctionTable::Entry* known = nullptr;
  if (callable->form == Form::kConstant) known = KnownFunctions().Find(callable->object);
  if (callable->form == Form::kMethod) {
    call.positional.insert(call.positional.begin(), callable->items[0]);
    if (callable->items.size() == 2) return Invoke(tracer, callable->items[1], std::move(call));
    known = KnownFunctions().FindArrayMethod(ToString(callable->object));
  }
  if (known != nullptr) {
    call.name = known->name;
    return known->handler(tracer, call);
  }
  if (callable->form == Form::kInput && IsWrapper(callable->object)) {
    return Invoke(tracer, tracer.inputs.Read(Kind::kWrapped, callable), std::move(call));
  }
  if (callable->IsObjectOf(&PyMethod_Type)) {
    call.positional.insert(call.positional.begin(), FixedAttribute(tracer, callable, "__self__"));
    return Invoke(tracer, FixedAttribute(tracer, callable, "__func__"), std::move(call));
  }
  // An array's method that was looked up before this region began.
  if (callable->form == Form::kInput && PyCFunction_CheckExact(callable->object)) {
    const Term* self = FixedAttribute(tracer, callable, "__self__");
    PyObject* name = tracer.inputs.AsConstant(FixedAttribute(tracer, callable, "__name__"));
    if (self->is_numeric())
      return Invoke(tracer, LoadAttribute(tracer, self, name), std::move(call));
  }
  if (IsPartial(callable)) {
    const Terms first = ItemsOf(tracer, FixedAttribute(tracer, callable, "args"), "`partial` with");
    call.positional.insert(call.positional.begin(), first.begin(), first.end());
    AddKeywords(tracer, FixedAttribute(tracer, callable, "keywords"), call);
    return Invoke(tracer, FixedAttribute(tracer, callable, "func"), std::move(call));
  }
  if (callable->form == Form::kFunction || callable->IsObjectOf(&PyFunction_Type)) {
    Inline(tracer, callable, call);
    return nullptr;
  }
  static PyObject* const call_name = PyUnicode_InternFromString("__call__");
  const Term* method =
      callable->form == Form::kInput ? FindMethod(tracer, callable, call_name) : nullptr;
  if (method == nullptr) UnsupportedCall(callable);
  return Invoke(tracer, method, std::move(call));
}

const Term* CallWithStack(Tracer& tracer, const Instruction& instruction) {
  const Term* callable = tracer.Peek(instruction.argument + 1);
  const bool takes_iterators =
      callable->Is(AsObject(&PyEnum_Type)) || callable->Is(AsObject(&PyZip_Type));
  Call call = {.positional = Terms(instruction.argument)};
  for (const Term*& argument : std::views::reverse(call.positional))
    argument = takes_iterators ? tracer.PopIterable() : tracer.Pop();
  const Py_ssize_t keyword_count =
      instruction.object != nullptr ? PyTuple_GET_SIZE(instruction.object) : 0;
  for (Py_ssize_t i = 0; i < keyword_count; ++i) {
    call.keywords.emplace_back(ToString(PyTuple_GET_ITEM(instruction.object, i)),
                               call.positional.end()[i - keyword_count]);
  }
  call.positional.resize(call.positional.size() - keyword_count);
  // A comprehension's function lies where the empty slot would, with its first argument above it.
  callable = tracer.PopIterable();
  if (const Term* below = tracer.Pop(); below->form != Form::kEmpty)
    call.positional.insert(call.positional.begin(), std::exchange(callable, below));
  return Invoke(tracer, callable, std::move(call));
}

const Term* CallUnpacked(Tracer& tracer, bool has_keywords) {
  Call call;
  if (has_keywords) AddKeywords(tracer, tracer.Pop(), call);
  call.positional = ItemsOf(tracer, tracer.Pop(), "`*` on");
  return Invoke(tracer, tracer.Pop(2)[1], std::move(call));
}

const Term* MakeFunction(Tracer& tracer, int flags) {
  Term function = {.form = Form::kFunction,
                   .object = tracer.Pop()->object,
                   .items = Terms(5, tracer.terms.Empty())};
  function.items[0] = tracer.frame().globals_owner();
  constexpr std::array kParts = {cpython::kDefaultsOnStack, cpython::kKeywordDefaultsOnStack,
                                 cpython::kAnnotationsOnStack, cpython::kClosureOnStack};
  for (int part = kParts.size() - 1; part >= 0; --part) {
    if ((flags & kParts[part]) != 0) function.items[part + 1] = tracer.Pop();
  }
  return tracer.terms.Make(std::move(function));
}

}  // namespace stillframe::capture
