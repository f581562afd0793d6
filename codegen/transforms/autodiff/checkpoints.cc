#include "codegen/transforms/autodiff/checkpoints.h"

#include <algorithm>

#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/editing.h"
#include "codegen/ir/element_loops.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

using runtime::TapeAction;

// Marks a checkpoint on the tape, in the place of a jump's number.
constexpr int64_t kCheckpoint = -2;

class Checkpointer {
 public:
  Checkpointer(Sweep& sweep, Node& loop)
      : activity_(sweep.activity),
        writer_(sweep.writer),
        builder_(writer_.builder),
        loop_(loop),
        body_(*loop.regions[0]) {
    for (Value* parameter : body_.parameters) Keep(parameter);
    Walk(body_, [this](const Node* node) {
      ForEachUse(*node, [this](Value* value) {
        if (!value->is_constant() && !Encloses(&body_, DefiningRegion(value))) Keep(value);
      });
    });
  }

  Value* Run(Value* popped) {
    Value* jump = Branch(
        builder_, builder_.Equal(popped, builder_.Int(kCheckpoint)),
        [&] {
          const Record later = PopRecord();
          When(builder_, builder_.Less(builder_.Int(0), later.iterations),
               [&] { RunAgain(later); });
          return Values{PopNumber()};
        },
        [&] { return Values{popped}; })[0];
    InsertCheckpointSaves();
    return jump;
  }

 private:
  struct Record {
    Values state;
    Values contents;
    // The iterations since the previous checkpoint, or 0 if their records are still on the tape.
    Value* iterations;
  };

  void Keep(Value* value) {
    if (!seen_.insert(value).second) return;
    for (Value* extent : value->type.shape) Keep(extent);
    if (!IsInScopeOfBackwardSweep(value, writer_.request.span)) state_.push_back(value);
    if (!value->is_array() || !activity_.MayChangeAfter(value, loop_)) return;
    Value* root = activity_.RootOf(value);
    root == value ? changing_.push_back(root) : Keep(root);
  }

  Value* PopNumber() {
    return builder_.graph().AddResult(writer_.Pop(), Type::Scalar(DType::kInt64));
  }

  void PushRecord(const Record& record) {
    Values all = record.state;
    all.insert(all.end(), record.contents.begin(), record.contents.end());
    all.push_back(record.iterations);
    writer_.Push(all);
    writer_.Push({builder_.Int(kCheckpoint)});
  }

  Record PopRecord() {
    Cloner twin(builder_, [](const Node&) { return false; });
    Node* pop = writer_.Pop();
    Record record;
    for (const Value* value : state_) record.state.push_back(twin.AddResult(pop, value));
    for (const Value* array : changing_)
      record.contents.push_back(builder_.graph().AddResult(
          pop, Type::Array(array->dtype(), twin(array->type.shape), {OrderLike(array->type)})));
    record.iterations = builder_.graph().AddResult(pop, Type::Scalar(DType::kInt64));
    return record;
  }

  void RunAgain(const Record& later) {
    PopNumber();
    const Record earlier = PopRecord();
    PushRecord(earlier);
    Graph& graph = builder_.graph();
    Node* again = nullptr;
    Value* left = nullptr;
    Exit* never = writer_.request.new_exit(Reason::kReplayDiverges);
    Cloner* cloner = nullptr;
    const auto redirect = [&](const Node& node) {
      if (node.target == &loop_) {
        Values operands = (*cloner)(node.operands);
        operands.push_back(builder_.Subtract(left, builder_.Int(1)));
        builder_.Append(Op::kContinue, operands)->target = again;
        return true;
      }
      const bool leaves = node.target != nullptr && !Encloses(&body_, node.target->parent);
      if (leaves) builder_.Append(Op::kExit, {})->exit = never;
      return leaves || (node.op == Op::kPoll && node.parent == &body_);
    };
    Cloner twin(builder_, redirect);
    cloner = &twin;
    for (size_t i = 0; i < state_.size(); ++i) twin.Map(state_[i], earlier.state[i]);
    writer_.Fence();
    for (size_t i = 0; i < changing_.size(); ++i)
      writer_.Assign(twin(changing_[i]), earlier.contents[i]);

    Node* block = builder_.Append(Op::kBlock, {});
    builder_.SetRegion(graph.NewRegion(block));
    again = builder_.Append(Op::kLoop, twin(body_.parameters));
    again->operands.push_back(later.iterations);
    builder_.SetRegion(graph.NewRegion(again));
    for (const Value* parameter : body_.parameters) twin.AddParameter(builder_.region(), parameter);
    left = graph.AddParameter(builder_.region(), later.iterations->type);
    if (body_.nodes[0]->op == Op::kPoll)
      builder_.Append(Op::kPoll, {})->exit = body_.nodes[0]->exit;
    Node* test = builder_.Append(Op::kIf, {builder_.Equal(left, builder_.Int(0))});
    builder_.SetRegion(graph.NewRegion(test));
    builder_.Append(Op::kBreak, twin(body_.parameters))->target = block;
    builder_.SetRegion(graph.NewRegion(test));
    twin.CloneNodes(body_);
    builder_.SetRegion(block->parent);
    for (const Value* parameter : body_.parameters) twin.AddResult(block, parameter);
    for (Value* parameter : body_.parameters) {
      if (!parameter->is_array() || !activity_.IsActive(parameter)) continue;
      MoveDerivatives(later.state[std::ranges::find(state_, parameter) - state_.begin()],
                      twin(parameter));
    }
  }

  // The replay allocates new arrays, but the later iterations have left their adjoints in the
  // shadows of the original ones.
  void MoveDerivatives(Value* from, Value* to) {
    writer_.Fence();
    Value* source = WithoutBroadcast(writer_, ShadowOf(writer_, from));
    Value* moved = writer_.Copy(source, source->type);
    writer_.Fence();
    writer_.Assign(source, builder_.Float(source->dtype(), 0));
    writer_.Fence();
    Value* target = WithoutBroadcast(writer_, ShadowOf(writer_, to));
    writer_.Assign(target, writer_.Add(target, moved));
    writer_.Fence();
  }

  void InsertCheckpointSaves() {
    enum Note : uint8_t { kMark, kIterations, kBytesBefore, kBytesAtFirst, kNoteCount };
    Value* notes = nullptr;
    const auto get = [&](Note note) { return GetElement(builder_, notes, {builder_.Int(note)}); };
    const auto set = [&](Note note, Value* number) {
      SetElement(builder_, notes, {builder_.Int(note)}, number);
    };
    const auto bytes = [&] { return writer_.OnTape(TapeAction::kBytes); };
    writer_.Fence();
    InsertBefore(builder_, loop_, [&] {
      notes = NewArray(builder_, DType::kInt64, {builder_.Int(kNoteCount)}, {0}, /*zeroed=*/true,
                       writer_.exit());
      set(kBytesBefore, bytes());
      set(kBytesAtFirst, bytes());
    });
    InsertBefore(builder_, *body_.nodes[body_.nodes[0]->op == Op::kPoll ? 1 : 0], [&] {
      // Once the checkpoints themselves outgrow their part of the budget, the stretches grow too.
      Value* share = builder_.Apply(
          Op::kFloorDivide, {writer_.request.budget, builder_.Int(tuning::kPartsOfTapeBudget)});
      Value* most =
          builder_.Maximum(share, builder_.Subtract(get(kBytesBefore), get(kBytesAtFirst)));
      When(builder_, builder_.Less(most, builder_.Subtract(bytes(), get(kBytesBefore))), [&] {
        Value* is_first = builder_.Equal(get(kMark), builder_.Int(0));
        When(builder_, is_first, [&] { set(kBytesAtFirst, bytes()); });
        When(builder_, builder_.Not(is_first),
             [&] { writer_.OnTape(TapeAction::kRewind, get(kMark)); });
        Record record = {state_, {}, builder_.Select(is_first, builder_.Int(0), get(kIterations))};
        for (Value* array : changing_) record.contents.push_back(writer_.Copy(array, array->type));
        PushRecord(record);
        set(kMark, writer_.OnTape(TapeAction::kMark));
        set(kIterations, builder_.Int(0));
        set(kBytesBefore, bytes());
      });
      set(kIterations, builder_.Add(get(kIterations), builder_.Int(1)));
    });
    writer_.Fence();
  }

  const Activity& activity_;
  Writer& writer_;
  Builder& builder_;
  Node& loop_;
  const Region& body_;
  absl::flat_hash_set<const Value*> seen_;
  Values state_;  // The values that an iteration uses and the backward sweep cannot see.
  Values
      changing_;  // The arrays that it uses and that may be written, so their contents are saved.
};

}  // namespace

bool SuitsCheckpoints(const Sweep& sweep, const Node& loop, int depth) {
  bool may_be_long = depth == 1 || (depth <= tuning::kDeepestCheckpoints &&
                                    loop.regions[0]->nodes[0]->op == Op::kPoll);
  Walk(*loop.regions[0], [&](const Node* node) {
    // Any other host operation may change an object, which must not happen twice.
    may_be_long &= node->op != Op::kHost || node->IsHost(HostRole::kLibraryCall) ||
                   node->IsHost(HostRole::kLookup);
  });
  return may_be_long && std::ranges::none_of(loop.regions[0]->parameters, [&](Value* parameter) {
           return parameter->is_array() && sweep.activity.MayOverlapItself(parameter);
         });
}

Value* AddCheckpoints(Sweep& sweep, Node& loop, Value* popped) {
  return Checkpointer(sweep, loop).Run(popped);
}

}  // namespace stillframe::ir
