#include "codegen/passes/lowering/lower.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/arrays.h"
#include "codegen/ir/editing.h"
#include "codegen/passes/lowering/build_kernel.h"
#include "codegen/passes/lowering/lowered_values.h"
#include "runtime/kernels/inner_loops.h"

namespace stillframe::ir {
namespace {

using Origin = StoredArray::Origin;
using NewValue = absl::FunctionRef<Value*(Type)>;

class Lowering {
 public:
  Lowering(const Graph& graph, Graph* lowered)
      : graph_(graph), lowered_(*lowered), values_(lowered), builder_(values_.builder) {}

  void Run() {
    lowered_.is_for_npu = graph_.is_for_npu;
    lowered_.is_hot = graph_.is_hot;
    lowered_.has_host_loops = graph_.has_host_loops;
    lowered_.locations = graph_.locations;
    lowered_.error_sites = graph_.error_sites;
    for (size_t id = 0; id < graph_.snapshots.size(); ++id) lowered_.NewSnapshot({});
    for (const Exit& exit : graph_.exits) {
      lowered_.NewExit(exit.cause, &lowered_.snapshots[exit.snapshot->id], exit.location)->kind =
          exit.kind;
    }
    LowerRegion(*graph_.body(), lowered_.body(), Origin::kInput);
  }

 private:
  void LowerRegion(const Region& region, Region* target, Origin origin = Origin::kUnknown) {
    builder_.SetRegion(target);
    Receive(region.parameters, origin,
            [&](Type type) { return lowered_.AddParameter(target, std::move(type)); });
    for (const Node* node : region.nodes) {
      builder_.SetLocation(node->location);
      LowerNode(*node);
    }
  }

  // Makes the parameters or results that take what `Send` passes.
  void Receive(const Values& values, Origin origin, NewValue new_value) {
    for (const Value* value : values) {
      if (!value->is_array()) {
        values_.scalars[value] = new_value(value->type);
        values_.scalars[value]->range = value->range;
        continue;
      }
      StoredArray& array = values_.arrays[value];
      array = {value->dtype(), origin, nullptr, nullptr, values_.Scalars(value->type.shape), {}};
      Value* buffer = new_value(Type::Buffer());
      array.is_whole =
          origin == Origin::kInput ? builder_.Bool(true) : new_value(Type::Scalar(DType::kBool));
      array.data = new_value(Type::Pointer());
      array.data->buffer = buffer;
      for (int axis = 0; axis < value->type.rank(); ++axis) {
        array.strides.push_back(new_value(Type::Scalar(DType::kInt64)));
      }
      ImplyStrides(value->type, array);
    }
  }

  Values Send(absl::Span<Value* const> values, bool with_shapes) {
    Values sent;
    for (const Value* value : values) {
      if (!value->is_array()) {
        sent.push_back(values_.Scalar(value));
        continue;
      }
      const StoredArray& array = values_.arrays.at(value);
      sent.insert(sent.end(), {array.buffer(), array.is_whole, array.data});
      if (with_shapes) sent.insert(sent.end(), array.shape.begin(), array.shape.end());
      sent.insert(sent.end(), array.strides.begin(), array.strides.end());
    }
    return sent;
  }

  // Replaces the strides that follow from the layout by expressions in the shape, so that kernels
  // can see unit strides and merge axes.
  void ImplyStrides(const Type& type, StoredArray& array) {
    const Axes& order = type.layout.order;
    for (const int axis : Without(COrder(type.rank()), type.UnitAxes())) {
      if (std::ranges::count(order, axis) == 0) array.strides[axis] = builder_.Int(0);
    }
    if (type.layout.packing == Packing::kContiguous) Pack(order, array);
    if (type.layout.packing == Packing::kUnitInner) Pack({order.back()}, array);
  }

  void Pack(const Axes& order, StoredArray& array) {
    Value* stride = builder_.Int(SizeOf(array.dtype));
    for (const int axis : std::views::reverse(order)) {
      array.strides[axis] = stride;
      stride = builder_.Multiply(stride, array.shape[axis]);
    }
  }

  Exit* LowerExit(const Exit* exit) {
    if (exit == nullptr) return nullptr;
    Exit* lowered = &lowered_.exits[exit->id];
    if (lowered_snapshots_.insert(exit->snapshot).second) {
      const Values sent = Send(exit->snapshot->values, /*with_shapes=*/true);
      lowered->snapshot->values.assign(sent.begin(), sent.end());
    }
    return lowered;
  }

  StoredArray& Allocate(const Node& node, bool zeroed) {
    const Type& type = node.result()->type;
    StoredArray& array = values_.arrays[node.result()];
    array = {type.dtype,
             Origin::kFresh,
             builder_.Bool(true),
             nullptr,
             values_.Scalars(type.shape),
             Values(type.rank())};
    Pack(CompleteOrder(type.rank(), type.layout.order), array);
    if (!Interval::Of(type.dtype).Within(node.result()->range)) array.range = node.result()->range;
    Values description = {builder_.Int(static_cast<int>(type.dtype)), builder_.Int(zeroed ? 1 : 0),
                          builder_.Int(type.rank())};
    description.insert(description.end(), array.shape.begin(), array.shape.end());
    description.insert(description.end(), array.strides.begin(), array.strides.end());
    Node* allocation = builder_.Append(Op::kAllocate, std::move(description));
    allocation->exit = LowerExit(node.exit);
    Value* buffer = lowered_.AddResult(allocation, Type::Buffer());
    array.data = builder_.Pure(Op::kData, {buffer}, Type::Pointer());
    array.data->buffer = buffer;
    return array;
  }

  void LowerView(const Node& node) {
    const auto stored = values_.arrays.find(node.operands[0]);
    if (stored == values_.arrays.end()) return;
    const StoredArray& source = stored->second;
    StoredArray view = source;
    view.is_whole = builder_.Bool(false);
    view.shape = values_.Scalars(node.result()->type.shape);
    view.strides.assign(view.shape.size(), builder_.Int(0));
    if (node.op == Op::kReshape) {
      Pack(COrder(node.result()->type.rank()), view);
    } else if (node.op == Op::kRestride) {
      view.dtype = node.result()->dtype();
      view.data = builder_.Pure(Op::kOffset, {source.data, values_.Scalar(node.operands[1])},
                                Type::Pointer());
      view.data->buffer = source.buffer();
      view.strides = values_.Scalars(absl::MakeConstSpan(node.operands).subspan(2));
    } else {
      const ViewMap map = ViewMap::Of(node);
      view.data = values_.Address(source, values_.Scalars(map.offsets));
      for (size_t axis = 0; axis < map.axes.size(); ++axis) {
        const auto& [source_axis, step, extent] = map.axes[axis];
        if (source_axis == ViewMap::kNewAxis) continue;
        view.strides[axis] = builder_.Multiply(source.strides[source_axis], values_.Scalar(step));
      }
    }
    values_.arrays[node.result()] = std::move(view);
  }

  // The result's strides, with a 0 inserted for each axis in `missing`.
  Values SpreadStrides(const StoredArray& result, int rank, AxisSet missing) {
    Values strides;
    const auto* next = result.strides.begin();
    for (int axis = 0; axis < rank; ++axis) {
      strides.push_back(Contains(missing, axis) ? builder_.Int(0) : *next++);
    }
    return strides;
  }

  void LowerReduce(const Node& node) {
    const Type& source = node.operands[0]->type;
    const AxisSet axes = node.Get<ReduceAttributes>().axes;
    StoredArray output =
        node.result()->is_array() ? Allocate(node, false) : StoredArray{source.dtype};
    const bool keeps_axes = std::cmp_equal(output.shape.size(), source.rank());
    output.strides = SpreadStrides(output, source.rank(), keeps_axes ? 0 : axes);
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (Contains(axes, axis)) output.strides[axis] = builder_.Int(0);
    }
    output.shape = values_.Scalars(source.shape);
    if (Value* scalar = LaunchKernel(values_, node, output, LowerExit(node.exit))) {
      values_.scalars[node.result()] = scalar;
    }
  }

  void LowerMatmul(const Node& node) {
    const StoredArray& left = values_.arrays.at(node.operands[0]);
    const StoredArray& right = values_.arrays.at(node.operands[1]);
    const int rank = node.operands[0]->type.rank();
    if (rank == 1) return LowerVectorProduct(node, left, right);
    StoredArray result = Allocate(node, false);
    result.strides = SpreadStrides(result, rank, node.Get<MatmulAttributes>().dropped_axes);
    Values arguments = {builder_.Int(static_cast<int>(left.dtype)), builder_.Int(rank - 2)};
    arguments.insert(arguments.end(), left.shape.begin(), left.shape.end());
    arguments.push_back(right.shape.back());
    for (const StoredArray* array : {&left, &right, &std::as_const(result)})
      Pass(*array, arguments);
    CallRoutine(node, {Routine::kMatmul, node.Get<MatmulAttributes>().dot}, std::move(arguments));
  }

  void LowerVectorProduct(const Node& node, const StoredArray& left, const StoredArray& right) {
    Values arguments = {builder_.Int(static_cast<int>(node.Get<MatmulAttributes>().dot)),
                        left.shape[0]};
    Pass(left, arguments);
    Pass(right, arguments);
    Node* call = CallRoutine(node, {Routine::kVectorProduct}, std::move(arguments));
    values_.scalars[node.result()] = lowered_.AddResult(call, node.result()->type);
  }

  static void Pass(const StoredArray& array, Values& arguments) {
    arguments.push_back(array.data);
    arguments.insert(arguments.end(), array.strides.begin(), array.strides.end());
  }

  Node* CallRoutine(const Node& node, RoutineAttributes routine, Values arguments) {
    Node* call = builder_.Append(Op::kCallRoutine, std::move(arguments));
    call->attributes = routine;
    call->exit = LowerExit(node.exit);
    call->site = static_cast<int>(lowered_.error_sites.size());
    lowered_.error_sites.push_back(
        {{{node.label, node.is_quiet ? 0 : Info(node.op).errors, node.location, node.position}},
         node.exit->snapshot->id});
    return call;
  }

  void LowerCompress(const Node& node) {
    const StoredArray& output = Allocate(node, false);
    const StoredArray& mask = values_.arrays.at(node.operands[0]);
    Values arguments = {output.data, output.shape[0], builder_.Int(std::ssize(mask.shape))};
    arguments.insert(arguments.end(), mask.shape.begin(), mask.shape.end());
    Pass(mask, arguments);
    const bool has_source = node.operands.size() == 2;
    arguments.push_back(builder_.Int(has_source ? SizeOf(output.dtype) : 0));
    if (has_source) Pass(values_.arrays.at(node.operands[1]), arguments);
    CallRoutine(node, {Routine::kCompress}, std::move(arguments));
  }

  void LowerCoreLoop(const Node& node) {
    StoredArray output = Allocate(node, false);
    const auto& [function, errors, batch_rank, extent_count, axis] = node.Get<CoreLoopAttributes>();
    const bool is_fourier = function == CoreFunction::kFourier;
    if (is_fourier) {
      for (Values* all : {&output.shape, &output.strides})
        std::rotate(all->begin() + axis, all->begin() + axis + 1, all->end());
    }
    Values arguments = {values_.Scalar(node.operands[0]),
                        builder_.Int(errors | (is_fourier ? runtime::kIsFourier : 0)),
                        builder_.Int(batch_rank)};
    arguments.insert(arguments.end(), output.shape.begin(), output.shape.begin() + batch_rank);
    arguments.push_back(builder_.Int(extent_count));
    Values rest(node.operands.begin() + 1, node.operands.end());
    rest.push_back(node.result());
    for (const Value* operand : rest) {
      arguments.push_back(operand->is_array() ? builder_.Int(operand->type.rank())
                                              : values_.Scalar(operand));
      if (!operand->is_array()) continue;
      const StoredArray& array = operand == node.result() ? output : values_.arrays.at(operand);
      Pass(array, arguments);
      arguments.insert(arguments.end(), array.shape.begin(), array.shape.end());
    }
    CallRoutine(node, {Routine::kCoreLoop}, std::move(arguments));
  }

  void LowerElement(const Node& node) {
    const Value* array = node.operands[0];
    Values indices =
        values_.Scalars(absl::MakeConstSpan(node.operands).subspan(1, array->type.rank()));
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (array->type.shape[axis]->Is(1)) indices[axis] = builder_.Int(0);
    }
    Value* address = values_.Address(values_.arrays.at(array), indices);
    Node* access =
        node.op == Op::kGetElement
            ? builder_.Append(Op::kLoad, {address})
            : builder_.Append(Op::kStore, {address, values_.Scalar(node.operands.back())});
    access->attributes = node.attributes;
    if (node.op == Op::kGetElement)
      values_.scalars[node.result()] = lowered_.AddResult(access, node.result()->type);
  }

  void LowerShadow(const Node& node) {
    StoredArray shadow = values_.arrays.at(node.operands[0]);
    const auto start_of = [this](Value* buffer) {
      Value* data =
          builder_.Pure(Op::kData, {buffer}, Type::Pointer(), DataAttributes{.is_start = true});
      data->buffer = buffer;
      return data;
    };
    Value* offset = builder_.Pure(Op::kDistance, {start_of(shadow.buffer()), shadow.data},
                                  Type::Scalar(DType::kInt64));
    Node* call = builder_.Append(Op::kShadow, {shadow.buffer()});
    call->exit = LowerExit(node.exit);
    Value* buffer = lowered_.AddResult(call, Type::Buffer());
    shadow.origin = Origin::kUnknown;
    shadow.data = builder_.Pure(Op::kOffset, {start_of(buffer), offset}, Type::Pointer());
    shadow.data->buffer = buffer;
    values_.arrays[node.result()] = std::move(shadow);
  }

  void LowerParallelFor(const Node& node) {
    Values arguments = {values_.Scalar(node.operands[0]), values_.Scalar(node.operands[1]),
                        builder_.Int(node.Get<ParallelForAttributes>().is_certain ? 1 : 0),
                        builder_.Int(std::ssize(node.operands) - 2)};
    for (const Value* view : absl::MakeConstSpan(node.operands).subspan(2)) {
      const StoredArray& array = values_.arrays.at(view);
      arguments.insert(arguments.end(), {builder_.Int(SizeOf(array.dtype)),
                                         builder_.Int(view->type.rank()), array.data});
      arguments.insert(arguments.end(), array.shape.begin(), array.shape.end());
      arguments.insert(arguments.end(), array.strides.begin(), array.strides.end());
    }
    builder_.Append(Op::kParallelFor, std::move(arguments));
  }

  Value* LowerScalar(const Node& node) {
    const auto array = [&](int index) -> const StoredArray& {
      return values_.arrays.at(node.operands[index]);
    };
    if (node.op == Op::kStride) return array(0).strides[node.Get<StrideAttributes>().axis];
    if (node.op == Op::kOverlaps) return values_.Overlaps(array(0), array(1));
    const Values operands = values_.Scalars(node.operands);
    const Value* result = node.result();
    // An opaque copy stays opaque. If a size folded to 1 now, its axis would get no loop.
    if (node.op == Op::kCast && node.operands[0]->dtype() == result->dtype() &&
        !IsInexact(result->dtype()))
      return Opaque(builder_, operands[0]);
    if (node.op == Op::kCast) return builder_.Cast(operands[0], result->dtype());
    if (node.op == Op::kAssume) return builder_.Assume(operands[0], result->range);
    if (node.op != Op::kCallMath && node.attributes == DefaultAttributes(node.op))
      return builder_.Apply(node.op, operands);
    return builder_.Pure(node.op, operands, result->type, node.attributes);
  }

  // Checks, reports, the host's operations and control flow stay as they are.
  void Copy(const Node& node) {
    Node* copy =
        builder_.Append(node.op, Send(node.operands, /*with_shapes=*/node.op == Op::kHost));
    copies_[&node] = copy;
    copy->attributes = node.attributes;
    copy->label = node.label;
    copy->site = node.site;
    copy->exit = LowerExit(node.exit);
    if (node.target != nullptr) copy->target = copies_.at(node.target);
    for (const Region* region : node.regions) LowerRegion(*region, lowered_.NewRegion(copy));
    builder_.SetRegion(copy->parent);
    Receive(node.results, Origin::kUnknown,
            [&](Type type) { return lowered_.AddResult(copy, std::move(type)); });
  }

  void LowerNode(const Node& node) {
    if (node.fused) return;
    if (node.IsMap()) {
      LaunchKernel(values_, node, Allocate(node, false), LowerExit(node.exit));
      return;
    }
    switch (node.op) {
      case Op::kView:
      case Op::kReshape:
      case Op::kRestride:
        return LowerView(node);
      case Op::kCompress:
        return LowerCompress(node);
      case Op::kCallCoreLoop:
        return LowerCoreLoop(node);
      case Op::kNew:
        Allocate(node, node.Get<NewAttributes>().is_zeroed);
        return;
      case Op::kReduce:
        return LowerReduce(node);
      case Op::kMatmul:
        return LowerMatmul(node);
      case Op::kAssign:
        LaunchKernel(values_, node, values_.arrays.at(node.operands[0]), LowerExit(node.exit));
        return;
      case Op::kGetElement:
      case Op::kSetElement:
        return LowerElement(node);
      case Op::kShadow:
        return LowerShadow(node);
      case Op::kParallelFor:
        return LowerParallelFor(node);
      case Op::kStride:
      case Op::kOverlaps:
      SF_CASES(SF_ELEMENTWISE_OPS)
      SF_CASES(SF_SCALAR_OPS) {
        Value* scalar = LowerScalar(node);
        values_.scalars[node.result()] = scalar;
        return;
      }
      case Op::kTape:
      case Op::kCheck:
      case Op::kReportIf:
      case Op::kReportResult:
      case Op::kHost:
      case Op::kIsFunction:
      case Op::kArguments:
      case Op::kConsumeFuel:
      case Op::kCheckNoWarning:
      case Op::kPoll:
      case Op::kVectorize:
      SF_CASES(SF_CONTROL_OPS)
        return Copy(node);
      SF_CASES(SF_LOWERED_OPS)
        throw std::logic_error("the graph is lowered already");
    }
  }

  const Graph& graph_;
  Graph& lowered_;
  LoweredValues values_;
  Builder& builder_;
  absl::flat_hash_map<const Node*, Node*> copies_;
  absl::flat_hash_set<const Snapshot*> lowered_snapshots_;
};

}  // namespace

std::unique_ptr<Graph> Lower(const Graph& graph) {
  auto lowered = std::make_unique<Graph>();
  Lowering(graph, lowered.get()).Run();
  return lowered;
}

}  // namespace stillframe::ir
