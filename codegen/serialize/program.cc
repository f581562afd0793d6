#include "codegen/serialize/program.h"

#include "codegen/ir/verifier.h"
#include "codegen/serialize/reader.h"
#include "codegen/serialize/written.h"
#include "runtime/status.h"

namespace stillframe::serialize {
namespace {

constexpr int kDeepestGraph = 256;

ir::Value* AddInput(ir::Builder& builder, const Json& input) {
  ir::Graph& graph = builder.graph();
  const DType dtype = DTypeOf(input);
  if (!input.contains("shape")) return graph.AddParameter(graph.body(), ir::Type::Scalar(dtype));
  ir::Values shape;
  for (const Json& extent : ListAt(input, "shape")) {
    shape.push_back(extent.is_string()
                        ? graph.AddParameter(graph.body(), ir::Type::Scalar(DType::kInt64))
                        : builder.Int(IntegerOf(extent, 0, ir::kExtentRange.high)));
    if (extent.is_string()) shape.back()->range = ir::kExtentRange;
  }
  return graph.AddParameter(graph.body(), PackedType(input, shape));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> Program::Parse(std::string_view text) {
  std::shared_ptr<const Program> program;
  SF_TRY(runtime::Reading("its graph", [&] {
    program.reset(new Program(runtime::ParseDocument(text, kLargestGraph, kDeepestGraph)));
    const absl::Status verdict =
        Verify(*program->AsRegion(/*speculates=*/true, /*is_trusted=*/false));
    Require(verdict.ok(), std::string(verdict.message()));
  }));
  return program;
}

ir::Values Program::Build(Surroundings& surroundings, const ir::Values& inputs) const {
  return Reader(surroundings).Run(document_, inputs);
}

std::unique_ptr<ir::Graph> Program::AsRegion(bool speculates, bool is_trusted) const {
  auto graph = std::make_unique<ir::Graph>();
  graph->Locate({});
  ir::Builder builder(graph.get());
  Surroundings surroundings(builder);
  surroundings.speculates = speculates;
  surroundings.is_trusted = is_trusted;
  ir::Values inputs;
  for (const Json& input : ListAt(document_, "inputs")) inputs.push_back(AddInput(builder, input));
  const ir::Values outputs = Build(surroundings, inputs);
  builder.Append(ir::Op::kExit, {})->exit =
      graph->NewExit(Reason::kReturn, graph->NewSnapshot({outputs.begin(), outputs.end()}), 0);

  const auto written = WrittenArrays(*graph->body());
  for (size_t i = 0; i < inputs.size(); ++i)
    Require(!written.contains(inputs[i]) || document_.at("inputs")[i].value("written", false),
            "it writes to an input without saying so");
  return graph;
}

}  // namespace stillframe::serialize
