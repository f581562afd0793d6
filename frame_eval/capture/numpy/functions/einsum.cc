// Captures `np.einsum` as a single sum of products.
//
// Each operand becomes a view with one axis for every label. The views are multiplied, and the axes
// that are not in the output are summed.
#include <algorithm>
#include <cctype>
#include <ranges>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/trials.h"

namespace stillframe::capture::numpy {
namespace {

// Replaces an ellipsis by labels for the `hidden` axes that it covers. They are the characters with
// codes 1, 2 and so on, counted from the last axis.
std::string ExpandEllipsis(const Call& call, const std::string& given, int hidden) {
  std::string labels;
  for (int label = hidden; label > 0; --label) labels += static_cast<char>(label);
  const std::vector<std::string> parts = absl::StrSplit(given, "...");
  const auto is_letters = [](const std::string& part) {
    return std::ranges::all_of(
        part, [](unsigned char letter) { return letter < 128 && std::isalpha(letter) != 0; });
  };
  if (parts.size() > 2 || hidden < 0 || hidden > ' ' || (hidden > 0 && parts.size() == 1) ||
      !std::ranges::all_of(parts, is_letters))
    Refuse(call);
  return parts.size() == 1 ? given : parts[0] + labels + parts[1];
}

// Without `->`, the output has the axes of the ellipsis, and then the labels that occur once, in
// alphabetical order.
std::string ImpliedOutput(const std::vector<std::string>& inputs) {
  std::map<char, int> counts;
  for (const std::string& input : inputs) {
    for (const char label : input) ++counts[label];
  }
  std::string output = "...";
  for (const auto& [label, count] : counts) {
    if (count == 1 && label > ' ') output += label;
  }
  return output;
}

// Returns a view with one axis for each label in `all`. A repeated label takes a diagonal.
Nd Align(Nd operand, std::string labels, const std::string& all) {
  Context& context = operand.context();
  for (size_t first = 0; first < labels.size();) {
    const size_t second = labels.find(labels[first], first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    RequireEqual(context, operand.shape()[first], operand.shape()[second]);
    operand = Diagonal(operand, static_cast<int>(first), static_cast<int>(second),
                       context.builder.Int(0));
    labels += labels[first];
    labels.erase(second, 1).erase(first, 1);
  }
  const ir::ViewMap own = ir::ViewMap::Identity(context.builder, operand.value());
  ir::ViewMap map = {own.offsets, {}};
  for (const char label : all) {
    const size_t axis = labels.find(label);
    map.axes.push_back(axis != std::string::npos
                           ? own.axes[axis]
                           : ir::ViewMap::Axis{ir::ViewMap::kNewAxis, context.builder.Int(0),
                                               context.builder.Int(1)});
  }
  return operand.View(map);
}

// Whether consecutive elements along the axis are adjacent in memory.
bool IsDenseAlong(const Nd& operand, int axis) {
  const ir::Layout& layout = operand.value()->type.layout;
  if (layout.order.back() == axis && layout.packing != ir::Packing::kStrided) return true;
  if (!operand.context().policy.calls_host_for_exact_bits) return false;
  ir::Builder& builder = operand.builder();
  return !IsUsually(
      operand.context(),
      builder.Not(builder.Equal(operand.stride(axis), builder.Int(SizeOf(operand.dtype())))));
}

// Returns the order in which NumPy adds the terms. Its innermost loop runs along the axis that is
// innermost in memory, and it adds along the others from first to last. If the innermost axis is
// summed, the order is known only in the simple cases that need none of NumPy's buffers.
runtime::SumOrder OrderOfTerms(const Nds& operands, const Nd& terms, ir::AxisSet summed) {
  using enum runtime::SumOrder;
  Context& context = terms.context();
  const auto unknown = [&] {
    RefuseIfExact(context);
    return kAny;
  };
  if (IsComplex(terms.dtype()) || !PassesTrial("einsum_adds_as_known")) return unknown();
  const ir::Axes moving = ir::Without(terms.order(), terms.value()->type.UnitAxes());
  RefuseIfBroadcast(operands);
  if (context.policy.calls_host_for_exact_bits) {
    ExpectNoUnitAxisInside(terms, summed);
    for (const Nd& operand : operands) {
      if (MayOverlapItself(operand.value())) ExpectStridesInOrder(operand, /*allows_ties=*/false);
    }
  }
  if (moving.empty() || !ir::Contains(summed, moving.back())) return kAny;

  const auto is_summed = [&](int axis) { return ir::Contains(summed, axis); };
  const auto count = std::ranges::count_if(moving, is_summed);
  const ir::Layout whole = {moving, ir::Packing::kContiguous};
  const bool are_whole = std::ranges::all_of(
      operands, [&](const Nd& operand) { return operand.value()->type.layout == whole; });
  const auto is_plain = [&](const Nd& operand) {
    return operand.dtype() == terms.dtype() &&
           std::ranges::count(operand.value()->type.layout.order, moving.back()) != 0;
  };
  if (operands.size() > 2 || !std::ranges::all_of(operands, is_plain) ||
      !std::all_of(moving.end() - count, moving.end(), is_summed) ||
      (!are_whole && (count > 1 || moving.size() > 3)))
    return unknown();
  Values extents;
  for (const int axis : moving | std::views::filter(is_summed))
    extents.push_back(terms.extent(axis));
  if (context.policy.calls_host_for_exact_bits) ExpectFewTerms(context, extents);
  if (!std::ranges::all_of(operands,
                           [&](const Nd& operand) { return IsDenseAlong(operand, moving.back()); }))
    return kSequential;
  return operands.size() == 2 ? kInLanes : unknown();
}

const AbstractValue* Einsum(Context& context, const Call& call) {
  const bool has_dtype = call.keywords.size() == 1 && call.keywords[0].first == "dtype";
  if (call.positional.size() < 2 || call.keywords.size() != (has_dtype ? 1 : 0)) Refuse(call);
  const std::vector<std::string> sides = absl::StrSplit(
      absl::StrReplaceAll(ParseText(context, call.positional[0], ""), {{" ", ""}}), "->");
  std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
  Nds operands = ParseArrays(
      context, context.values.Tuple({call.positional.begin() + 1, call.positional.end()}));
  if (sides.size() > 2 || inputs.size() != operands.size() ||
      CommonDType(operands) == DType::kFloat16)
    Refuse(call);
  int most_hidden = 0;
  std::set<char> labels;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int hidden = operands[i].rank() -
                       static_cast<int>(inputs[i].size() - std::ranges::count(inputs[i], '.'));
    inputs[i] = ExpandEllipsis(call, inputs[i], hidden);
    labels.insert(inputs[i].begin(), inputs[i].end());
    most_hidden = std::max(most_hidden, hidden);
  }
  const std::string output =
      ExpandEllipsis(call, sides.size() == 2 ? sides[1] : ImpliedOutput(inputs), most_hidden);
  std::string all = output;
  for (const char label : output) {
    if (labels.erase(label) == 0) Refuse(call);
  }
  all.append(labels.begin(), labels.end());
  if (all.empty()) Refuse(call);
  for (size_t i = 0; i < inputs.size(); ++i)
    operands[i] = Align(operands[i].AsArray(), inputs[i], all);
  if (has_dtype && operands.size() == 1) Refuse(call);
  if (has_dtype) operands = CastFactors(call, operands, call.keywords[0].second);
  if (operands.size() == 1 && labels.empty()) return operands[0].abstract_value();
  // An empty operand has no memory order for the result to inherit.
  for (const Nd& operand : operands) {
    if (output.size() > 1)
      Expect(context, context.builder.Less(context.builder.Int(0), operand.size()));
  }
  const ir::AxisSet summed =
      ir::AllAxes(static_cast<int>(all.size())) & ~ir::AllAxes(static_cast<int>(output.size()));
  const Nd sum = SumOfProducts(operands, summed, "einsum", /*is_quiet=*/true);
  if (IsInexact(sum.dtype()) && context.policy.needs_exact_bits) {
    ir::Node& node = *sum.value()->node;
    if (auto* reduction = node.Find<ir::ReduceAttributes>())
      reduction->sum_order = OrderOfTerms(operands, {context, node.operands[0]}, summed);
  }
  return sum.abstract_value();
}

}  // namespace

void AddEinsum(FunctionTable& table) { table.AddNumpy("einsum", Einsum); }

}  // namespace stillframe::capture::numpy
