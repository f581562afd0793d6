// Captures `heapq`, `import` statements for modules that are already imported, and logging calls
// whose level is switched off. Each would otherwise be a graph break in ordinary numerical code.
#include <array>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/heapq.h"

namespace stillframe::capture {
namespace {

const AbstractValue* HeapOf(Context& context, const Call& call, const AbstractValue* heap,
                            const AbstractValue* item) {
  if (!IsList(heap)) core::BailOutOn({Reason::kFunctionOfValue, call.name}, heap);
  const bool is_record = item != nullptr && (IsTuple(item) || IsList(item));
  RequireNeed(context, Need::kKey, is_record ? context.objects.predictor.Item(item) : item,
              "a heap of");
  return heap;
}

const AbstractValue* HeapPush(Context& context, const Call& call) {
  const auto [heap, item] = call.Bind(2, {"/heap", "/item"});
  context.objects.predictor.NoteItem(HeapOf(context, call, heap, item), item);
  return PlainCall{objects::HeapPushFunction(), {Need::kChanged, Need::kAnything}, call}.Perform(
      context);
}

const AbstractValue* HeapPop(Context& context, const Call& call) {
  const auto [heap] = call.Bind(1, {"/heap"});
  const AbstractValue* item = context.objects.predictor.Item(heap);
  HeapOf(context, call, heap, item);
  return PlainCall{objects::HeapPopFunction(), Need::kChanged, call}.Change(context, item);
}

// Hoists `dict[key]`. Gives an empty value if the key is missing or cannot be hoisted.
const AbstractValue* EntryIn(Context& context, PyObject* dict, const std::string& key) {
  const AbstractValue* entry = LookUpAtCapture(
      context, context.inputs.Read({Source::Kind::kConstant, -1, 0, PyRef::Borrow(dict)}),
      context.values.Constant(ToPython(key).get()));
  return entry != nullptr ? entry : context.values.Empty();
}

[[noreturn]] void RefuseImport() { core::BailOut(Reason::kImportStatement); }

const AbstractValue* ImportedModule(Context& context, const std::string& name) {
  const AbstractValue* module = EntryIn(context, PyImport_GetModuleDict(), name);
  // While the module is still being initialised, the statement would wait for it.
  if (!module->IsObjectOf(&PyModule_Type) ||
      FindAttribute(FindAttribute(module->object, "__spec__").get(), "_initializing").get() ==
          Py_True)
    RefuseImport();
  return module;
}

// Whether the logger is enabled for the level. The answer is read from the logger's own cache, and
// so is guarded. Calling `isEnabledFor` first fills that cache.
bool IsEnabled(Context& context, const Call& call, const AbstractValue* logger,
               const AbstractValue* level) {
  const auto load = [&](PyObject* name) {
    const AbstractValue* value =
        logger->form == Form::kInput ? LoadAttribute(context, logger, name) : nullptr;
    if (value == nullptr) core::BailOutOn({Reason::kFunctionOfValue, call.name}, logger);
    return value;
  };
  const AbstractValue* test = load(Name<"isEnabledFor">());
  const PyRef usual = FindAttribute(FindInModule("logging", "Logger").get(), "isEnabledFor");
  if (test->form != Form::kMethod || !test->items.back()->Is(usual.get()))
    core::BailOut(Reason::kCustomLogger);
  if (core::StaticInt(context, load(Name<"disabled">()), "`disabled`") != 0) return false;
  const int64_t number = core::StaticInt(context, level, "a level");
  if (!PyRef::Steal(PyObject_CallFunction(usual.get(), "OL", logger->object, number))) DropError();
  const AbstractValue* answer =
      LookUpAtCapture(context, load(Name<"_cache">()), context.values.Int(number));
  if (answer == nullptr || answer->form == Form::kEmpty)
    core::BailOut({Reason::kUncachedLoggingLevel, call.name});
  return core::StaticInt(context, answer, "a level") != 0;
}

const AbstractValue* LogNothing(Context& context, const Call& call, const AbstractValue* logger,
                                int level, size_t needed) {
  if (call.positional.size() < needed || !call.keywords.empty() ||
      IsEnabled(context, call, logger, context.values.Int(level)))
    core::BailOut({Reason::kEnabledLoggingCall, call.name});
  return context.values.None();
}

void AddLogging(FunctionTable& table) {
  const PyRef logger_class = FindInModule("logging", "Logger");
  if (!logger_class) return;
  PyTypeObject* type = AsType(logger_class.get());
  table.AddMethod(type, "isEnabledFor", [](Context& context, const Call& call) {
    const auto [logger, level] = call.Bind(2, {"self", "level"});
    return context.values.Bool(IsEnabled(context, call, logger, level));
  });
  int level = 0;
  for (const char* name : {"debug", "info", "warning", "error"}) {
    level += 10;
    table.AddMethod(type, name, [level](Context& context, const Call& call) {
      if (call.positional.empty()) core::BailOut(Reason::kArgumentMissing);
      return LogNothing(context, call, call.positional[0], level, 2);
    });
    table.Add("logging", name, [level](Context& context, const Call& call) {
      const AbstractValue* root =
          LoadAttribute(context, ImportedModule(context, "logging"), Name<"root">());
      // If the root logger has no handler, the call installs one.
      const AbstractValue* handlers = LoadAttribute(context, root, Name<"handlers">());
      if (handlers == nullptr || ItemsOf(context, handlers, "the handlers in").empty())
        core::BailOut({Reason::kFirstLoggingCall, call.name});
      return LogNothing(context, call, root, level, 1);
    });
  }
}

}  // namespace

const AbstractValue* Import(Context& context, PyObject* name) {
  const AbstractValues level_and_names = core::Pop(context, 2);
  const AbstractValue* importer = LoadVariable(
      context, Holder::Kind::kGlobals, context.path.frame().globals_owner(), Name<"__import__">());
  if (!level_and_names[0]->is_python_scalar() || !level_and_names[0]->ir_value->Is(0) ||
      importer->form != Form::kConstant || !PyCFunction_Check(importer->object))
    RefuseImport();
  const std::string path = ToString(name);
  const AbstractValue* module = ImportedModule(context, path);
  if (level_and_names[1]->Is(Py_None))
    return ImportedModule(context, path.substr(0, path.find('.')));
  // A missing name may be a submodule that the statement would import, so all must be present.
  for (const AbstractValue* wanted : ItemsOf(context, level_and_names[1], "`import` of"))
    ImportFrom(context, module, wanted->object);
  return module;
}

const AbstractValue* ImportFrom(Context& context, const AbstractValue* module, PyObject* name) {
  if (!module->IsObjectOf(&PyModule_Type)) RefuseImport();
  const AbstractValue* value = LoadVariable(context, Holder::Kind::kAttributes, module, name);
  if (value->form == Form::kEmpty) RefuseImport();
  return value;
}

void AddStandardLibrary(FunctionTable& table) {
  table.Add("heapq", "heappush", HeapPush);
  table.Add("heapq", "heappop", HeapPop);
  table.Add("heapq", "heapify", [](Context& context, const Call& call) {
    const auto [heap] = call.Bind(1, {"/heap"});
    return PlainCall::Of("heapq", "heapify", Need::kSorted, {HeapOf(context, call, heap, nullptr)})
        .Perform(context);
  });
  table.WhenImported("logging", [&table] { AddLogging(table); });
}

}  // namespace stillframe::capture
