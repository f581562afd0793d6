#include "frame_eval/capture/numpy/masks.h"

#include <algorithm>
#include <ranges>

#include "codegen/analysis/aliases.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/expression.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

bool IsMask(const AbstractValue* key) {
  return key->is_array() && key->dtype() == DType::kBool && key->rank() > 0;
}

// Whether the node's exit uses the current snapshot, which means that nothing has been written
// since the node ran.
bool HasNoWriteSince(const ir::Node* node, const ir::Snapshot* now) {
  return node != nullptr && node->exit != nullptr && node->exit->snapshot == now;
}

// Whether two values have the same elements, as the two masks in `a[a > 0] = 1 / a[a > 0]` do.
bool AreSame(const Value* first, const Value* second, const ir::Snapshot* now, int depth = 0) {
  if (first == second) return true;
  const ir::Node* left = first->node;
  const ir::Node* right = second->node;
  if (left == nullptr || right == nullptr || depth == tuning::kDeepestComparisonOfMasks ||
      first->type != second->type)
    return false;
  const bool are_maps = HasNoWriteSince(left, now) && HasNoWriteSince(right, now) && left->IsMap();
  return (are_maps || left->op == Op::kView) && left->op == right->op &&
         left->attributes == right->attributes &&
         std::ranges::equal(left->operands, right->operands, [&](const Value* a, const Value* b) {
           return AreSame(a, b, now, depth + 1);
         });
}

// Counts the true elements. If the same mask has just been used, its count is reused, so that the
// two selections need no check that their lengths match.
Value* CountOf(const Nd& mask) {
  const ir::Snapshot* now = mask.context().deopt.FailureExit()->snapshot;
  for (const ir::Node* node : std::views::reverse(mask.builder().region()->nodes)) {
    if (node->exit != nullptr && node->exit->snapshot != now) break;
    if (node->op == Op::kCompress && AreSame(node->operands[0], mask.value(), now))
      return node->result()->type.shape[0];
  }
  return mask.builder().Assume(Sum(mask.As(DType::kInt64), ir::AllAxes(mask.rank())).value(),
                               ir::kExtentRange);
}

// This is decided at compile time, since a run-time test would keep a computed mask from fusing.
bool CannotShareMemory(const Nd& mask, const Nd& target) {
  const Value* computed = ir::RootOf(mask.value());
  const Value* written = ir::RootOf(target.value());
  if (!ir::IsFresh(computed) || computed == written) return false;
  const bool is_older =
      written->node == nullptr &&
      HasNoWriteSince(computed->node, mask.context().deopt.FailureExit()->snapshot);
  return is_older || ir::IsFresh(written) || SizeOf(written->dtype()) > 1 ||
         written->region == mask.builder().graph().body();
}

// Rebuilds an elementwise expression of `a[mask]` as the same expression of the whole of `a`.
class Unmasker {
 public:
  explicit Unmasker(Context& context)
      : context_(context), now_(context.deopt.FailureExit()->snapshot) {}

  Value* mask() const { return mask_; }

  bool CanUnmask(const Value* value) {
    const ir::Node* node = value->node;
    if (!value->is_array() || !wide_.emplace(value, nullptr).second) return true;
    if (!HasNoWriteSince(node, now_)) return false;
    if (node->op == Op::kCompress && node->operands.size() == 2) {
      if (mask_ == nullptr) mask_ = node->operands[0];
      return AreSame(mask_, node->operands[0], now_);
    }
    return node->IsMap() && node->op != Op::kCount && node->op != Op::kGather &&
           node->op != Op::kCallLoop &&
           std::ranges::all_of(node->operands,
                               [this](const Value* operand) { return CanUnmask(operand); });
  }

  Value* AtFullSize(Value* value) {
    if (!value->is_array()) return value;
    const ir::Node& node = *value->node;
    if (node.op == Op::kCompress) return node.operands[1];
    if (Value* known = wide_[value]) return known;
    Values operands;
    for (Value* operand : node.operands) operands.push_back(AtFullSize(operand));
    Value* wide = MapUnderMask(context_, mask_, node.op, operands, value->dtype(),
                               mask_->type.shape, ir::ResultOrder(mask_->type.rank(), operands));
    wide->node->label = node.label;
    wide->node->location = node.location;
    wide->node->is_quiet = node.is_quiet;
    value->node->is_repeated = true;
    return wide_[value] = wide;
  }

 private:
  Context& context_;
  const ir::Snapshot* now_;
  Value* mask_ = nullptr;
  std::map<const Value*, Value*> wide_;
};

}  // namespace

Nd Coordinates(const Nd& mask) {
  return {mask.context(), ir::Compress(mask.builder(), mask.value(), nullptr, CountOf(mask),
                                       mask.context().deopt.FailureExit())};
}

const AbstractValue* TryToGetMasked(const Nd& array, const AbstractValue* key) {
  if (!IsMask(key) || key->rank() != array.rank()) return nullptr;
  Context& context = array.context();
  const Nd mask(context, key);
  for (int axis = 0; axis < mask.rank(); ++axis)
    RequireEqual(context, mask.extent(axis), array.extent(axis));
  return context.values.Numpy(ir::Compress(context.builder, mask.value(), array.value(),
                                           CountOf(mask), context.deopt.FailureExit()));
}

void RequireMaskApart(const Nd& mask, const Nd& target) {
  // A package refuses arguments that overlap.
  if (mask.rank() == 0 || mask.value() == target.value() || CannotShareMemory(mask, target) ||
      (mask.context().policy.inputs_are_disjoint &&
       ir::RootOf(mask.value()) != ir::RootOf(target.value())))
    return;
  ir::Builder& builder = mask.builder();
  Expect(mask.context(), builder.Not(builder.Pure(Op::kOverlaps, {mask.value(), target.value()},
                                                  ir::Type::Scalar(DType::kBool))));
}

bool TryToSetMasked(const Nd& array, const AbstractValue* key, const Nd& source) {
  Context& context = array.context();
  if (key->form == Form::kTuple && key->items.size() == 1) key = key->items[0];
  if (IsMask(key) && key->rank() == array.rank()) RequireMaskApart({context, key}, array);
  if (!IsMask(key) || key->rank() > array.rank() ||
      source.rank() > (key->rank() == array.rank() ? 1 : 0))
    return false;
  const Nd mask(context, key);
  const Nd cast = source.As(array.dtype());
  const std::optional<Unmasked> whole = cast.rank() > 0 ? Unmask(cast) : Unmasked{mask, cast};
  if (!whole.has_value() ||
      !AreSame(whole->mask.value(), mask.value(), context.deopt.FailureExit()->snapshot))
    return false;
  for (int axis = 0; axis < mask.rank(); ++axis)
    RequireEqual(context, mask.extent(axis), array.extent(axis));
  const Nd spread = array.rank() > mask.rank()
                        ? mask.Expand(mask.rank(), array.rank() - mask.rank())
                        : whole->mask;
  const Values operands = {ir::BroadcastTo(context.builder, spread.value(), array.shape()),
                           whole->values.value(), array.value()};
  Write(context, array.value(), SelectUnderMask(context, operands, array.shape(), array.order()),
        operands[0]);
  return true;
}

std::optional<Unmasked> Unmask(const Nd& vector) {
  Unmasker widener(vector.context());
  if (vector.rank() != 1 || !widener.CanUnmask(vector.value()) || widener.mask() == nullptr)
    return std::nullopt;
  return Unmasked{{vector.context(), widener.mask()},
                  {vector.context(), widener.AtFullSize(vector.value())}};
}

}  // namespace stillframe::capture::numpy
