#include "frame_eval/manager/annotate.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/analysis/aliases.h"
#include "codegen/passes/npu/placement.h"
#include "codegen/targets/hexagon/schedule.h"

namespace stillframe {
namespace {

using ir::ExitKind;
using ir::Node;
using ir::Op;

std::string NameOf(const Node& node) {
  if (node.op == Op::kReduce)
    return "reduce " + std::string(Info(node.Get<ir::ReduceAttributes>().combine).name);
  if (node.op == Op::kSelect) return "where";
  if (node.op == Op::kCast && node.operands[0]->dtype() == node.result()->dtype())
    return node.operands[0]->is_array() ? "copy" : "fill";
  return std::string(Info(node.op).name);
}

// Collects the node and all the nodes that are fused into it, operands first.
void Gather(const Node& node, std::vector<const Node*>& members) {
  if (std::ranges::count(members, &node) != 0) return;
  for (const ir::Value* operand : node.operands) {
    const Node* source = RootOf(operand)->node;
    if (source != nullptr && source->fused) Gather(*source, members);
  }
  members.push_back(&node);
}

std::string WhyNotOnNpu(const Node& node) {
  if (node.IsHost(ir::HostRole::kLibraryCall)) return "library call: " + node.label;
  return node.op == Op::kHost ? node.label : ir::WhyOnCpu(node);
}

class Annotator {
 public:
  Annotator(const ir::Graph& graph, bool has_vectors) : graph_(graph), has_vectors_(has_vectors) {}

  Annotation Run() {
    Visit(*graph_.body());
    for (const int location : scalar_locations_) {
      if (!noted_locations_.contains(location)) Add(location, "scalar", "scalar code");
    }
    return std::move(result_);
  }

 private:
  Note& Add(int location, const char* kind, const std::string& text, int part = -1) {
    noted_locations_.insert(location);
    return result_.notes.emplace_back(Note{graph_.locations[location], kind, text, {}, part});
  }

  int AddPart(const std::vector<const Node*>& members) {
    std::set<int> sources;
    for (const Node* member : members) {
      // The first operand of an assignment is only written.
      for (const ir::Value* operand :
           absl::MakeSpan(member->operands).subspan(member->op == Op::kAssign ? 1 : 0)) {
        if (const auto found = writers_.find(RootOf(operand)); found != writers_.end())
          sources.insert(found->second);
      }
    }
    const int part = static_cast<int>(result_.parts.size());
    result_.parts.push_back({loop_, {sources.begin(), sources.end()}});
    for (const Node* member : members) {
      for (const ir::Value* made : member->results) {
        if (!member->fused) writers_[made] = part;
      }
      if (member->op == Op::kAssign) writers_[RootOf(member->operands[0])] = part;
    }
    return part;
  }

  void AddCall(const Node& node, const char* kind, const std::string& text) {
    Add(node.location, kind, text, AddPart({&node}));
  }

  void AddKernel(const Node& root) {
    std::vector<const Node*> members;
    Gather(root, members);
    std::map<int, std::vector<std::string>> names;
    for (const Node* member : members) {
      std::vector<std::string>& here = names[member->location];
      if (std::ranges::count(here, NameOf(*member)) == 0) here.push_back(NameOf(*member));
    }
    const int part = AddPart(members);
    // The note for the root comes last. The kernel's time is charged to that line.
    for (const auto& [location, here] : names) {
      if (location != root.location) Add(location, "kernel", absl::StrJoin(here, ", "), part);
    }
    Add(root.location, "kernel", absl::StrJoin(names[root.location], ", "), part);
  }

  int AddLoop(const Node& loop, ir::LoopVerdict verdict) {
    const int part = AddPart({});
    Add(loop.location, "loop", "native loop", part);
    if (!has_vectors_ && verdict.against_vectors == nullptr)
      verdict.against_vectors = "the processor lacks AVX2";
    const auto& [vectors, threads] = verdict;
    Add(loop.location, "vectors",
        vectors != nullptr ? absl::StrCat("no vectors: ", vectors) : "vectorised");
    Add(loop.location, "threads",
        threads != nullptr ? absl::StrCat("no threads: ", threads) : "threaded if it is long");
    return part;
  }

  void AddExit(const ir::Exit& exit) {
    switch (exit.kind) {
      case ExitKind::kLibraryCall:
        Add(exit.location, "library", "library call: " + exit.cause.Message(), AddPart({}));
        break;
      case ExitKind::kContinue:
      case ExitKind::kHost:
        Add(exit.location, "exit", "compiled when reached: " + exit.cause.Message());
        break;
      case ExitKind::kStep:
        Add(exit.location, "exit", "new region: " + exit.cause.Message());
        break;
      case ExitKind::kUnsupported:
        Add(exit.location, "break", "break: " + exit.cause.Message(), AddPart({})).remedy =
            exit.cause.Remedy();
        break;
      case ExitKind::kError:
        Add(exit.location, "exit",
            "if reached, the interpreter takes over: " + exit.cause.Message());
        break;
      default:
        break;
    }
  }

  void Visit(const Node& node) {
    if (!node.fused && (node.IsMap() || node.op == Op::kReduce || node.op == Op::kAssign)) {
      AddKernel(node);
    } else if (node.op == Op::kMatmul || node.IsHost(ir::HostRole::kLibraryCall)) {
      AddCall(node, "library", "library call: " + node.label);
    } else if (node.op == Op::kCallCoreLoop) {
      AddCall(
          node, "library",
          (node.Get<ir::CoreLoopAttributes>().function == ir::CoreFunction::kFourier ? "FFT: "
                                                                                     : "LAPACK: ") +
              node.label);
    } else if (node.op == Op::kCompress) {
      AddCall(node, "array", "selected elements");
    } else if (node.op == Op::kNew) {
      Add(node.location, "array", "new array");
    } else if (node.IsHost(ir::HostRole::kRandomDraw)) {
      AddCall(node, "library", "random draw: " + node.label);
    } else if (node.op == Op::kHost) {
      Add(node.location, "objects", "Python objects");
    } else if (node.op == Op::kExit) {
      AddExit(*node.exit);
    } else if (node.op != Op::kBreak && node.op != Op::kBlock && node.op != Op::kLoop &&
               node.op != Op::kContinue) {
      scalar_locations_.insert(node.location);
    }
  }

  void Visit(const ir::Region& region) {
    for (const Node* node : region.nodes) {
      Visit(*node);
      const int outer = loop_;
      if (const auto found = graph_.loop_verdicts.find(node); found != graph_.loop_verdicts.end())
        loop_ = AddLoop(*node, found->second);
      for (const ir::Region* inner : node->regions) Visit(*inner);
      loop_ = outer;
    }
  }

  const ir::Graph& graph_;
  bool has_vectors_;
  Annotation result_;
  int loop_ = -1;
  absl::flat_hash_map<const ir::Value*, int> writers_;
  std::set<int> noted_locations_;
  std::set<int> scalar_locations_;
};

}  // namespace

Annotation Annotate(const ir::Graph& graph, bool has_vectors) {
  return Annotator(graph, has_vectors).Run();
}

void AddPlacement(const ir::Graph& lowered, Annotation& annotation) {
  const size_t before = annotation.notes.size();
  const auto add = [&](const Node& node, const char* kind, const std::string& text) {
    annotation.notes.push_back({lowered.locations[node.location], kind, text});
  };
  Walk(*lowered.body(), [&](const Node* node) {
    const std::string reason = WhyNotOnNpu(*node);
    if (!reason.empty()) {
      add(*node, "cpu", "on the CPU: " + reason);
    } else if (node->op == Op::kLaunch) {
      add(*node, "npu", codegen::hexagon::Describe(*node->kernel));
    } else if (node->op == Op::kContinue) {
      lowered.is_for_npu
          ? add(*node->target, "npu", "loop on the NPU")
          : add(*node->target, "cpu",
                "loop on the CPU: its region has no kernel for the NPU, and needs the CPU");
    }
  });
  if (annotation.notes.size() == before && !lowered.is_for_npu)
    add(*lowered.body()->nodes.front(), "cpu",
        "on the CPU: its region has no loop and no work on arrays");
}

}  // namespace stillframe
