#include "codegen/passes/lowering/build_kernel.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/arrays.h"
#include "codegen/ir/kernel.h"
#include "runtime/kernels/error_tracking.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

using Step = Kernel::Step;

// The index along one axis of an array, in terms of the nest's axes.
struct Index {
  static constexpr int kFixed = -1;

  Value* offset;
  int nest_axis;
  Value* step;
  Value* extent;  // The nest axis's length, as the value that the nearest view has for it, or null.

  auto operator<=>(const Index&) const = default;
};
using Indices = std::vector<Index>;

// An array as the nest sees it: one stride and one extent for each of the nest's axes.
struct Access {
  Kernel::Array array;
  Value* pointer;
  Values strides;
  Values extents;

  bool SameElements(const Access& other) const {
    return pointer == other.pointer && strides == other.strides &&
           array.dtype == other.array.dtype && array.inner == other.array.inner;
  }
};

class KernelBuilder {
 public:
  // The axes that a fused reduction removes become the last axes of the nest.
  KernelBuilder(LoweredValues& values, const StoredArray& output, Exit* exit,
                const Node* fused_reduction = nullptr)
      : values_(values), builder_(values.builder), output_(output), exit_(exit) {
    if (fused_reduction != nullptr) {
      const Type& source = fused_reduction->operands[0]->type;
      for (const int axis :
           Without(ResultOrder(source.rank(), Values{fused_reduction->operands[0]}),
                   ~fused_reduction->Get<ReduceAttributes>().axes)) {
        added_axes_[axis] = static_cast<int>(output_.shape.size());
        output_.shape.push_back(values.Scalar(source.shape[axis]));
        output_.strides.push_back(builder_.Int(0));
      }
    }
    for (size_t axis = 0; axis < output_.shape.size(); ++axis) {
      const bool moves = !output_.shape[axis]->Is(1);
      identity_.push_back({builder_.Int(0), moves ? static_cast<int>(axis) : Index::kFixed,
                           builder_.Int(1), nullptr});
    }
    accesses_.push_back(AccessTo(output_, identity_));
    site_.snapshot = exit->snapshot->id;
  }

  void Store(const Node& map) {
    kernel_.result = Compute(map, OwnIndices());
    LaunchMap(map.result()->type.layout.order);
  }

  void Assign(const Node& assignment) {
    const Value* target = assignment.operands[0];
    const Value* source = assignment.operands[1];
    kernel_.overwrites = true;
    const bool is_masked = assignment.operands.size() > 2;
    kernel_.is_vector_copy =
        target->type.rank() == 1 && values_.arrays.contains(source) && !is_masked;
    if (is_masked) kernel_.mask = Evaluate(assignment.operands[2], OwnIndices());
    kernel_.result = Evaluate(source, OwnIndices());
    LaunchMap(LikeOrder(target->type.rank(), target->type.layout, target->type.UnitAxes()));
  }

  Value* Reduce(const Node& reduction) {
    Value* source = reduction.operands[0];
    const DType dtype = source->dtype();
    const auto combine = reduction.Get<ReduceAttributes>().combine;
    AxisSet axes = reduction.Get<ReduceAttributes>().axes;
    for (int axis = 0; axis < source->type.rank(); ++axis) {
      if (output_.shape[axis]->Is(1)) axes &= ~AxisBit(axis);
    }
    kernel_.result = Evaluate(source, identity_);
    NoteErrors(reduction, "reduce", PossibleErrors(combine, dtype, dtype), runtime::kCombiningSlot);
    if (axes == 0) {
      const int start = Add({Step::Kind::kConstant, dtype, IdentityBits(combine, dtype)});
      kernel_.result = Add({Step::Kind::kApply, dtype, 0, combine, {start, kernel_.result}});
    } else if (builder_.graph().is_for_npu && !IsInexact(dtype)) {
      kernel_.combine = combine;
      kernel_.result = Add({Step::Kind::kReduced, dtype, 0, combine, {kernel_.result}});
    } else {
      kernel_.combine = combine;
      kernel_.regroups = reduction.Get<ReduceAttributes>().regroups &&
                         Contains(axes, source->type.layout.order[0]);
      if (!reduction.Get<ReduceAttributes>().regroups && !builder_.graph().is_for_npu)
        kernel_.sum_order = reduction.Get<ReduceAttributes>().sum_order;
    }
    kernel_.gives_scalar = output_.data == nullptr;
    Node* launch = Launch(ResultOrder(source->type.rank(), Values{source}), axes);
    if (output_.data != nullptr) return nullptr;
    return builder_.graph().AddResult(launch, Type::Scalar(dtype));
  }

 private:
  Indices OwnIndices() const {
    return {identity_.begin(), identity_.end() - std::ssize(added_axes_)};
  }

  void LaunchMap(Axes order) {
    AxisSet reduced = 0;
    for (size_t axis = OwnIndices().size(); axis < identity_.size(); ++axis) {
      order.push_back(static_cast<int>(axis));
      reduced |= AxisBit(static_cast<int>(axis));
    }
    Launch(order, reduced);
  }

  int ReduceInside(const Node& reduction, const Indices& indices) {
    const Value* source = reduction.operands[0];
    const bool keeps_axes = std::cmp_equal(indices.size(), source->type.rank());
    Indices inside;
    auto next = indices.begin();
    for (int axis = 0; axis < source->type.rank(); ++axis) {
      const bool is_reduced = added_axes_.contains(axis);
      inside.push_back(is_reduced ? identity_[added_axes_[axis]] : *next);
      if (!is_reduced || keeps_axes) ++next;
    }
    kernel_.combine = reduction.Get<ReduceAttributes>().combine;
    return Add(
        {Step::Kind::kReduced, source->dtype(), 0, *kernel_.combine, {Evaluate(source, inside)}});
  }

  int Add(Step step) {
    const auto [entry, added] = step_numbers_.emplace(step, kernel_.steps.size());
    if (added) kernel_.steps.push_back(std::move(step));
    return entry->second;
  }

  void NoteErrors(const Node& node, std::string_view name, uint32_t errors, int slot) {
    if (node.is_quiet) quiet_errors_ |= errors;
    if (errors == 0 || node.is_quiet) return;
    site_.sources.push_back({node.label.empty() ? std::string(name) : node.label, errors,
                             node.location, node.position, slot});
  }

  // Whether two steps can raise the same error but would not give the same warning for it.
  bool HasAmbiguousErrors() const {
    for (const uint32_t error : {kDivideByZero, kOverflow, kInvalid}) {
      const ErrorSource* first = nullptr;
      for (const ErrorSource& source : site_.sources) {
        if ((source.errors & error) == 0) continue;
        if (first == nullptr) first = &source;
        if ((quiet_errors_ & error) != 0 || source.name != first->name ||
            source.location != first->location)
          return true;
      }
    }
    return false;
  }

  bool ReadsOutput() const {
    return std::any_of(accesses_.begin() + 1, accesses_.end(),
                       [this](const Access& access) { return access.SameElements(accesses_[0]); });
  }

  int Evaluate(const Value* value, const Indices& indices) {
    if (!value->is_array()) return ReadScalar(values_.Scalar(value));
    if (const auto stored = values_.arrays.find(value); stored != values_.arrays.end()) {
      return ReadElement(stored->second, indices);
    }
    const Node& node = *value->node;
    if (node.op == Op::kView) return Evaluate(node.operands[0], ThroughView(node, indices));
    const std::pair key(value, indices);
    if (const auto known = computed_.find(key); known != computed_.end()) return known->second;
    const int step = Compute(node, indices);
    computed_.emplace(key, step);
    return step;
  }

  int Compute(const Node& map, const Indices& indices) {
    if (map.op == Op::kCount) return Count(map, indices[0]);
    if (map.op == Op::kGather) return Gather(map, indices);
    if (map.op == Op::kReduce) return ReduceInside(map, indices);
    std::vector<int> operands;
    for (const Value* operand : map.operands) operands.push_back(Evaluate(operand, indices));
    const DType from = map.operands.back()->dtype();
    const DType dtype = map.result()->dtype();
    if (map.op == Op::kCast && from == dtype) return operands[0];
    kernel_.calls_foreign_loop |= map.CallsForeignLoop();
    Step applied = {
        .kind = Step::Kind::kApply, .dtype = dtype, .op = map.op, .operands = std::move(operands)};
    if (const auto* math = map.Find<MathAttributes>())
      applied.is_approximate = math->is_approximate;
    if (const auto* select = map.Find<SelectAttributes>())
      applied.skips_untaken = select->skips_untaken;
    if (const auto* loop = map.Find<UfuncLoopAttributes>()) applied.immediate = loop->output;
    const int step = Add(std::move(applied));
    NoteErrors(map, Info(map.op).name, PossibleErrors(map.op, from, dtype),
               runtime::SlotOfStep(step));
    return step;
  }

  int Count(const Node& count, const Index& index) {
    Value* first = builder_.Add(values_.Scalar(count.operands[0]), index.offset);
    if (index.nest_axis == Index::kFixed) return ReadScalar(first);
    Access access = {{DType::kInt64, InnerStride::kCounted},
                     first,
                     Values(output_.shape.size(), builder_.Int(0)),
                     output_.shape};
    access.strides[index.nest_axis] = index.step;
    return Add({Step::Kind::kElement, DType::kInt64, NumberOf(std::move(access))});
  }

  int Gather(const Node& gather, const Indices& indices) {
    const StoredArray& source = values_.arrays.at(gather.operands[0]);
    Indices direct;
    int offset = -1;
    const auto* next = gather.operands.begin() + 1;
    for (const int axis : gather.Get<GatherAttributes>().axes) {
      Value* stride = source.strides[direct.size()];
      direct.push_back(axis != kIndexed
                           ? indices[axis]
                           : Index{builder_.Int(0), Index::kFixed, builder_.Int(1), nullptr});
      if (axis != kIndexed) continue;
      const int bytes = Add({Step::Kind::kApply,
                             DType::kInt64,
                             0,
                             Op::kMultiply,
                             {Evaluate(*next++, indices), ReadScalar(stride)}});
      offset = offset < 0 ? bytes
                          : Add({Step::Kind::kApply, DType::kInt64, 0, Op::kAdd, {offset, bytes}});
    }
    if (kernel_.overwrites) {
      Value* overlaps = values_.Overlaps(source, output_);
      gathers_from_output_ =
          gathers_from_output_ != nullptr ? builder_.Or(gathers_from_output_, overlaps) : overlaps;
    }
    return Add({Step::Kind::kElement,
                source.dtype,
                NumberOf(AccessTo(source, direct)),
                Op::kGather,
                {offset}});
  }

  Indices ThroughView(const Node& view, const Indices& indices) {
    const ViewMap map = ViewMap::Of(view);
    Indices source;
    for (const Value* offset : map.offsets) {
      source.push_back({values_.Scalar(offset), Index::kFixed, builder_.Int(1), nullptr});
    }
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (map.axes[axis].source_axis == ViewMap::kNewAxis) continue;
      const Index& outer = indices[axis];
      Index& inner = source[map.axes[axis].source_axis];
      Value* step = values_.Scalar(map.axes[axis].step);
      inner = {builder_.Add(inner.offset, builder_.Multiply(outer.offset, step)), outer.nest_axis,
               builder_.Multiply(outer.step, step),
               outer.extent != nullptr ? outer.extent : values_.Scalar(map.axes[axis].extent)};
    }
    return source;
  }

  Access AccessTo(const StoredArray& array, const Indices& indices) {
    Access access = {{array.dtype, InnerStride::kAny},
                     builder_.Int(0),
                     Values(output_.shape.size(), builder_.Int(0)),
                     output_.shape};
    Values offsets;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const Index& index = indices[axis];
      offsets.push_back(index.offset);
      if (index.nest_axis == Index::kFixed) continue;
      access.strides[index.nest_axis] = builder_.Multiply(array.strides[axis], index.step);
      access.extents[index.nest_axis] = index.extent != nullptr ? index.extent : array.shape[axis];
    }
    if (array.range.has_value())
      access.array.range = {static_cast<int64_t>(array.range->low),
                            static_cast<int64_t>(array.range->high)};
    if (array.data != nullptr) access.pointer = values_.Address(array, offsets);
    return access;
  }

  int ReadElement(const StoredArray& array, const Indices& indices) {
    Access access = AccessTo(array, indices);
    access.array.may_overlap_output =
        kernel_.overwrites && array.MayOverlap(output_) && !access.SameElements(accesses_[0]);
    return Add({Step::Kind::kElement, array.dtype, NumberOf(std::move(access))});
  }

  // Returns the number of an input array, and adds it if it is new. An input never shares the
  // output's slot, since the runtime may point that at scratch memory.
  int64_t NumberOf(Access access) {
    auto found = std::find_if(accesses_.begin() + 1, accesses_.end(),
                              [&](const Access& other) { return other.SameElements(access); });
    if (found == accesses_.end()) found = accesses_.insert(found, access);
    found->array.may_overlap_output |= access.array.may_overlap_output;
    return found - accesses_.begin();
  }

  int ReadScalar(Value* scalar) {
    if (IsComplex(scalar->dtype())) {
      return Add({Step::Kind::kApply,
                  scalar->dtype(),
                  0,
                  Op::kComplex,
                  {ReadScalar(builder_.Apply(Op::kReal, {scalar})),
                   ReadScalar(builder_.Apply(Op::kImaginary, {scalar}))}});
    }
    if (scalar->is_constant()) return Add({Step::Kind::kConstant, scalar->dtype(), scalar->bits});
    const auto* found = std::ranges::find(scalars_, scalar);
    const int64_t number = found - scalars_.begin();
    if (found == scalars_.end()) {
      scalars_.push_back(scalar);
      kernel_.scalars.push_back(scalar->dtype());
    }
    return Add({Step::Kind::kScalar, scalar->dtype(), number});
  }

  // Whether one step along `outer` equals the whole of `inner` in every array.
  bool CanMergeAxes(int outer, int inner) {
    return std::ranges::all_of(accesses_, [&](const Access& access) {
      return access.strides[outer] ==
             builder_.Multiply(access.strides[inner], access.extents[inner]);
    });
  }

  // Neighbouring axes that every array traverses as one become one loop. `axis` is the innermost.
  struct Loop {
    int axis;
    Value* extent;
    Value* outermost_extent;
  };
  std::vector<Loop> Collapse(const Axes& order, AxisSet reduced) {
    std::vector<Loop> loops;
    for (const int axis : order) {
      Value* extent = output_.shape[axis];
      if (extent->Is(1)) continue;
      if (!loops.empty() && Contains(reduced, axis) == Contains(reduced, loops.back().axis) &&
          CanMergeAxes(loops.back().axis, axis)) {
        loops.back() = {axis, builder_.Multiply(loops.back().extent, extent),
                        loops.back().outermost_extent};
      } else {
        loops.push_back({axis, extent, extent});
      }
    }
    return loops;
  }

  // A short row of cheap work is done in vectors of the row's own size. Expensive work needs full
  // vectors, so the two inner loops are interchanged and the vectors run across the rows.
  void ArrangeShortRows(std::vector<Loop>& loops) {
    if (loops.size() < 2 || !IsShortAxis(loops.back().extent)) return;
    if (kernel_.Cost() <= tuning::kMostCostInShortRows) {
      kernel_.row_length = static_cast<int>(loops.back().extent->bits);
    } else if (!IsShortAxis(loops.end()[-2].extent)) {
      std::swap(loops.back(), loops.end()[-2]);
    }
  }

  static std::vector<int> KnownSteps(absl::Span<Value* const> strides, int item_size) {
    std::vector<int> steps;
    for (const Value* stride : strides) {
      int step = Kernel::kLongestKnownStep;
      while (step != Kernel::kUnknownStep && !stride->Is(int64_t{step} * item_size)) --step;
      steps.push_back(step);
    }
    return steps;
  }

  // The runtime may redirect the output to scratch memory, where only a unit inner stride is kept.
  void ForgetStepsThatScratchChanges() {
    std::vector<int>& steps = kernel_.arrays[0].steps;
    const int innermost = kernel_.rank - kernel_.InnerReducedLoops() - 1;
    for (int loop = 0; loop < std::min<int>(innermost + 1, std::ssize(steps)); ++loop) {
      if (loop != innermost || steps[loop] != 1) steps[loop] = Kernel::kUnknownStep;
    }
  }

  Node* Launch(const Axes& order, AxisSet reduced) {
    kernel_.has_ambiguous_errors = HasAmbiguousErrors();
    kernel_.can_stop = kernel_.has_ambiguous_errors && kernel_.overwrites && ReadsOutput();
    std::vector<Loop> loops = Collapse(order, reduced);
    if (reduced == 0 && !builder_.graph().is_for_npu) ArrangeShortRows(loops);
    Values arguments;
    for (const Loop& loop : loops) {
      if (Contains(reduced, loop.axis)) kernel_.reduced_loops |= AxisBit(arguments.size());
      arguments.push_back(loop.extent);
    }
    if (loops.empty()) arguments.push_back(builder_.Int(1));
    kernel_.rank = static_cast<int>(arguments.size());
    for (Access& access : accesses_) {
      const int item_size = SizeOf(access.array.dtype);
      arguments.push_back(access.pointer);
      for (size_t loop = 0; loop < loops.size(); ++loop) {
        arguments.push_back(access.strides[loops[loop].axis]);
        if (arguments.back()->Is(0) && kernel_.Accumulates())
          access.array.still_loops |= AxisBit(loop);
      }
      if (loops.empty()) arguments.push_back(builder_.Int(item_size));
      if (arguments.back()->Is(item_size) && access.array.inner != InnerStride::kCounted)
        access.array.inner = InnerStride::kUnit;
      if (arguments.back()->Is(0) && access.array.inner != InnerStride::kCounted)
        access.array.inner = InnerStride::kZero;
      if (arguments.back()->Is(-item_size) && access.array.inner == InnerStride::kAny &&
          &access != accesses_.data() && !IsComplex(access.array.dtype))
        access.array.inner = InnerStride::kReversed;
      if (builder_.graph().is_for_npu)
        access.array.steps = KnownSteps(absl::MakeSpan(arguments).last(kernel_.rank), item_size);
      kernel_.arrays.push_back(access.array);
    }
    if (kernel_.overwrites) ForgetStepsThatScratchChanges();
    arguments.insert(arguments.end(), scalars_.begin(), scalars_.end());
    if (gathers_from_output_ != nullptr && !gathers_from_output_->Is(0)) {
      kernel_.gathers_from_output = true;
      kernel_.scalars.push_back(DType::kBool);
      arguments.push_back(gathers_from_output_);
    }
    arguments.push_back(loops.empty() ? builder_.Int(1) : loops[0].outermost_extent);
    kernel_.regroups &= !kernel_.Gathers() && !kernel_.calls_foreign_loop;
    if (kernel_.Accumulates() && !kernel_.regroups) FillWithIdentity(order);

    Node* launch = builder_.Append(Op::kLaunch, std::move(arguments));
    launch->kernel = std::make_shared<const Kernel>(kernel_);
    if (kernel_.has_ambiguous_errors) site_.ambiguous_kernel = launch->kernel;
    launch->exit = exit_;
    launch->site = static_cast<int>(builder_.graph().error_sites.size());
    builder_.graph().error_sites.push_back(site_);
    return launch;
  }

  void FillWithIdentity(const Axes& order) {
    StoredArray output = output_;
    for (size_t axis = 0; axis < output.shape.size(); ++axis) {
      if (output.strides[axis]->Is(0)) output.shape[axis] = builder_.Int(1);
    }
    KernelBuilder fill(values_, output, exit_);
    fill.Add({Step::Kind::kConstant, output.dtype, IdentityBits(*kernel_.combine, output.dtype)});
    fill.Launch(order, 0);
  }

  LoweredValues& values_;
  Builder& builder_;
  StoredArray output_;
  // Maps each axis that a fused reduction removes from its source to an axis of the nest.
  std::map<int, int> added_axes_;
  Exit* exit_;
  Indices identity_;
  Kernel kernel_;
  ErrorSite site_;
  uint32_t quiet_errors_ = 0;
  std::vector<Access> accesses_;
  Values scalars_;
  Value* gathers_from_output_ = nullptr;
  std::map<Step, int> step_numbers_;
  std::map<std::pair<const Value*, Indices>, int> computed_;
};

// Finds the reduction that is fused into the node, or null. Fusion allows at most one.
const Node* FusedReduction(const Node& node, absl::flat_hash_set<const Node*>& seen) {
  for (const Value* operand : node.operands) {
    const Node* source = operand->node;
    if (source == nullptr || (!source->fused && source->op != Op::kView) ||
        !seen.insert(source).second)
      continue;
    if (source->op == Op::kReduce) return source;
    if (const Node* found = FusedReduction(*source, seen)) return found;
  }
  return nullptr;
}

}  // namespace

Value* LaunchKernel(LoweredValues& values, const Node& root, const StoredArray& output,
                    Exit* exit) {
  absl::flat_hash_set<const Node*> seen;
  KernelBuilder builder(values, output, exit,
                        values.builder.graph().is_for_npu ? FusedReduction(root, seen) : nullptr);
  if (root.op == Op::kReduce) return builder.Reduce(root);
  if (root.op == Op::kAssign) {
    builder.Assign(root);
  } else {
    builder.Store(root);
  }
  return nullptr;
}

}  // namespace stillframe::ir
