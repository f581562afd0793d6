#include "frame_eval/capture/library_calls/replacements.h"

#include <algorithm>
#include <vector>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/support/originals.h"

namespace stillframe::capture {
namespace {

// Whether the code has the expression `np.<name>`.
bool ReadsFromNumpy(PyCodeObject* code, PyObject* name) {
  const cpython::Bytecode bytecode(code);
  bool follows_numpy = false;
  for (int i = 0; i < bytecode.size(); ++i) {
    const cpython::Instruction& next = bytecode[i];
    if (next.opcode == cpython::Opcode::kPushEmpty) continue;
    if (follows_numpy && next.opcode == cpython::Opcode::kLoadAttribute && next.object == name)
      return true;
    follows_numpy = next.opcode == cpython::Opcode::kLoadGlobal && next.object == Name<"np">();
  }
  return false;
}

}  // namespace

void RefuseIfItUsesReplacement(PyObject* function, const std::string& name) {
  std::vector<PyObject*> functions;
  const auto add = [&](PyObject* found) {
    if (found != nullptr && PyFunction_Check(found) && std::ranges::count(functions, found) == 0)
      functions.push_back(found);
  };
  add(ImplementationOf(function));
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < functions.size(); ++i) {
    PyCodeObject* code = stillframe::CodeOf(functions[i]);
    const std::span<PyObject* const> names = ItemsOfSequence(code->co_names);
    const bool uses_numpy = std::ranges::count(names, Name<"np">()) != 0;
    for (PyObject* used : names) {
      if (uses_numpy && IsReplacedInNumpy(used) && ReadsFromNumpy(code, used))
        core::BailOut({Reason::kReplacedNumpyFunction, name, ToString(used)});
      if (PyUnicode_READ_CHAR(used, 0) == '_')
        add(LookUp(PyFunction_GET_GLOBALS(functions[i]), used));
    }
  }
}

}  // namespace stillframe::capture
