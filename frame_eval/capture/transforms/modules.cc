#include "frame_eval/capture/transforms/modules.h"

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using portable::Json;

constexpr const char* kCallsModule = "stillframe._packages.calls";

const Term* TermOfTree(Tracer& tracer, const Json& tree, const ir::Values& leaves, bool is_locked) {
  trace::TermFactory& terms = tracer.terms;
  if (tree.is_null()) return terms.None();
  const std::string& kind = tree.begin().key();
  if (kind == "text") return terms.Constant(ToPython(tree.front()).get());
  if (kind == "dtype")
    return terms.Constant(AsObject(DescrOf(runtime::DTypeNamed(runtime::TextOf(tree.front())))));
  if (tree.front().is_array()) {
    Terms items;
    for (const Json& item : tree.front())
      items.push_back(TermOfTree(tracer, item, leaves, is_locked));
    return terms.Compound(kind == "dict"   ? Form::kDict
                          : kind == "list" ? Form::kList
                                           : Form::kTuple,
                          items);
  }
  ir::Value* leaf = leaves[tree.front().get<size_t>()];
  if (leaf->is_array())
    return terms.Make(
        {.form = Form::kArray, .value = leaf, .writeable = !is_locked, .is_locked = is_locked});
  if (kind == "value") return terms.Numpy(leaf);
  if (!IsComplex(leaf->dtype())) return terms.Python(leaf);
  const auto part = [&](ir::Op op) { return terms.Python(tracer.builder.Apply(op, {leaf})); };
  return terms.Compound(Form::kComplex, {part(ir::Op::kReal), part(ir::Op::kImaginary)});
}

// Nothing here may stop capture, since the graph has open regions meanwhile.
class Caller final : public portable::Surroundings {
 public:
  Caller(Tracer& tracer, const LoadedSignature& signature)
      : Surroundings(tracer.builder), tracer_(tracer), signature_(signature) {
    speculates = !tracer.HasGuessedWrongHere();
  }

  const portable::Program& ChooseGraph() {
    is_optional_ =
        speculates && signature_.with_numpy != nullptr && tracer_.CallsHostForExactBits();
    if (is_optional_) return *signature_.with_numpy;
    return speculates ? *signature_.graphs.front() : *signature_.graphs.back();
  }

  ir::Snapshot* NewSnapshot() override { return tracer_.NewSnapshotOfCheckpoint(); }
  ir::Exit* NewExit(ir::ExitKind kind, const std::string& reason, ir::Snapshot* snapshot) override {
    return tracer_.NewExit({kind, reason}, snapshot);
  }

  ir::Value* Loop(const std::string& name, const std::vector<DType>& dtypes, size_t inputs,
                  bool is_generalized) override {
    PyObject* ufunc = Function(name);
    if (ufunc == nullptr || !IsUfunc(ufunc) || std::cmp_not_equal(AsUfunc(ufunc).nin, inputs) ||
        (AsUfunc(ufunc).core_enabled != 0) != is_generalized)
      return nullptr;
    return numpy::FindLoop(tracer_, ufunc, dtypes);
  }

  ir::Value* Ask(const Json& node, const ir::Values& operands, const ir::Type* type,
                 ir::Exit* exit) override {
    if (tracer_.lessons.is_for_npu) return nullptr;
    // If it fails, the general graph can take over.
    if (is_optional_) exit = NewExit(ir::ExitKind::kSpeculation, exit->reason, exit->snapshot);
    trace::TermFactory& terms = tracer_.terms;
    Operation operation = {Operation::Kind::kGetElement};
    Terms given;
    if (node.at("op") == "item") {
      given = {terms.Make({Form::kObject, operands[0]}), terms.Python(operands[1])};
    } else {
      const std::string& name = runtime::TextOf(node.at("function"));
      if (Function(name) == nullptr) return nullptr;
      operation = {.kind = Operation::Kind::kLibraryCall,
                   .object = FindInModule(kCallsModule, "call_library"),
                   .name = "library call: " + name,
                   .place = &tracer_.state().machine.frames[0].instruction(),
                   .is_repeated = true};
      given = {terms.Constant(Function(name)),
               TermOfTree(tracer_, node.at("arguments"), operands, true),
               TermOfTree(tracer_, node.at("keywords"), operands, true)};
      if (tracer_.lessons.exports.has_value()) {
        operation.portable = runtime::Dump({{"op", "library"},
                                            {"function", name},
                                            {"arguments", node.at("arguments")},
                                            {"keywords", node.at("keywords")}});
        given.clear();
        for (ir::Value* operand : operands) given.push_back(terms.Numpy(operand));
      }
    }
    return tracer_.objects.Receive(std::move(operation), given, {GuardOf(type)}, nullptr, exit)
        ->value;
  }

 private:
  PyObject* Function(const std::string& name) const {
    return LookUp(signature_.functions.get(), ToPython(name).get());
  }

  static Guard GuardOf(const ir::Type* type) {
    if (type == nullptr) return {Guard::Kind::kOther, &PyTuple_Type};
    if (type->kind == ir::TypeKind::kScalar)
      return {.kind = Guard::Kind::kNumpyScalar,
              .type = DescrOf(type->dtype)->typeobj,
              .array = {type->dtype}};
    return {.kind = Guard::Kind::kArray,
            .type = &PyArray_Type,
            .array = {type->dtype, type->rank(), type->UnitAxes(), type->layout, true}};
  }

  Tracer& tracer_;
  const LoadedSignature& signature_;
  bool is_optional_ = false;
};

// Whatever does not fit as it is goes to Python, which converts it or says what is wrong.
[[noreturn]] void Misfit() { trace::Fails("the arguments are not as the package has them"); }

Terms ArgumentsOf(const LoadedSignature& signature, const Call& call, size_t skipped) {
  Terms arguments(call.positional.begin() + static_cast<ptrdiff_t>(skipped), call.positional.end());
  if (arguments.size() + call.keywords.size() != signature.inputs.size()) Misfit();
  while (arguments.size() < signature.inputs.size()) {
    const auto keyword = std::ranges::find(call.keywords, signature.inputs[arguments.size()],
                                           [](const auto& any) { return any.first; });
    if (keyword == call.keywords.end()) Misfit();
    arguments.push_back(keyword->second);
  }
  return arguments;
}

const Term* ParameterNamed(Tracer& tracer, const Term* stored, const Term* given,
                           const std::string& name) {
  const Term* key = tracer.terms.Constant(tracer.terms.Keep(ToPython(name).get()));
  for (const Term* dict : {given, stored}) {
    if (dict->Is(Py_None)) continue;
    const Term* found = IsDict(dict) ? LookUpEarly(tracer, dict, key) : nullptr;
    if (found == nullptr) Misfit();
    if (found->form != Form::kEmpty) return tracer.Settle(found);
  }
  Misfit();
}

ir::Value* InputFrom(Tracer& tracer, const Term* term, const Json& declared) {
  const DType dtype = runtime::DTypeNamed(runtime::TextOf(declared.at("dtype")));
  if (term->is_python_scalar() && IsInexact(dtype) && !declared.contains("shape"))
    return tracer.builder.Cast(term->value, dtype);
  if (!term->is_numeric() || term->dtype() != dtype ||
      term->is_array() != declared.contains("shape"))
    Misfit();
  if (term->is_array() && (std::cmp_not_equal(term->rank(), declared.at("shape").size()) ||
                           (declared.value("written", false) && !term->writeable)))
    Misfit();
  return term->value;
}

const Term* CallModule(Tracer& tracer, const Call& call) {
  constexpr size_t kOwnArguments = 4;  // The method, its capsule, and two dicts of parameters.
  const std::shared_ptr<LoadedSignature> signature =
      FromCapsule<LoadedSignature>(tracer.inputs.Pin(call.positional[1]));
  if (PyDict_GET_SIZE(signature->functions.get()) != 0) NoteLibraryCall(tracer);
  Caller caller(tracer, *signature);
  const portable::Program& program = caller.ChooseGraph();
  const Json::array_t& declared = runtime::ListAt(program.document(), "inputs");
  const Term* stored = call.positional[2];
  const Term* given = call.positional[3];
  const std::optional<Terms> entries = given->Is(Py_None) ? Terms() : tracer.inputs.Entries(given);
  for (size_t i = 0; entries.has_value() && i < entries->size(); i += 2) {
    PyObject* name = tracer.inputs.AsConstant((*entries)[i]);
    const Term* known =
        name != nullptr ? LookUpEarly(tracer, stored, tracer.terms.Constant(name)) : nullptr;
    if (known == nullptr || known->form == Form::kEmpty) Misfit();
  }
  Terms terms = ArgumentsOf(*signature, call, kOwnArguments);
  while (terms.size() < declared.size())
    terms.push_back(ParameterNamed(tracer, stored, given, declared[terms.size()].at("parameter")));
  ir::Values inputs;
  for (size_t i = 0; i < terms.size(); ++i)
    inputs.push_back(InputFrom(tracer, terms[i], declared[i]));
  if (std::ranges::any_of(declared,
                          [](const Json& input) { return input.value("written", false); }))
    tracer.NoteWriteToArray();
  tracer.NoteArithmetic();
  const ir::Values outputs = program.Build(caller, inputs);
  return TermOfTree(tracer, program.document().at("result"), outputs, false);
}

}  // namespace

void AddModules(FunctionTable& table) { table.Add(kCallsModule, "run", CallModule); }

}  // namespace stillframe::capture
