// Reads the blocks, loops, branches and checks of a package's graph. See reader.h.
#include <algorithm>

#include "codegen/analysis/ranges.h"
#include "codegen/ir/editing.h"
#include "codegen/serialize/reader.h"

namespace stillframe::serialize {
namespace {

Value* ConditionOf(const Values& operands) {
  Require(operands.size() == 1 && operands[0]->type == ir::Type::Scalar(DType::kBool),
          "a condition is no boolean");
  return operands[0];
}

}  // namespace

void Reader::ReadRegion(const Json::array_t& nodes, ir::Region* region) {
  const size_t known = visible_.size();
  ir::Snapshot* before = snapshot_;
  builder_.SetRegion(region);
  Require(!nodes.empty(), "a region is empty");
  for (const Json& node : nodes)
    Require(ReadNode(node) == (&node == &nodes.back()), "a region must end with its only jump");
  for (; visible_.size() > known; visible_.pop_back()) values_.erase(visible_.back());
  snapshot_ = before;
  builder_.SetRegion(region->parent->parent);
}

// A size that is received together with its array is known to be in range, since `Send` checks it
// against the array's real size.
void Reader::Receive(const Json::array_t& receives, absl::FunctionRef<Value*(ir::Type)> add) {
  absl::flat_hash_set<const Value*> own;
  for (const Json& declared : receives) {
    ir::Type type = ir::Type::Scalar(DTypeOf(declared));
    if (declared.contains("shape")) {
      const Values shape = Operands(ListAt(declared, "shape"));
      RequireOperands(shape, 0, shape.size());
      for (Value* extent : shape) {
        if (own.contains(extent) && !extent->range.Within(ir::kExtentRange))
          extent->range = ir::kExtentRange;
      }
      type = DeclaredType(declared, shape);
    }
    Value* value = add(std::move(type));
    own.insert(value);
    Define(declared.at("name"), value);
  }
}

Values Reader::Send(const Json::array_t& receives, Values operands) {
  Require(operands.size() == receives.size(), "a jump has the wrong number of operands");
  absl::flat_hash_map<std::string, Value*> sent;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Json& declared = receives[i];
    Value*& operand = operands[i];
    Require(
        operand->dtype() == DTypeOf(declared) && operand->is_array() == declared.contains("shape"),
        "a jump has an operand of the wrong type");
    if (operand->is_array()) {
      Values shape;
      for (const Json& extent : ListAt(declared, "shape")) {
        const bool is_sent = extent.is_string() && sent.contains(TextOf(extent));
        shape.push_back(is_sent ? sent[TextOf(extent)] : Operand(extent));
        RequireOperands({shape.back()}, 0, 1);
        if (is_sent && shape.back()->Is(1)) shape.back() = Opaque(builder_, shape.back());
      }
      CheckShape(operand, shape);
      const ir::Type type = DeclaredType(declared, shape);
      if (!operand->type.SameClassAs(type)) operand = Widen(operand, type);
    }
    sent[TextOf(declared.at("name"))] = operand;
  }
  return operands;
}

void Reader::ReadBlock(const Json& node) {
  const Json::array_t& receives = ListAt(node, "receives");
  // A size from outside the block must be defined already. Otherwise a jump could resolve its name
  // to another value inside the block.
  absl::flat_hash_set<std::string> earlier;
  for (const Json& declared : receives) {
    for (size_t axis = 0; declared.contains("shape") && axis < ListAt(declared, "shape").size();
         ++axis) {
      const Json& extent = declared.at("shape")[axis];
      if (!extent.is_string() || !earlier.contains(TextOf(extent))) Operand(extent);
    }
    earlier.insert(TextOf(declared.at("name")));
  }
  ir::Node* block = builder_.Append(Op::kBlock, {});
  const auto [label, is_new] = labels_.emplace(TextOf(node.at("label")), Label{block, &receives});
  Require(is_new, "a label is defined twice");
  const int fences = fences_;
  ReadRegion(ListAt(node, "nodes"), builder_.graph().NewRegion(block));
  if (fences_ != fences) Fence();
  const std::vector<ir::Node*> jumps = std::move(label->second.jumps);
  labels_.erase(label);
  Receive(receives, [&](ir::Type type) {
    const size_t index = block->results.size();
    Value* result = builder_.graph().AddResult(block, std::move(type));
    for (const ir::Node* jump : jumps) {
      const ir::Interval& range = jump->operands[index]->range;
      if (!result->is_array())
        result->range = jump == jumps[0] ? range : Hull(result->range, range);
    }
    return result;
  });
}

void Reader::ReadLoop(const Json& node, const Values& operands) {
  const Json::array_t& receives = ListAt(node, "receives");
  ir::Node* loop = builder_.Append(Op::kLoop, Send(receives, operands));
  ir::Region* body = builder_.graph().NewRegion(loop);
  const auto [label, is_new] = labels_.emplace(TextOf(node.at("label")), Label{loop, &receives});
  Require(is_new, "a label is defined twice");
  builder_.SetRegion(body);
  Receive(receives,
          [&](ir::Type type) { return builder_.graph().AddParameter(body, std::move(type)); });
  Fence();
  ReadRegion(ListAt(node, "nodes"), body);
  labels_.erase(label);
}

bool Reader::ReadControl(const std::string& op, const Json& node, const Values& operands) {
  if (op == "fence") {
    Fence();
  } else if (op == "check" || op == "guess") {
    const bool may_be_wrong = op == "guess" && surroundings_.speculates;
    const std::string& reason = TextOf(node.at("reason"));
    if (!builder_.IsKnown(ConditionOf(operands))) {
      ir::Exit* exit =
          NewExit({op == "guess" ? Reason::kCaseNotInPackage : Reason::kStoredFailure, reason});
      if (may_be_wrong) exit->kind = ir::ExitKind::kSpeculation;
      builder_.Check(operands[0], exit);
    }
  } else if (op == "work") {
    RequireOperands(operands, 0, 1);
    builder_.Append(Op::kConsumeFuel, operands);
  } else if (op == "poll") {
    ir::Node* poll = builder_.Append(Op::kPoll, {});
    poll->exit = NewExit(Reason::kPackageInterrupted);
    poll->attributes = ir::PollAttributes{.may_speculate = surroundings_.speculates};
  } else if (op == "block") {
    ReadBlock(node);
  } else if (op == "loop") {
    ReadLoop(node, operands);
  } else if (op == "if") {
    ir::Node* branch = builder_.Append(Op::kIf, {ConditionOf(operands)});
    for (const char* side : {"then", "else"})
      ReadRegion(ListAt(node, side), builder_.graph().NewRegion(branch));
  } else if (op == "fail") {
    builder_.Append(Op::kExit, {})->exit =
        NewExit({Reason::kStoredFailure, TextOf(node.at("reason"))});
  } else {
    Require(op == "break" || op == "continue", "the operation `" + op + "` is unknown");
    const auto label = labels_.find(TextOf(node.at("label")));
    Require(label != labels_.end() && (label->second.node->op == Op::kBlock) == (op == "break"),
            "a jump has no target");
    ir::Node* jump = builder_.Append(op == "break" ? Op::kBreak : Op::kContinue,
                                     Send(*label->second.receives, operands));
    jump->target = label->second.node;
    label->second.jumps.push_back(jump);
  }
  return op == "loop" || op == "if" || op == "fail" || op == "break" || op == "continue";
}

}  // namespace stillframe::serialize
