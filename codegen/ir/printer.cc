#include "codegen/ir/printer.h"

#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/ir/kernel.h"

namespace stillframe::ir {
namespace {

constexpr std::array kExitKindNames = {"return",       "error",     "speculation", "continue",
                                       "library_call", "step",      "unsupported", "poll",
                                       "host",         "not_finite"};
constexpr std::array kPackingNames = {"", " unit_inner", " strided"};

class Printer {
 public:
  std::string Print(const Graph& graph) {
    text_ = absl::StrCat("graph(", Declare(graph.body()->parameters), ") {\n");
    PrintNodes(*graph.body(), "  ");
    text_ += "}\n";
    for (size_t number = 0; number < kernels_.size(); ++number) {
      absl::StrAppend(&text_, "kernel", number, " ", ir::Print(*kernels_[number]));
    }
    return text_;
  }

 private:
  std::string Name(const Value* value) {
    if (value->is_constant()) return PrintConstant(value->dtype(), value->bits);
    return absl::StrCat("%", numbers_.try_emplace(value, numbers_.size()).first->second);
  }

  template <typename Container>
  std::string Names(const Container& values) {
    return absl::StrJoin(values, ", ", [this](std::string* out, Value* v) { *out += Name(v); });
  }

  std::string Label(const Node* node) {
    return absl::StrCat("^", labels_.try_emplace(node, labels_.size()).first->second);
  }

  std::string TypeName(const Type& type) {
    if (type.kind == TypeKind::kPointer) return "pointer";
    if (type.kind == TypeKind::kBuffer) return "buffer";
    std::string name(Info(type.dtype).name);
    if (type.kind == TypeKind::kScalar) return name;
    absl::StrAppend(&name, "[", Names(type.shape), "]");
    if (type.IsCContiguous()) return name;
    return absl::StrCat(name, "{", absl::StrJoin(type.layout.order, ","),
                        kPackingNames[static_cast<int>(type.layout.packing)], "}");
  }

  std::string Declare(const Values& values) {
    return absl::StrJoin(values, ", ", [this](std::string* out, const Value* value) {
      *out += Name(value);
      *out += ": " + TypeName(value->type);
    });
  }

  std::string Details(const Node& node) {
    if (node.op == Op::kReduce || node.op == Op::kReportResult) {
      std::string name(Info(static_cast<Op>(node.attributes[0])).name);
      if (node.op == Op::kReduce) absl::StrAppend(&name, " axes=", node.attributes[1]);
      return absl::StrCat("<", name, ">");
    }
    if (node.kernel != nullptr) {
      kernels_.push_back(node.kernel.get());
      return absl::StrCat("<kernel", kernels_.size() - 1, ">");
    }
    if (!node.symbol.empty()) return absl::StrCat("<", node.symbol, ">");
    if (node.attributes.empty()) return "";
    return absl::StrCat("<", absl::StrJoin(node.attributes, ","), ">");
  }

  void PrintNode(const Node& node, const std::string& indent) {
    text_ += indent;
    if (!node.results.empty()) text_ += Declare(node.results) + " = ";
    if (node.fused) text_ += "fused ";
    text_ += std::string(Info(node.op).name) + Details(node);
    if (node.op == Op::kBlock || node.op == Op::kLoop) text_ += " " + Label(&node);
    if (node.target != nullptr) text_ += " " + Label(node.target);
    if (!node.operands.empty()) text_ += " " + Names(node.operands);
    // Every array operation has an exit, which would only be clutter.
    if (node.op == Op::kCheck || node.op == Op::kExit || node.op == Op::kPoll) {
      absl::StrAppend(&text_, " -> ", kExitKindNames[static_cast<int>(node.exit->kind)], "(",
                      Names(node.exit->snapshot->values), ")");
    }
    for (const Region* region : node.regions) {
      if (!region->parameters.empty()) text_ += " as " + Declare(region->parameters);
      text_ += region == node.regions.front() ? " {\n" : " else {\n";
      PrintNodes(*region, indent + "  ");
      text_ += indent + "}";
    }
    text_ += "\n";
  }

  void PrintNodes(const Region& region, const std::string& indent) {
    for (const Node* node : region.nodes) PrintNode(*node, indent);
  }

  std::string text_;
  absl::flat_hash_map<const Value*, size_t> numbers_;
  absl::flat_hash_map<const Node*, size_t> labels_;
  std::vector<const Kernel*> kernels_;
};

}  // namespace

std::string Print(const Graph& graph) { return Printer().Print(graph); }

}  // namespace stillframe::ir
