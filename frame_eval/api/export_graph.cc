// Captures a function and serialises its graph for a package; see `ExportGraph` in packages.h.
//
// A package runs without the program that made it, so the graph may call only what it can name, and
// has no interpreter to exit to. Anything else is refused, with its source line and a reason.
#include "codegen/serialize/write.h"
#include "frame_eval/api/packages.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using serialize::Json;
using serialize::Unportable;

// Refuses a graph with any exit but a return or an error of the program's. The general graph, which
// makes no guesses, is exempt: a path that only it has may be left to fail at run time.
void RequireOneGraph(const capture::core::CapturedRegion& capture) {
  const ir::Exit* first = nullptr;
  Walk(*capture.graph->body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kExit || node->exit->kind == ir::ExitKind::kReturn) return;
    if (node->exit->kind == ir::ExitKind::kError && !capture.exits[node->exit->id].refuses_gradient)
      return;
    if (first == nullptr || node->exit->id < first->id) first = node->exit;
  });
  if (first == nullptr) return;
  const std::string remedy = first->cause.Remedy();
  const bool keeps_changing = first->kind == ir::ExitKind::kContinue;
  throw Unportable{
      first->location, first->cause.Message(),
      !remedy.empty() ? remedy
      : keeps_changing
          ? "Keep each variable's type, and write into an array in place of a list that grows."
          : ""};
}

// Names the ufunc or the LAPACK routine whose inner loop the node calls, for the loader to find.
Json DescribeLoop(const ir::Node& node) {
  const auto [ufunc, dtypes] = capture::numpy::LoopAt(node.operands[0]->bits);
  const std::string name = AsUfunc(ufunc).name;
  if (node.op == ir::Op::kCallCoreLoop) return {{"op", "lapack"}, {"function", name}};
  Json names = Json::array();
  for (const DType dtype : dtypes) names.push_back(runtime::NameOf(dtype));
  for (const char* module : {"numpy", "scipy.special"}) {
    if (IsImported(module) && FindInModule(module, name.c_str()).get() == ufunc)
      return {{"op", "ufunc"},
              {"function", module + ("." + name)},
              {"dtypes", names},
              {"output", node.Get<ir::UfuncLoopAttributes>().output}};
  }
  throw Unportable{node.location,
                   "the ufunc `" + name + "` is neither NumPy's nor `scipy.special`'s"};
}

Json DescribeOperation(const ir::Node& node, const objects::Operation& operation) {
  const bool is_call = !operation.portable.empty();
  const Guard& expected = operation.expected;
  const bool gives_value = expected.is_numeric() && expected.kind != Guard::Kind::kComplex;
  const bool gives_tuple = expected.type == &PyTuple_Type || operation.instance_of >= 0;
  if (is_call ? !gives_value && !gives_tuple : !gives_value || !node.operands.back()->is_constant())
    throw Unportable{node.location,
                     "a library call gives something else than arrays and numbers of known types"};
  Json entry = is_call ? Json::parse(operation.portable) : Json{{"op", "item"}};
  if (!gives_value) entry["dtype"] = nullptr;
  return entry;
}

}  // namespace

PyObject* ExportGraph(cpython::Frame frame, PyObject* open_axes, bool speculates, bool has_numpy,
                      PyObject* name_parameter) {
  capture::core::ExportRequest request = {.speculates = speculates, .has_numpy = has_numpy};
  for (PyObject* axes : ItemsOfSequence(open_axes))
    request.open_axes.push_back(PyLong_AsUnsignedLongLong(axes));
  capture::core::CapturedRegion capture;
  try {
    capture = StaticFunctionManager::Instance().Capture(
        frame.code(), 0, {frame.function(), frame.locals()}, {.exports = request});
    if (speculates) RequireOneGraph(capture);
    const auto foreign = [&](const ir::Node& node) {
      return node.op == ir::Op::kHost
                 ? DescribeOperation(node,
                                     capture.operations[node.Get<ir::HostAttributes>().operation])
                 : DescribeLoop(node);
    };
    serialize::Description description = {{}, {}, foreign};
    for (const auto& [value, array, path] : capture.exported) {
      const PyRef name = array ? PyRef::Steal(PyObject_CallFunction(
                                     name_parameter, "OO", array.get(), ToPython(path).get()))
                               : ToPython("");
      if (!name) return nullptr;
      description.inputs.push_back({value, ToString(name.get())});
    }
    for (size_t exit = 0; exit < capture.exits.size(); ++exit) {
      if (!capture.exits[exit].tree.empty())
        description.results[static_cast<int>(exit)] = Json::parse(capture.exits[exit].tree);
    }
    const std::string text = runtime::Dump(serialize::Write(*capture.graph, description));
    return PyBytes_FromStringAndSize(text.data(), std::ssize(text));
  } catch (const Unportable& refusal) {
    const ir::SourceLocation& place = capture.graph->locations[refusal.location];
    return Py_BuildValue("OiOO", ToPython(place.file).get(), place.line,
                         ToPython(refusal.reason).get(), ToPython(refusal.remedy).get());
  } catch (const std::exception& fault) {
    return PyErr_Format(PyExc_RuntimeError, "a fault in the compiler: %s", fault.what());
  }
}

}  // namespace stillframe
