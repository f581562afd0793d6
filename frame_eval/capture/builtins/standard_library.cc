// `heapq`, `import` statements of what is imported already, and logging that is switched off.
#include <array>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/heapq.h"

namespace stillframe::capture {
namespace {

const Term* HeapOf(Tracer& tracer, const Call& call, const Term* heap, const Term* item) {
  if (!IsList(heap)) trace::UnsupportedOn("`" + call.name + "` of", heap);
  const bool is_record = item != nullptr && (IsTuple(item) || IsList(item));
  Require(tracer, 'k', is_record ? tracer.objects.models.Item(item) : item, "a heap of");
  return heap;
}

const Term* HeapPush(Tracer& tracer, const Call& call) {
  const auto [heap, item] = call.Bind(2, {"/heap", "/item"});
  tracer.objects.models.NoteItem(HeapOf(tracer, call, heap, item), item);
  return PlainCall{objects::HeapPushFunction(), "ma", call}.Perform(tracer);
}

const Term* HeapPop(Tracer& tracer, const Call& call) {
  const auto [heap] = call.Bind(1, {"/heap"});
  const Term* item = tracer.objects.models.Item(heap);
  HeapOf(tracer, call, heap, item);
  return PlainCall{objects::HeapPopFunction(), "m", call}.Change(tracer, item);
}

// It may be empty.
const Term* EntryIn(Tracer& tracer, PyObject* dict, const std::string& key) {
  const Term* entry =
      LookUpEarly(tracer, tracer.inputs.Read({Source::Kind::kConstant, -1, 0, PyRef::Borrow(dict)}),
                  tracer.terms.Constant(ToPython(key).get()));
  return entry != nullptr ? entry : tracer.terms.Empty();
}

[[noreturn]] void RefuseImport() {
  trace::Unsupported("this `import` statement", "Move it to the top of the module.");
}

const Term* ImportedModule(Tracer& tracer, const std::string& name) {
  const Term* module = EntryIn(tracer, PyImport_GetModuleDict(), name);
  // While its own code runs, the statement would wait for that.
  if (!module->IsObjectOf(&PyModule_Type) ||
      FindAttribute(FindAttribute(module->object, "__spec__").get(), "_initializing").get() ==
          Py_True)
    RefuseImport();
  return module;
}

// Whether the logger passes on records of the level, by the answer that it keeps itself.
bool IsEnabled(Tracer& tracer, const Call& call, const Term* logger, const Term* level) {
  const auto load = [&](PyObject* name) {
    const Term* value =
        logger->form == Form::kInput ? LoadAttribute(tracer, logger, name) : nullptr;
    if (value == nullptr) trace::UnsupportedOn("`" + call.name + "` of", logger);
    return value;
  };
  const Term* test = load(Name<"isEnabledFor">());
  const PyRef usual = FindAttribute(FindInModule("logging", "Logger").get(), "isEnabledFor");
  if (test->form != Form::kMethod || !test->items.back()->Is(usual.get()))
    trace::Unsupported("a logger with an `isEnabledFor` of its own");
  if (tracer.StaticInt(load(Name<"disabled">()), "`disabled`") != 0) return false;
  const int64_t number = tracer.StaticInt(level, "a level");
  if (!PyRef::Steal(PyObject_CallFunction(usual.get(), "OL", logger->object, number))) DropError();
  const Term* answer = LookUpEarly(tracer, load(Name<"_cache">()), tracer.terms.Int(number));
  if (answer == nullptr || answer->form == Form::kEmpty) trace::Unsupported("`" + call.name + "`");
  return tracer.StaticInt(answer, "a level") != 0;
}

const Term* LogNothing(Tracer& tracer, const Call& call, const Term* logger, int level,
                       size_t needed) {
  if (call.positional.size() < needed || !call.keywords.empty() ||
      IsEnabled(tracer, call, logger, tracer.terms.Int(level)))
    trace::Unsupported("a call of `" + call.name + "` that is switched on");
  return tracer.terms.None();
}

void AddLogging(FunctionTable& table) {
  const PyRef logger_class = FindInModule("logging", "Logger");
  if (!logger_class) return;
  PyTypeObject* type = AsType(logger_class.get());
  table.AddMethod(type, "isEnabledFor", [](Tracer& tracer, const Call& call) {
    const auto [logger, level] = call.Bind(2, {"self", "level"});
    return tracer.terms.Bool(IsEnabled(tracer, call, logger, level));
  });
  int level = 0;
  for (const char* name : {"debug", "info", "warning", "error"}) {
    level += 10;
    table.AddMethod(type, name, [level](Tracer& tracer, const Call& call) {
      if (call.positional.empty()) trace::Fails("an argument is missing");
      return LogNothing(tracer, call, call.positional[0], level, 2);
    });
    table.Add("logging", name, [level](Tracer& tracer, const Call& call) {
      const Term* root = LoadAttribute(tracer, ImportedModule(tracer, "logging"), Name<"root">());
      // With none, the call sets one up.
      const Term* handlers = LoadAttribute(tracer, root, Name<"handlers">());
      if (handlers == nullptr || ItemsOf(tracer, handlers, "the handlers in").empty())
        trace::Unsupported("the first call of `" + call.name + "`");
      return LogNothing(tracer, call, root, level, 1);
    });
  }
}

}  // namespace

const Term* Import(Tracer& tracer, PyObject* name) {
  const Terms level_and_names = tracer.Pop(2);
  const Term* importer = LoadVariable(tracer, Holder::Kind::kGlobals,
                                      tracer.frame().globals_owner(), Name<"__import__">());
  if (!level_and_names[0]->is_python_scalar() || !level_and_names[0]->value->Is(0) ||
      importer->form != Form::kConstant || !PyCFunction_Check(importer->object))
    RefuseImport();
  const std::string path = ToString(name);
  const Term* module = ImportedModule(tracer, path);
  if (level_and_names[1]->Is(Py_None))
    return ImportedModule(tracer, path.substr(0, path.find('.')));
  // A name that is missing may be that of a module that has yet to be imported.
  for (const Term* wanted : ItemsOf(tracer, level_and_names[1], "`import` of"))
    ImportFrom(tracer, module, wanted->object);
  return module;
}

const Term* ImportFrom(Tracer& tracer, const Term* module, PyObject* name) {
  if (!module->IsObjectOf(&PyModule_Type)) RefuseImport();
  const Term* value = LoadVariable(tracer, Holder::Kind::kAttributes, module, name);
  if (value->form == Form::kEmpty) RefuseImport();
  return value;
}

void AddStandardLibrary(FunctionTable& table) {
  table.Add("heapq", "heappush", HeapPush);
  table.Add("heapq", "heappop", HeapPop);
  table.Add("heapq", "heapify", [](Tracer& tracer, const Call& call) {
    const auto [heap] = call.Bind(1, {"/heap"});
    return PlainCall::Of("heapq", "heapify", "M", {HeapOf(tracer, call, heap, nullptr)})
        .Perform(tracer);
  });
  table.WhenImported("logging", [&table] { AddLogging(table); });
}

}  // namespace stillframe::capture
