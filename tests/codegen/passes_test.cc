// Runs the text tests in tests/ir. Each file is named after a pass, and holds cases of this form:
//
//     === A sentence that says what the case shows.
//     graph (...) { ... }
//     ---
//     The graph after the pass, or the word "unchanged".
//
// With UPDATE_TEXT_TESTS=1 in the environment, the second halves are rewritten instead of compared.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "codegen/ir/text/parser.h"
#include "codegen/ir/text/printer.h"
#include "codegen/ir/verifier.h"
#include "codegen/passes/dead_code.h"
#include "codegen/passes/lowering/lower.h"
#include "codegen/passes/npu/offload.h"
#include "codegen/passes/pipeline.h"
#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {
namespace {

// The first node is the leaf, and the function returns the scalar that its last node makes. It
// returns the gradient afterwards.
void DifferentiateBody(Graph& graph) {
  std::vector<Node*>& nodes = graph.body()->nodes;
  Node* exit = nodes.back();
  nodes.pop_back();
  Builder builder(&graph);
  const auto new_exit = [&](const Cause& cause) {
    return graph.NewExit(cause, graph.NewSnapshot({}), 0);
  };
  const auto inverse = [&] { return builder.Int(0); };
  Values kept;
  exit->exit->snapshot->values = {Differentiate(builder,
                                                {.span = {graph.body(), 1},
                                                 .leaves = {nodes.front()->result()},
                                                 .result = nodes.back()->result(),
                                                 .budget = builder.Int(1000),
                                                 .new_exit = new_exit,
                                                 .inverse = inverse},
                                                kept)[0]};
  graph.body()->Append(exit);
  RemoveDeadCode(graph);
}

// The pipeline's passes, and the two transforms that the host runs by themselves.
std::map<std::string, void (*)(Graph&)> TestedPasses() {
  std::map<std::string, void (*)(Graph&)> passes = {
      {"gradient", DifferentiateBody}, {"offload", [](Graph& graph) { SplitForNpu(graph); }}};
  for (const Pass& pass : Passes()) passes.emplace(pass.name, pass.run);
  return passes;
}

std::string Outcome(void (*pass)(Graph&), const std::string& input) {
  absl::StatusOr<std::unique_ptr<Graph>> parsed = Parse(input);
  EXPECT_EQ(parsed.status(), absl::OkStatus());
  if (!parsed.ok()) return "";
  std::unique_ptr<Graph> graph = *std::move(parsed);
  const std::string before = Print(*graph);
  if (pass != nullptr) {
    pass(*graph);
  } else {
    graph = Lower(*graph);
  }
  EXPECT_EQ(Verify(*graph), absl::OkStatus());
  EXPECT_EQ(CheckRoundTrip(*graph), absl::OkStatus());
  const std::string after = Print(*graph);
  return after == before ? "unchanged\n" : after;
}

class TextTest : public ::testing::TestWithParam<std::pair<const std::string, void (*)(Graph&)>> {};

TEST_P(TextTest, GivesTheExpectedGraphs) {
  const auto& [name, pass] = GetParam();
  const auto path = std::filesystem::path(SF_TEXT_TESTS) / (name + ".txt");
  std::stringstream text;
  text << "\n" << std::ifstream(path).rdbuf();
  const bool updates = std::getenv("UPDATE_TEXT_TESTS") != nullptr;
  std::string updated;
  int changing_cases = 0;
  for (const absl::string_view one : absl::StrSplit(text.str(), "\n=== ", absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> halves = absl::StrSplit(one, "---\n");
    const auto& [input, expected] = halves;
    const size_t end_of_title = input.find('\n');
    SCOPED_TRACE(input.substr(0, end_of_title));
    const std::string outcome = Outcome(pass, input.substr(end_of_title));
    if (!updates) EXPECT_EQ(outcome, expected);
    changing_cases += outcome != "unchanged\n" ? 1 : 0;
    updated += absl::StrCat(updated.empty() ? "" : "\n", "=== ", input, "---\n", outcome);
  }
  EXPECT_GT(changing_cases, 0) << path << " needs a case that the pass changes";
  if (updates) std::ofstream(path) << updated;
}

INSTANTIATE_TEST_SUITE_P(Passes, TextTest, ::testing::ValuesIn(TestedPasses()),
                         [](const auto& test) { return test.param.first; });

}  // namespace
}  // namespace stillframe::ir
