#include "frame_eval/capture/transforms/modules.h"

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using serialize::Json;

constexpr const char* kCallsModule = "stillframe._packages.calls";

// Rebuilds a value from a JSON tree that exports.cc has written.
const AbstractValue* ValueOfTree(Context& context, const Json& tree, const ir::Values& leaves,
                                 bool is_locked) {
  core::AbstractValueFactory& values = context.values;
  if (tree.is_null()) return values.None();
  const std::string& kind = tree.begin().key();
  if (kind == "text") return values.Constant(ToPython(tree.front()).get());
  if (kind == "dtype")
    return values.Constant(AsObject(DescrOf(runtime::DTypeNamed(runtime::TextOf(tree.front())))));
  if (tree.front().is_array()) {
    AbstractValues items;
    for (const Json& item : tree.front())
      items.push_back(ValueOfTree(context, item, leaves, is_locked));
    return values.Compound(kind == "dict"   ? Form::kDict
                           : kind == "list" ? Form::kList
                                            : Form::kTuple,
                           items);
  }
  ir::Value* leaf = leaves[tree.front().get<size_t>()];
  if (leaf->is_array())
    return values.Make(
        {.form = Form::kArray, .ir_value = leaf, .writeable = !is_locked, .is_locked = is_locked});
  if (kind == "value") return values.Numpy(leaf);
  if (!IsComplex(leaf->dtype())) return values.Python(leaf);
  const auto part = [&](ir::Op op) { return values.Python(context.builder.Apply(op, {leaf})); };
  return values.Compound(Form::kComplex, {part(ir::Op::kReal), part(ir::Op::kImaginary)});
}

// Gives a package's graph its exits, inner loops and library calls while it is built into the
// caller's. No method may bail out, since the graph has unfinished `ir::Region`s meanwhile.
class Caller final : public serialize::Surroundings {
 public:
  Caller(Context& context, const LoadedSignature& signature)
      : Surroundings(context.builder), context_(context), signature_(signature) {
    speculates = context.deopt.MaySpeculateHere();
  }

  const serialize::Program& ChooseGraph() {
    is_optional_ =
        speculates && signature_.with_numpy != nullptr && context_.policy.calls_host_for_exact_bits;
    if (is_optional_) return *signature_.with_numpy;
    return speculates ? *signature_.graphs.front() : *signature_.graphs.back();
  }

  ir::Snapshot* NewSnapshot() override { return context_.deopt.NewSnapshotOfDeoptPoint(); }
  ir::Exit* NewExit(const Cause& cause, ir::Snapshot* snapshot) override {
    return context_.graph.NewExit({cause}, snapshot);
  }

  ir::Value* Loop(const std::string& name, const std::vector<DType>& dtypes, size_t inputs,
                  bool is_generalized) override {
    PyObject* ufunc = Function(name);
    if (ufunc == nullptr || !IsUfunc(ufunc) || std::cmp_not_equal(AsUfunc(ufunc).nin, inputs) ||
        (AsUfunc(ufunc).core_enabled != 0) != is_generalized)
      return nullptr;
    return numpy::FindLoop(context_, ufunc, dtypes);
  }

  ir::Value* Ask(const Json& node, const ir::Values& operands, const ir::Type* type,
                 ir::Exit* exit) override {
    if (context_.policy.runs_on_device) return nullptr;
    // If the call fails, the general graph can take over.
    if (is_optional_) {
      exit = NewExit(exit->cause, exit->snapshot);
      exit->kind = ir::ExitKind::kSpeculation;
    }
    core::AbstractValueFactory& values = context_.values;
    Operation operation = {Operation::Kind::kGetElement};
    AbstractValues given;
    if (node.at("op") == "item") {
      given = {values.Make({Form::kObject, operands[0]}), values.Python(operands[1])};
    } else {
      const std::string& name = runtime::TextOf(node.at("function"));
      if (Function(name) == nullptr) return nullptr;
      operation = {.kind = Operation::Kind::kLibraryCall,
                   .object = FindInModule(kCallsModule, "call_library"),
                   .name = name,
                   .place = &context_.path.state().frame_state.frames[0].instruction(),
                   .is_repeated = true};
      given = {values.Constant(Function(name)),
               ValueOfTree(context_, node.at("arguments"), operands, true),
               ValueOfTree(context_, node.at("keywords"), operands, true)};
      if (context_.policy.is_serialized) {
        operation.portable = runtime::Dump({{"op", "library"},
                                            {"function", name},
                                            {"arguments", node.at("arguments")},
                                            {"keywords", node.at("keywords")}});
        given.clear();
        for (ir::Value* operand : operands) given.push_back(values.Numpy(operand));
      }
    }
    return context_.objects
        .Receive(std::move(operation), given, {.guard = GuardOf(type), .may_be_nan = true}, nullptr,
                 exit)
        ->ir_value;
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

  Context& context_;
  const LoadedSignature& signature_;
  bool is_optional_ = false;
};

// Arguments that do not fit the signature exactly are left to Python, which converts them or
// reports what is wrong.
[[noreturn]] void BailOutOnMismatch() { core::BailOut(Reason::kArgumentsNotAsPackageHasThem); }

AbstractValues ArgumentsOf(const LoadedSignature& signature, const Call& call, size_t skipped) {
  AbstractValues arguments(call.positional.begin() + static_cast<ptrdiff_t>(skipped),
                           call.positional.end());
  if (arguments.size() + call.keywords.size() != signature.inputs.size()) BailOutOnMismatch();
  while (arguments.size() < signature.inputs.size()) {
    const auto keyword = std::ranges::find(call.keywords, signature.inputs[arguments.size()],
                                           [](const auto& any) { return any.first; });
    if (keyword == call.keywords.end()) BailOutOnMismatch();
    arguments.push_back(keyword->second);
  }
  return arguments;
}

const AbstractValue* ParameterNamed(Context& context, const AbstractValue* stored,
                                    const AbstractValue* given, const std::string& name) {
  const AbstractValue* key = context.values.Constant(context.values.Keep(ToPython(name).get()));
  for (const AbstractValue* dict : {given, stored}) {
    if (dict->Is(Py_None)) continue;
    const AbstractValue* found = IsDict(dict) ? LookUpAtCapture(context, dict, key) : nullptr;
    if (found == nullptr) BailOutOnMismatch();
    if (found->form != Form::kEmpty) return core::Resolve(context, found);
  }
  BailOutOnMismatch();
}

ir::Value* InputFrom(Context& context, const AbstractValue* value, const Json& declared) {
  const DType dtype = runtime::DTypeNamed(runtime::TextOf(declared.at("dtype")));
  if (value->is_python_scalar() && IsInexact(dtype) && !declared.contains("shape"))
    return context.builder.Cast(value->ir_value, dtype);
  if (!value->is_numeric() || value->dtype() != dtype ||
      value->is_array() != declared.contains("shape"))
    BailOutOnMismatch();
  if (value->is_array() && (std::cmp_not_equal(value->rank(), declared.at("shape").size()) ||
                            (declared.value("written", false) && !value->writeable)))
    BailOutOnMismatch();
  return value->ir_value;
}

const AbstractValue* CallModule(Context& context, const Call& call) {
  constexpr size_t kOwnArguments = 4;  // The method, its capsule, and two dicts of parameters.
  const std::shared_ptr<LoadedSignature> signature =
      FromCapsule<LoadedSignature>(context.inputs.Pin(call.positional[1]));
  if (PyDict_GET_SIZE(signature->functions.get()) != 0) NoteCall(context);
  Caller caller(context, *signature);
  const serialize::Program& program = caller.ChooseGraph();
  const Json::array_t& declared = runtime::ListAt(program.document(), "inputs");
  const AbstractValue* stored = call.positional[2];
  const AbstractValue* given = call.positional[3];
  const std::optional<AbstractValues> entries =
      given->Is(Py_None) ? AbstractValues() : context.inputs.Entries(given);
  for (size_t i = 0; entries.has_value() && i < entries->size(); i += 2) {
    PyObject* name = context.inputs.AsConstant((*entries)[i]);
    const AbstractValue* known =
        name != nullptr ? LookUpAtCapture(context, stored, context.values.Constant(name)) : nullptr;
    if (known == nullptr || known->form == Form::kEmpty) BailOutOnMismatch();
  }
  AbstractValues values = ArgumentsOf(*signature, call, kOwnArguments);
  while (values.size() < declared.size())
    values.push_back(
        ParameterNamed(context, stored, given, declared[values.size()].at("parameter")));
  ir::Values inputs;
  for (size_t i = 0; i < values.size(); ++i)
    inputs.push_back(InputFrom(context, values[i], declared[i]));
  if (std::ranges::any_of(declared,
                          [](const Json& input) { return input.value("written", false); }))
    context.deopt_points.NoteWriteToArray();
  context.graph.NoteArithmetic();
  const ir::Values outputs = program.Build(caller, inputs);
  return ValueOfTree(context, program.document().at("result"), outputs, false);
}

}  // namespace

void AddModules(FunctionTable& table) { table.Add(kCallsModule, "run", CallModule); }

}  // namespace stillframe::capture
