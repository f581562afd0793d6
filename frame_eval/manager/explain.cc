#include "frame_eval/manager/explain.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/graph/printer.h"
#include "codegen/passes/pipeline.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using ir::Node;
using ir::Op;

class Annotator {
 public:
  // For each location, what happens there.
  std::map<int, std::vector<std::string>> Annotate(const ir::Graph& graph) {
    Walk(*graph.body(), [this](const Node* node) { Visit(*node); });
    for (const int location : scalar_locations_) {
      if (!notes_.contains(location)) Note(location, "scalar code");
    }
    return std::move(notes_);
  }

 private:
  void Note(int location, const std::string& text) {
    std::vector<std::string>& notes = notes_[location];
    if (std::ranges::count(notes, text) == 0) notes.push_back(text);
  }

  static std::string NameOf(const Node& node) {
    if (node.op == Op::kReduce)
      return "reduce " + std::string(Info(static_cast<Op>(node.attributes[0])).name);
    if (node.op == Op::kSelect) return "where";
    if (node.op == Op::kCast && node.operands[0]->dtype() == node.result()->dtype()) {
      return node.operands[0]->is_array() ? "copy" : "fill";
    }
    return std::string(Info(node.op).name);
  }

  static void Gather(const Node& node, std::vector<const Node*>& members) {
    if (std::ranges::count(members, &node) != 0) return;
    for (const ir::Value* operand : node.operands) {
      const Node* source = operand->node;
      while (source != nullptr && source->op == Op::kView) source = source->operands[0]->node;
      if (source != nullptr && source->fused) Gather(*source, members);
    }
    members.push_back(&node);
  }

  void NoteKernel(const Node& root) {
    std::vector<const Node*> members;
    Gather(root, members);
    std::map<int, std::vector<std::string>> names;
    for (const Node* member : members) {
      std::vector<std::string>& here = names[member->location];
      if (std::ranges::count(here, NameOf(*member)) == 0) here.push_back(NameOf(*member));
    }
    ++kernel_count_;
    for (const auto& [location, here] : names) {
      Note(location, absl::StrCat("fused kernel ", kernel_count_, ": ", absl::StrJoin(here, ", ")));
    }
  }

  void NoteExit(const ir::Exit& exit) {
    if (exit.kind == ir::ExitKind::kLibraryCall)
      Note(exit.location, "library call: " + exit.reason);
    if (exit.kind == ir::ExitKind::kContinue || exit.kind == ir::ExitKind::kHost)
      Note(exit.location, "compiled when reached: " + exit.reason);
    if (exit.kind == ir::ExitKind::kStep) Note(exit.location, "new region: " + exit.reason);
    if (exit.kind == ir::ExitKind::kUnsupported) Note(exit.location, "break: " + exit.reason);
    if (exit.kind == ir::ExitKind::kError)
      Note(exit.location, "handed back to the interpreter: " + exit.reason);
  }

  void Visit(const Node& node) {
    if ((node.IsMap() && !node.fused) || node.op == Op::kReduce || node.op == Op::kAssign) {
      NoteKernel(node);
    } else if (node.op == Op::kMatmul) {
      Note(node.location, "library call: " + node.symbol);
    } else if (node.op == Op::kCallCoreLoop) {
      Note(node.location, "LAPACK: " + node.symbol);
    } else if (node.op == Op::kCompress) {
      Note(node.location, "selected elements");
    } else if (node.op == Op::kSpend || node.op == Op::kPoll) {
      Note(node.location, "native loop");
    } else if (node.op == Op::kVectorize) {
      Note(node.location, "vectorised");
    } else if (node.op == Op::kShare) {
      Note(node.location, "threaded if it is long");
    } else if (node.op == Op::kNew) {
      Note(node.location, "new array");
    } else if (node.op == Op::kHost) {
      Note(node.location,
           node.symbol.starts_with("library call") || node.symbol.starts_with("random draw")
               ? node.symbol
               : "Python objects");

    } else if (node.op == Op::kExit) {
      NoteExit(*node.exit);
    } else if (node.op != Op::kBreak && node.op != Op::kBlock && node.op != Op::kLoop &&
               node.op != Op::kContinue) {
      scalar_locations_.insert(node.location);
    }
  }

  std::map<int, std::vector<std::string>> notes_;
  std::set<int> scalar_locations_;
  int kernel_count_ = 0;
};

}  // namespace

std::string SupportOf(PyObject* function) {
  const trace::FunctionTable& table = capture::KnownFunctions();
  const trace::FunctionTable::Entry* known =
      PyUnicode_Check(function) ? table.FindArrayMethod(ToString(function)) : table.Find(function);
  if (known != nullptr) return known->handler ? "native" : "library call";
  if (!numpy::IsCompiledUfunc(function)) return "break";
  const PyUFuncObject& ufunc = AsUfunc(function);
  const bool takes_numbers = ufunc.ntypes == 0 || PyTypeNum_ISNUMBER(ufunc.types[0]);
  return ufunc.core_enabled == 0 && takes_numbers ? "native" : "library call";
}

PyObject* Explain(cpython::Frame frame, bool fastmath) {
  try {
    const trace::Capture capture = StaticFunctionManager::Instance().Capture(
        frame.code(), 0, {frame.function(), frame.locals()});
    const ir::Graph& graph = *capture.graph;
    const auto lowered =
        ir::RunPasses(*capture.graph, [](std::string_view, const ir::Graph&) {}, fastmath);
    if (!lowered.ok()) throw std::runtime_error(std::string(lowered.status().message()));
    const PyRef notes = PyRef::Steal(PyList_New(0));
    for (const auto& [location, texts] : Annotator().Annotate(graph)) {
      const ir::SourceLocation& place = graph.locations[location];
      for (const std::string& text : texts) {
        const PyRef note = PyRef::Steal(Py_BuildValue("OOiO", ToPython(place.file).get(),
                                                      ToPython(place.function).get(), place.line,
                                                      ToPython(text).get()));
        if (!notes || !note || PyList_Append(notes.get(), note.get()) < 0) return nullptr;
      }
    }
    return Py_BuildValue("OO", notes.get(), ToPython(Print(graph)).get());
  } catch (const std::exception& fault) {
    return PyErr_Format(PyExc_RuntimeError, "a fault in the compiler: %s", fault.what());
  }
}

}  // namespace stillframe
