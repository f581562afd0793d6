// Reads the nodes of a package's graph that need NumPy: the inner loops of ufuncs, LAPACK, and
// library calls. The `Surroundings` supply these, and without a host they fail at run time.
#include "codegen/ir/editing.h"
#include "codegen/serialize/reader.h"
#include "runtime/kernels/inner_loops.h"

namespace stillframe::serialize {

// Emits a check that always fails, and then a dummy value of the type, so that the rest of the
// graph can still be built.
Value* Reader::InPlaceOfNumpy(const Json& node, const ir::Type& type) {
  builder_.Check(Opaque(builder_, builder_.Bool(false)),
                 NewExit({Reason::kPackageNeedsNumpy, node.value("function", "a tuple")}));
  if (type.kind == ir::TypeKind::kScalar)
    return Opaque(builder_, builder_.Cast(builder_.Int(0), type.dtype));
  Value* array =
      ir::NewArray(builder_, type.dtype, type.shape, ir::COrder(type.rank()), true, MemoryExit());
  return ir::Restride(builder_, array, type.dtype, builder_.Int(0), type.shape,
                      Values(type.rank(), builder_.Int(0)), type.layout);
}

Value* Reader::ReadUfunc(const Json& node, const Values& operands) {
  std::vector<DType> dtypes;
  for (const Json& name : ListAt(node, "dtypes"))
    dtypes.push_back(runtime::DTypeNamed(TextOf(name)));
  const int64_t output = IntegerOf(node.at("output"), std::ssize(operands), std::ssize(dtypes) - 1);
  Require(!operands.empty() && dtypes.size() <= runtime::InnerLoop::kMostArrays &&
              dtypes[output] == DTypeOf(node),
          "`ufunc` has the wrong dtypes");
  for (size_t i = 0; i < operands.size(); ++i)
    Require(operands[i]->dtype() == dtypes[i], "`ufunc` has operands of the wrong type");
  const std::string& function = TextOf(node.at("function"));
  Value* loop = surroundings_.Loop(function, dtypes, operands.size(), /*is_generalized=*/false);
  Values all = operands;
  all.insert(all.begin(), loop != nullptr ? loop : builder_.Int(0));
  Value* result = Elementwise(Op::kCallLoop, node, all);
  result->node->label = function.substr(function.rfind('.') + 1);
  result->node->attributes = ir::UfuncLoopAttributes{result->node->label, static_cast<int>(output),
                                                     !function.starts_with("numpy.")};
  if (loop != nullptr) return result;
  builder_.region()->nodes.pop_back();
  return InPlaceOfNumpy(node, result->type);
}

Value* Reader::ReadLapack(const Json& node, const Values& operands) {
  constexpr std::array<std::string_view, 5> kFunctions = {"det", "inv", "cholesky_lo", "solve1",
                                                          "solve"};
  using enum ir::CoreFunction;
  constexpr std::array kCoreFunctions = {kDeterminant, kInverse, kCholesky, kSolve, kSolve};
  constexpr std::array kCoreRanks = {0, 2, 2, 1, 2};
  const std::string& function = TextOf(node.at("function"));
  const int core_rank = kCoreRanks[IndexAmong(kFunctions, function)];
  const bool solves = function.starts_with("solve");
  RequireOperands(operands, solves ? 2 : 1, 0);
  const ir::Type type = PackedType(node, ShapeOf(node));
  const int batch_rank = type.rank() - core_rank;
  Require(batch_rank >= 0 && operands[0]->type.rank() == batch_rank + 2 &&
              (type.dtype == DType::kFloat64 || type.dtype == DType::kComplex128) &&
              operands[0]->dtype() == type.dtype && operands.back()->dtype() == type.dtype,
          "`lapack` has operands of the wrong type");
  Value* order = operands[0]->type.shape.back();
  Values square(type.shape.begin(), type.shape.begin() + batch_rank);
  square.insert(square.end(), 2, order);
  CheckShape(operands[0], square);
  if (core_rank > 0) CheckShape(operands.back(), type.shape);
  if (solves) CheckEqual(type.shape[batch_rank], order);
  EmitCheck(builder_.Less(builder_.Int(0), order), "a matrix is empty");
  Value* loop = surroundings_.Loop(function, std::vector(operands.size() + 1, type.dtype),
                                   operands.size(), /*is_generalized=*/true);
  if (loop == nullptr) return InPlaceOfNumpy(node, type);
  const Values extents =
      solves ? Values(type.shape.begin() + batch_rank, type.shape.end()) : Values{order};
  Value* result =
      ir::CallCoreLoop(builder_, kCoreFunctions[IndexAmong(kFunctions, function)], loop, operands,
                       extents, batch_rank, type, core_rank > 0 ? kInvalid : 0,
                       NewExit(function == "cholesky_lo" ? Reason::kMatrixNotPositiveDefinite
                                                         : Reason::kMatrixSingular));
  result->node->label = "np.linalg." + function.substr(0, function.find_first_of("1_"));
  return result;
}

// The node defines the names of its result's sizes, as the declaration of an input does.
void Reader::ReadCall(const Json& node) {
  Values operands;
  if (node.at("op") == "item") {
    const auto tuple = values_.find(TextOf(node.at("operands").at(0)));
    Require(tuple != values_.end() && tuples_.contains(tuple->second) && node.contains("dtype"),
            "`item` takes a value from a tuple");
    operands = {tuple->second, builder_.Int(IntegerOf(node.at("operands").at(1)))};
  } else {
    operands = Operands(ListAt(node, "operands"));
    TextOf(node.at("function"));
    Require(node.at("arguments").contains("tuple") && node.at("keywords").contains("dict"),
            "`library` has bad arguments");
    for (const char* key : {"arguments", "keywords"}) RequireTree(node.at(key), operands);
  }
  ir::Type type = ir::Type::Scalar(node.contains("dtype") ? DTypeOf(node) : DType::kInt64);
  if (node.contains("shape")) {
    Values shape;
    for (const Json& extent : ListAt(node, "shape")) {
      shape.push_back(extent.is_string() ? Opaque(builder_, builder_.Int(0))
                                         : builder_.Int(IntegerOf(extent, 1, 1)));
      if (extent.is_string()) shape.back()->range = ir::kExtentRange;
    }
    type = DeclaredType(node, shape);
  }
  const std::string failure = "`" + node.value("function", "a library call") +
                              "` raises, or gives another type than when it was exported";
  Value* result = surroundings_.Ask(node, operands, node.contains("dtype") ? &type : nullptr,
                                    NewExit({Reason::kStoredFailure, failure}));
  if (result == nullptr) result = InPlaceOfNumpy(node, type);
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.shape[axis]->Is(1)) Define(node.at("shape")[axis], result->type.shape[axis]);
  }
  if (!node.contains("dtype")) tuples_.insert(result);
  Define(node.at("name"), result);
  Fence();
}

}  // namespace stillframe::serialize
