// Describes the result of an exported function, and the arguments of its library calls.
//
// A package holds no Python objects. So nested tuples, lists and dicts are written as a JSON tree,
// whose leaves are the numbers of values in the graph. modules.cc turns such a tree back.
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/support/numpy.h"
#include "runtime/package/json.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using runtime::Json;

class Flattener {
 public:
  // `refusal` is the reason that is given for a value which a package cannot hold.
  Flattener(Context& context, Reason refusal) : context_(context), refusal_(refusal) {}

  Json TreeOf(const AbstractValue* operand, int depth = 0) {
    operand = core::Resolve(context_, operand);
    if (operand->Is(Py_None)) return nullptr;
    if (operand->form == Form::kComplex)
      return Leaf("python",
                  context_.builder.Apply(ir::Op::kComplex, {operand->items[0]->ir_value,
                                                            operand->items[1]->ir_value}));
    if (operand->is_array() && operand->rank() == 0)
      return Leaf("value", ir::GetElement(context_.builder, operand->ir_value, {}));
    if (operand->is_numeric())
      return Leaf(operand->is_python_scalar() ? "python" : "value", operand->ir_value);
    PyObject* constant = context_.inputs.AsConstant(operand);
    if (constant != nullptr && PyUnicode_CheckExact(constant))
      return {{"text", ToString(constant)}};
    if (const std::optional<DType> dtype =
            constant != nullptr ? DTypeNamedBy(constant) : std::nullopt)
      return {{"dtype", runtime::NameOf(*dtype)}};
    const bool is_dict = TypeOf(operand) == &PyDict_Type;
    std::optional<AbstractValues> items;
    if (is_dict || IsSequence(context_, operand))
      items = is_dict ? context_.inputs.Entries(operand) : context_.objects.Items(operand);
    if (!items.has_value() || depth == tuning::kDeepestExportedResult) Refuse(Describe(operand));
    Json list = Json::array();
    for (const AbstractValue* item : *items) {
      list.push_back(TreeOf(item, depth + 1));
      if (is_dict && list.size() % 2 == 1 && !list.back().contains("text"))
        Refuse("a dict whose keys are not strings");
    }
    return {{is_dict ? "dict" : IsList(operand) ? "list" : "tuple", list}};
  }

  AbstractValues leaves;

 private:
  [[noreturn]] void Refuse(const std::string& what) const { core::BailOut({refusal_, what}); }

  static std::optional<DType> DTypeNamedBy(PyObject* constant) {
    if (PyArray_DescrCheck(constant)) return DTypeOf(reinterpret_cast<PyArray_Descr*>(constant));
    if (constant == AsObject(&PyFloat_Type)) return DType::kFloat64;
    if (constant == AsObject(&PyLong_Type)) return DType::kInt64;
    return PyType_Check(constant) ? DTypeOfScalarType(AsType(constant)) : std::nullopt;
  }

  Json Leaf(const char* kind, ir::Value* value) {
    leaves.push_back(context_.values.Numpy(value));
    return {{kind, leaves.size() - 1}};
  }

  Context& context_;
  Reason refusal_;
};

}  // namespace

void ReturnFromExport(Context& context, const AbstractValue* result) {
  for (size_t i = 0; i < context.path.state().frame_state.writes.size(); ++i) {
    if (context.path.state().frame_state.writes[i]->form == Form::kEmpty) continue;
    PyObject* name = context.heap.variables[i].name;
    core::BailOut({Reason::kExportAssignsOutside,
                   name != nullptr ? "`" + ToString(name) + "`" : "a variable"});
  }
  Flattener flattener(context, Reason::kExportedResult);
  const Json tree = flattener.TreeOf(result);
  const AbstractValue* leaves = context.values.Tuple(flattener.leaves);
  context.graph.DetailsOf(context.deopt.Return(leaves)).tree = runtime::Dump(tree);
}

AbstractValues DescribeForExport(Context& context, const Call& call, Operation& operation) {
  Flattener flattener(context, Reason::kExportedArgument);
  Json keywords = Json::array();
  for (const auto& [name, value] : call.keywords)
    keywords.insert(keywords.end(), {{{"text", name}}, flattener.TreeOf(value)});
  const Json arguments = flattener.TreeOf(context.values.Tuple(call.positional));
  const std::string function =
      call.name.starts_with("np.") ? "numpy" + call.name.substr(2) : "numpy." + call.name;
  operation.portable = runtime::Dump({{"op", "library"},
                                      {"function", function},
                                      {"arguments", arguments},
                                      {"keywords", {{"dict", keywords}}}});
  return flattener.leaves;
}

}  // namespace stillframe::capture
