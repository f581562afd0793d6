// What a region that goes into a package returns, and what it passes to NumPy, as trees over
// values.
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/support/numpy.h"
#include "runtime/package/json.h"

namespace stillframe::capture {
namespace {

using runtime::Json;

constexpr int kDeepestResult = 16;

class Flattener {
 public:
  Flattener(Tracer& tracer, const char* use, const char* remedy)
      : tracer_(tracer), use_(use), remedy_(remedy) {}

  Json TreeOf(const Term* term, int depth = 0) {
    term = tracer_.Settle(term);
    if (term->Is(Py_None)) return nullptr;
    if (term->form == Form::kComplex)
      return Leaf("python", tracer_.builder.Apply(ir::Op::kComplex,
                                                  {term->items[0]->value, term->items[1]->value}));
    if (term->is_array() && term->rank() == 0)
      return Leaf("value", ir::GetElement(tracer_.builder, term->value, {}));
    if (term->is_numeric()) return Leaf(term->is_python_scalar() ? "python" : "value", term->value);
    PyObject* constant = tracer_.inputs.AsConstant(term);
    if (constant != nullptr && PyUnicode_CheckExact(constant))
      return {{"text", ToString(constant)}};
    if (const std::optional<DType> dtype =
            constant != nullptr ? DTypeNamedBy(constant) : std::nullopt)
      return {{"dtype", runtime::NameOf(*dtype)}};
    const bool is_dict = TypeOf(term) == &PyDict_Type;
    std::optional<Terms> items;
    if (is_dict || IsSequence(tracer_, term))
      items = is_dict ? tracer_.inputs.Entries(term) : tracer_.objects.Items(term);
    if (!items.has_value() || depth == kDeepestResult) Refuse(Describe(term));
    Json list = Json::array();
    for (const Term* item : *items) {
      list.push_back(TreeOf(item, depth + 1));
      if (is_dict && list.size() % 2 == 1 && !list.back().contains("text"))
        Refuse("a dict whose keys are not strings");
    }
    return {{is_dict ? "dict" : IsList(term) ? "list" : "tuple", list}};
  }

  Terms leaves;

 private:
  [[noreturn]] void Refuse(const std::string& what) const {
    throw trace::Stop{ir::ExitKind::kStep, use_ + what, remedy_};
  }

  static std::optional<DType> DTypeNamedBy(PyObject* constant) {
    if (PyArray_DescrCheck(constant)) return DTypeOf(reinterpret_cast<PyArray_Descr*>(constant));
    if (constant == AsObject(&PyFloat_Type)) return DType::kFloat64;
    if (constant == AsObject(&PyLong_Type)) return DType::kInt64;
    return PyType_Check(constant) ? DTypeOfScalarType(AsType(constant)) : std::nullopt;
  }

  Json Leaf(const char* kind, ir::Value* value) {
    leaves.push_back(tracer_.terms.Numpy(value));
    return {{kind, leaves.size() - 1}};
  }

  Tracer& tracer_;
  const char* use_;
  const char* remedy_;
};

}  // namespace

void ReturnFromExport(Tracer& tracer, const Term* result) {
  for (size_t i = 0; i < tracer.state().machine.writes.size(); ++i) {
    if (tracer.state().machine.writes[i]->form == Form::kEmpty) continue;
    PyObject* name = tracer.heap_variables[i].name;
    throw trace::Stop{ir::ExitKind::kStep,
                      "it has assigned to " +
                          (name != nullptr ? "`" + ToString(name) + "`" : "a variable") +
                          " outside itself",
                      "Take that state as an input, and return the new one."};
  }
  Flattener flattener(tracer, "it returns ",
                      "Return arrays and numbers, in tuples, lists and dicts.");
  const Json tree = flattener.TreeOf(result);
  tracer.ReturnTree(flattener.leaves, runtime::Dump(tree));
}

Terms DescribeForExport(Tracer& tracer, const Call& call, Operation& operation) {
  Flattener flattener(tracer, "it passes NumPy ", "Pass arrays, numbers, strings and dtypes.");
  Json keywords = Json::array();
  for (const auto& [name, value] : call.keywords)
    keywords.insert(keywords.end(), {{{"text", name}}, flattener.TreeOf(value)});
  const Json arguments = flattener.TreeOf(tracer.terms.Tuple(call.positional));
  const std::string function =
      call.name.starts_with("np.") ? "numpy" + call.name.substr(2) : "numpy." + call.name;
  operation.portable = runtime::Dump({{"op", "library"},
                                      {"function", function},
                                      {"arguments", arguments},
                                      {"keywords", {{"dict", keywords}}}});
  return flattener.leaves;
}

}  // namespace stillframe::capture
