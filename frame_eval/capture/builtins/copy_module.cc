// Captures `copy.copy` and `copy.deepcopy` of the values whose copying runs no code of the user's.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

const AbstractValue* Copy(Context& context, const Call& call, bool is_deep) {
  const AbstractValue* value = core::Resolve(context, call.Bind(1, {"/x"})[0]);
  const PyTypeObject* type = TypeOf(value);
  if (value->is_python_scalar() || value->form == Form::kComplex || value->Is(Py_None) ||
      type == &PyUnicode_Type || (type == &PyTuple_Type && !is_deep))
    return value;
  if (value->is_scalar()) return context.values.Numpy(value->ir_value);
  Call method = {.name = call.name};
  if (value->is_array()) {
    method.positional = {context.values.Constant(Name<"K">())};
  } else if (is_deep || (type != &PyList_Type && type != &PyDict_Type)) {
    core::BailOut({Reason::kUnusualArguments, call.name});
  }
  return Invoke(context, LoadAttribute(context, value, Name<"copy">()), std::move(method));
}

}  // namespace

void AddCopyModule(FunctionTable& table) {
  for (const bool is_deep : {false, true}) {
    table.Add("copy", is_deep ? "deepcopy" : "copy", [is_deep](Context& context, const Call& call) {
      return Copy(context, call, is_deep);
    });
  }
}

}  // namespace stillframe::capture
