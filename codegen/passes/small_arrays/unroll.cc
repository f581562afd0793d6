#include "codegen/passes/small_arrays/unroll.h"

#include <algorithm>
#include <vector>

#include "codegen/ir/arrays.h"
#include "codegen/ir/element_loops.h"
#include "codegen/ir/kernel.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/small_arrays/finiteness_checks.h"
#include "codegen/passes/small_arrays/known_elements.h"
#include "codegen/passes/small_arrays/short_reduction.h"
#include "codegen/passes/small_arrays/small_product.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

// The number of elements, or -1 unless the shape is constant and small.
int64_t SmallSize(const Values& shape) {
  int64_t size = 1;
  for (const Value* extent : shape) {
    if (!extent->is_constant() || extent->bits < 1 ||
        extent->bits > tuning::kMostUnrolledElements / size)
      return -1;
    size *= extent->bits;
  }
  return size;
}

bool IsSmall(const Value* value) {
  return value->dtype() != DType::kFloat16 && SmallSize(value->type.shape) > 0;
}

// Drops the stores to new arrays that are never read.
void DropUnreadArrays(Region& region, const absl::flat_hash_set<const Value*>& read) {
  std::vector<Node*> kept;
  for (Node* node : region.nodes) {
    for (Region* inner : node->regions) DropUnreadArrays(*inner, read);
    const Value* root = node->op == Op::kSetElement ? RootOf(node->operands[0]) : nullptr;
    if (root == nullptr || root->node == nullptr || root->node->op != Op::kNew ||
        read.contains(root))
      kept.push_back(node);
  }
  region.SetNodes(kept);
}

void DropUnreadArrays(Graph& graph) {
  absl::flat_hash_set<const Value*> read;
  Walk(*graph.body(), [&](const Node* node) {
    if (IsView(node->op) || node->op == Op::kSetElement) return;
    ForEachUse(*node, [&](Value* value) {
      if (value->is_array()) read.insert(RootOf(value));
    });
  });
  DropUnreadArrays(*graph.body(), read);
}

class Unroller {
 public:
  explicit Unroller(Graph& graph) : builder_(&graph), aliases_(graph) {}

  void Rewrite(Region& region) {
    builder_.SetRegion(&region);
    for (Node* node : std::exchange(region.nodes, {})) {
      builder_.SetLocation(node->location);
      if (!TryToUnroll(*node)) Keep(*node);
    }
  }

 private:
  using Element = absl::FunctionRef<Value*(const Values& position)>;

  void Keep(Node& node) {
    Region* region = builder_.region();
    if (node.op == Op::kSetElement) {
      finiteness_checks_.BeforeWrite(node.operands[0]);
      region->Append(&node);
      known_.NoteWrite(node.operands[0], {node.operands.begin() + 1, node.operands.end() - 1},
                       node.operands.back());
      return;
    }
    finiteness_checks_.Before(node);
    region->Append(&node);
    if (node.op == Op::kLoop) known_.Pass(node);
    for (Region* inner : node.regions) {
      KnownElements outside = known_;
      Rewrite(*inner);
      known_ = std::move(outside);
    }
    builder_.SetRegion(region);
    if (Info(node.op).op_class != OpClass::kTerminator) known_.Pass(node);
  }

  bool TryToUnroll(Node& node) {
    if (node.op == Op::kGetElement) {
      Value* known =
          known_.Find(node.operands[0], {node.operands.begin() + 1, node.operands.end()});
      if (known != nullptr) Become(node, known);
      return known != nullptr;
    }
    if (node.op == Op::kAssign) return IsSmall(node.operands[0]) && UnrollAssign(node);
    if (node.results.size() != 1 || !IsSmall(node.result())) return false;
    if (node.IsMap()) return UnrollMap(node);
    if (node.op == Op::kReduce) return UnrollReduce(node);
    if (node.op == Op::kMatmul) return UnrollMatmul(node);
    if (node.op != Op::kNew || !node.Get<NewAttributes>().is_zeroed) return false;
    return Fill(node, [&](const Values&) { return Zero(node.result()->dtype()); });
  }

  Value* Zero(DType dtype) { return builder_.Cast(builder_.Int(0), dtype); }

  std::vector<Values> Positions(const Values& shape) {
    std::vector<Values> positions(1);
    for (const Value* extent : shape) {
      for (const Values& outer : std::exchange(positions, {})) {
        for (int64_t i = 0; i < extent->bits; ++i)
          positions.emplace_back(outer).push_back(builder_.Int(i));
      }
    }
    return positions;
  }

  // Changes the node in place, so that its users need no update.
  void Become(Node& node, Op op, Values operands) {
    node.Become(op, std::move(operands));
    node.label.clear();
    node.is_required = false;  // Its elements are now tested, whether or not they are used.
    builder_.region()->Append(&node);
  }

  void Become(Node& node, Value* scalar) {
    node.exit = nullptr;
    Become(node, Op::kCast, {scalar});
  }

  bool Fill(Node& node, Element element) {
    const Node allocation = {.op = Op::kNew, .exit = node.exit};
    finiteness_checks_.Before(allocation);
    if (!node.result()->is_array()) {
      Become(node, element({}));
      return true;
    }
    const std::vector<Values> positions = Positions(node.result()->type.shape);
    Values elements;
    for (const Values& position : positions) elements.push_back(element(position));
    Become(node, Op::kNew, {});
    for (size_t i = 0; i < positions.size(); ++i)
      known_.Write(node.result(), positions[i], elements[i]);
    return true;
  }

  // Whether scalar code would notice every error of the operation, or none can happen.
  bool CanShowErrors(Op op, const Value* last_operand, DType dtype) const {
    if (PossibleErrors(op, last_operand->dtype(), dtype) == 0) return true;
    if (IsFloat(dtype)) return !builder_.graph().meets_non_finite;
    return IsInteger(last_operand->dtype()) && !last_operand->is_array() &&
           last_operand->range.low > 0;
  }

  bool UnrollMap(Node& node) {
    const DType dtype = node.result()->dtype();
    if (node.operands.back()->dtype() == DType::kFloat16 ||
        !CanShowErrors(node.op, node.operands.back(), dtype) || node.op == Op::kCallLoop ||
        (!Info(node.op).library.empty() && IsFloat(dtype) &&
         SmallSize(node.result()->type.shape) > tuning::kMostUnrolledMathCalls))
      return false;
    return Fill(node, [&](const Values& position) {
      if (node.op == Op::kCount) return builder_.Add(node.operands[0], position[0]);
      if (node.op == Op::kGather) return Gather(node, position);
      Values operands;
      for (Value* operand : node.operands) operands.push_back(known_.Read(operand, position));
      return finiteness_checks_.Apply(node, node.op, operands, dtype);
    });
  }

  Value* Gather(const Node& node, const Values& position) {
    Values indices;
    const auto* next = node.operands.begin() + 1;
    for (const int axis : node.Get<GatherAttributes>().axes)
      indices.push_back(axis != kIndexed ? position[axis] : known_.Read(*next++, position));
    return known_.Read(node.operands[0], indices);
  }

  bool UnrollReduce(Node& node) {
    Value* source = node.operands[0];
    const DType dtype = source->dtype();
    const Op combine = node.Get<ReduceAttributes>().combine;
    const AxisSet axes = node.Get<ReduceAttributes>().axes;
    if (!IsSmall(source) || IsComplex(dtype) || !CanShowErrors(combine, source, dtype) ||
        !HasKnownOrder(node))
      return false;
    Values reduced = source->type.shape;
    for (const int axis : Without(COrder(source->type.rank()), axes))
      reduced[axis] = builder_.Int(1);
    const bool keeps_axes = node.result()->type.rank() == source->type.rank();
    return Fill(node, [&](const Values& position) {
      Values terms;
      for (Values term : Positions(reduced)) {
        const auto* next = position.begin();
        for (int axis = 0; axis < source->type.rank(); ++axis) {
          if (!Contains(axes, axis)) term[axis] = *next;
          if (!Contains(axes, axis) || keeps_axes) ++next;
        }
        terms.push_back(known_.Read(source, term));
      }
      Value* identity = builder_.graph().Constant(dtype, IdentityBits(combine, dtype));
      return CombineInOrder(node, identity, terms, [&](Value* first, Value* second) {
        return finiteness_checks_.Apply(node, combine, {first, second}, dtype);
      });
    });
  }

  bool UnrollMatmul(Node& node) {
    Value* left = node.operands[0];
    Value* right = node.operands[1];
    const int rank = left->type.rank();
    const DType dtype = left->dtype();
    if (!IsFloat(dtype) || !CanShowErrors(Op::kAdd, left, dtype)) return false;
    const std::vector<runtime::TermOrder> orders = OrderOfSmallProduct(node, aliases_);
    if (orders.empty()) return false;
    size_t element = 0;
    return Fill(node, [&](Values position) {
      for (const int axis : {rank - 2, rank - 1}) {
        if (rank > 1 && Contains(node.Get<MatmulAttributes>().dropped_axes, axis))
          position.insert(position.begin() + axis, builder_.Int(0));
      }
      position.resize(rank);
      const auto factors = [&](int term) {
        Values in_left = position;
        Values in_right = position;
        in_left[rank - 1] = in_right[std::max(rank - 2, 0)] = builder_.Int(term);
        return Values{known_.Read(left, in_left), known_.Read(right, in_right)};
      };
      return orders[element++ % orders.size()].Evaluate(
          Zero(dtype),
          [&](int term) {
            return finiteness_checks_.Apply(node, Op::kMultiply, factors(term), dtype);
          },
          [&](int term, Value* sum) {
            Values operands = factors(term);
            operands.push_back(sum);
            return finiteness_checks_.Apply(node, Op::kMultiplyAdd, operands, dtype);
          },
          [&](Value* first, Value* second) {
            return finiteness_checks_.Apply(node, Op::kAdd, {first, second}, dtype);
          });
    });
  }

  bool UnrollAssign(const Node& node) {
    Value* target = node.operands[0];
    Value* source = node.operands[1];
    // NumPy's copy between overlapping vectors may read what it has just written. Only the runtime
    // can tell whether it would.
    if (target->type.rank() == 1 && source->is_array() &&
        aliases_.MayShare(RootOf(target), RootOf(source)))
      return false;
    const std::vector<Values> positions = Positions(target->type.shape);
    Values elements;
    for (const Values& position : positions) elements.push_back(known_.Read(source, position));
    // A private array needs no mask, since nobody can see its other elements being rewritten with
    // their own values.
    const bool is_masked = node.operands.size() > 2 && !aliases_.IsPrivate(RootOf(target));
    Values are_chosen;
    for (size_t i = 0; is_masked && i < positions.size(); ++i)
      are_chosen.push_back(known_.Read(node.operands[2], positions[i]));
    if (is_masked) {
      finiteness_checks_.Before({.op = Op::kBlock});
    } else {
      finiteness_checks_.BeforeWrite(target);
    }
    for (size_t i = 0; i < positions.size(); ++i) {
      if (!is_masked) {
        known_.Write(target, positions[i], elements[i]);
        continue;
      }
      When(builder_, are_chosen[i],
           [&] { SetElement(builder_, target, positions[i], elements[i]); });
      known_.NoteWrite(target, positions[i], elements[i]);
    }
    return true;
  }

  Builder builder_;
  Aliases aliases_;
  KnownElements known_{builder_, aliases_};
  PendingFinitenessChecks finiteness_checks_{builder_};
};

}  // namespace

void UnrollSmallArrays(Graph& graph) {
  Unroller(graph).Rewrite(*graph.body());
  // An array that has not been unrolled may have lost its last reader, and still has to warn.
  RequireErrorSources(graph);
  DropUnreadArrays(graph);
  RequireErrorSources(graph);
}

}  // namespace stillframe::ir
