#include "codegen/ir/functions.h"

#include <utility>

namespace stillframe::ir {

void AddFunction(Builder& builder, int number) {
  Graph& graph = builder.graph();
  const std::vector<Node*> rest = std::exchange(graph.body()->nodes, {});
  builder.SetRegion(graph.body());
  Value* is_run = graph.AddResult(builder.Append(Op::kIsFunction, {builder.Int(number)}),
                                  Type::Scalar(DType::kBool));
  Node* test = builder.Append(Op::kIf, {is_run});
  builder.SetRegion(graph.NewRegion(test));
  graph.NewRegion(test)->SetNodes(rest);
}

int FunctionTestedBy(const Node& node) {
  const Node* question = node.op == Op::kIf ? node.operands[0]->node : nullptr;
  return question != nullptr && question->op == Op::kIsFunction
             ? static_cast<int>(question->operands[0]->bits)
             : 0;
}

std::vector<const Region*> FunctionsOf(const Graph& graph) {
  std::vector<const Region*> bodies = {graph.body()};
  while (const int number = FunctionTestedBy(*bodies[0]->nodes.back())) {
    const Node& test = *bodies[0]->nodes.back();
    if (number >= std::ssize(bodies)) bodies.resize(number + 1);
    bodies[number] = test.regions[0];
    bodies[0] = test.regions[1];
  }
  return bodies;
}

}  // namespace stillframe::ir
