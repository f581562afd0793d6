// The words and the lists of fields that the printer and the parser share.
//
// A struct is written as its fields, such as `combine=add, axes=1, regroups`. A field with its
// default value is left out, and a true flag is its bare name.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "codegen/ir/graph.h"
#include "codegen/ir/kernel.h"

namespace stillframe::ir::syntax {

// Each gives an empty word for a number that is not an enumerator. The parser finds an enumerator
// by trying the numbers from 0 up to the first such.
constexpr std::string_view Spelling(Op value) {
  return static_cast<size_t>(value) < kOps.size() ? Info(value).name : std::string_view();
}
constexpr std::string_view Spelling(DType value) {
  return static_cast<int>(value) < kDTypeCount ? Info(value).name : std::string_view();
}
// clang-format off
constexpr std::string_view Spelling(ExitKind value) {
  switch (value) {
    case ExitKind::kReturn: return "return";
    case ExitKind::kError: return "error";
    case ExitKind::kSpeculation: return "speculation";
    case ExitKind::kContinue: return "continue";
    case ExitKind::kLibraryCall: return "library_call";
    case ExitKind::kStep: return "step";
    case ExitKind::kUnsupported: return "unsupported";
    case ExitKind::kPoll: return "poll";
    case ExitKind::kHost: return "host";
    case ExitKind::kNotFinite: return "not_finite";
  }
  return {};
}
constexpr std::string_view Spelling(Packing value) {
  switch (value) {
    case Packing::kContiguous: return "contiguous";
    case Packing::kUnitInner: return "unit_inner";
    case Packing::kStrided: return "strided";
  }
  return {};
}
constexpr std::string_view Spelling(InnerStride value) {
  switch (value) {
    case InnerStride::kUnit: return "unit";
    case InnerStride::kZero: return "zero";
    case InnerStride::kAny: return "any";
    case InnerStride::kCounted: return "counted";
    case InnerStride::kReversed: return "reversed";
  }
  return {};
}
constexpr std::string_view Spelling(CastRole value) {
  switch (value) {
    case CastRole::kPlain: return "plain";
    case CastRole::kStopGradient: return "stop_gradient";
    case CastRole::kMaybeView: return "maybe_view";
  }
  return {};
}
constexpr std::string_view Spelling(CoreFunction value) {
  switch (value) {
    case CoreFunction::kSolve: return "solve";
    case CoreFunction::kInverse: return "inverse";
    case CoreFunction::kDeterminant: return "determinant";
    case CoreFunction::kCholesky: return "cholesky";
    case CoreFunction::kFourier: return "fourier";
  }
  return {};
}
constexpr std::string_view Spelling(HostRole value) {
  switch (value) {
    case HostRole::kObjects: return "objects";
    case HostRole::kLookup: return "lookup";
    case HostRole::kLibraryCall: return "library_call";
    case HostRole::kRandomDraw: return "random_draw";
    case HostRole::kOffloaded: return "offloaded";
  }
  return {};
}
constexpr std::string_view Spelling(Routine value) {
  switch (value) {
    case Routine::kMatmul: return "matmul";
    case Routine::kVectorProduct: return "vector_product";
    case Routine::kCompress: return "compress";
    case Routine::kCoreLoop: return "core_loop";
  }
  return {};
}
constexpr std::string_view Spelling(runtime::DotKind value) {
  switch (value) {
    case runtime::DotKind::kNone: return "none";
    case runtime::DotKind::kInPlace: return "in_place";
    case runtime::DotKind::kOfCopies: return "of_copies";
  }
  return {};
}
constexpr std::string_view Spelling(runtime::SumOrder value) {
  switch (value) {
    case runtime::SumOrder::kAny: return "any";
    case runtime::SumOrder::kPairwise: return "pairwise";
    case runtime::SumOrder::kBuffered: return "buffered";
    case runtime::SumOrder::kInLanes: return "in_lanes";
    case runtime::SumOrder::kSequential: return "sequential";
  }
  return {};
}
constexpr std::string_view Spelling(runtime::TapeAction value) {
  switch (value) {
    case runtime::TapeAction::kLimit: return "limit";
    case runtime::TapeAction::kPush: return "push";
    case runtime::TapeAction::kPop: return "pop";
    case runtime::TapeAction::kBytes: return "bytes";
    case runtime::TapeAction::kMark: return "mark";
    case runtime::TapeAction::kRewind: return "rewind";
  }
  return {};
}
// clang-format on

// These words stand before a node's operation, and after `graph`.
inline constexpr auto kNodeFlags = std::to_array<std::pair<std::string_view, bool Node::*>>({
    {"quiet", &Node::is_quiet},
    {"repeated", &Node::is_repeated},
    {"optional", &Node::is_optional},
    {"required", &Node::is_required},
    {"partly_used", &Node::is_partly_used},
    {"fused", &Node::fused},
});
inline constexpr auto kGraphFlags = std::to_array<std::pair<std::string_view, bool Graph::*>>({
    {"warnings", &Graph::gives_warnings},
    {"host_loops", &Graph::has_host_loops},
    {"may_miss_errors", &Graph::may_miss_errors},
    {"npu", &Graph::is_for_npu},
    {"hot", &Graph::is_hot},
    {"meets_non_finite", &Graph::meets_non_finite},
});

template <typename Struct, typename Visitor>
  requires requires(Struct& attributes, Visitor& visit) { attributes.Fields(visit); }
void Fields(Struct& attributes, Visitor& visit) {
  attributes.Fields(visit);
}

void Fields(Layout& layout, auto& visit) {
  visit.Always("order", layout.order);
  visit("packing", layout.packing);
}

void Fields(SourceLocation& location, auto& visit) {
  visit("file", location.file);
  visit("function", location.function);
  visit("line", location.line);
  visit("merged", location.merged);
  visit("fastmath", location.fastmath);
}

void Fields(ErrorSource& source, auto& visit) {
  visit("name", source.name);
  visit("errors", source.errors);
  visit("location", source.location);
  visit("position", source.position);
  visit("slot", source.slot);
}

void Fields(ErrorSite& site, auto& visit) {
  visit("sources", site.sources);
  visit("snapshot", site.snapshot);
  visit("per_element", site.is_per_element);
}

void Fields(Kernel::Array& array, auto& visit) {
  visit("inner", array.inner);
  visit("may_overlap", array.may_overlap_output);
  visit("still_loops", array.still_loops);
  visit("steps", array.steps);
  visit("range", array.range);
}

// Only those of a step that applies an operation.
void Fields(Kernel::Step& step, auto& visit) {
  visit("output", step.immediate);
  visit("approximate", step.is_approximate);
  visit("skips_untaken", step.skips_untaken);
}

// The arrays, the steps, the result and the mask have a syntax of their own.
void Fields(Kernel& kernel, auto& visit) {
  visit.Always("loops", kernel.rank);
  visit("scalars", kernel.scalars);
  visit("combine", kernel.combine);
  visit("reduced_loops", kernel.reduced_loops);
  visit("regroups", kernel.regroups);
  visit("sum_order", kernel.sum_order);
  visit("gives_scalar", kernel.gives_scalar);
  visit("row_length", kernel.row_length);
  visit("overwrites", kernel.overwrites);
  visit("vector_copy", kernel.is_vector_copy);
  visit("gathers_from_output", kernel.gathers_from_output);
  visit("calls_foreign_loop", kernel.calls_foreign_loop);
  visit("ambiguous_errors", kernel.has_ambiguous_errors);
  visit("can_stop", kernel.can_stop);
}

template <typename Value>
concept List = requires(Value& list) { list.emplace_back(); };
template <typename Value>
concept Optional = requires(Value& optional) { optional.has_value(); };
template <typename Value>
concept Pair = requires(Value& pair) { pair.second; };

}  // namespace stillframe::ir::syntax
