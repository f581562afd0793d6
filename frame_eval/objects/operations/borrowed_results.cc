#include "frame_eval/objects/operations/borrowed_results.h"

#include "absl/container/flat_hash_map.h"
#include "frame_eval/objects/operations/definition.h"

namespace stillframe::objects {
namespace {

using ir::Op;

bool IsLoadOfObject(const Operation& operation) {
  const Guard::Kind kind = operation.expected.kind;
  return EffectsOf(operation).looks_up && LeavesObjectsAlive(operation) &&
         (kind == Guard::Kind::kOther || kind == Guard::Kind::kHandle);
}

// Whether the result is an object that an overwriting store would keep; see `IsAtom`.
bool SurvivesStores(const Operation& load) {
  return load.instance_of >= 0 || (load.expected.kind == Guard::Kind::kOther &&
                                   PyType_HasFeature(load.expected.type, Py_TPFLAGS_HAVE_GC) != 0);
}

// The nodes are visited in program order, in which all that can run between a load and a use of its
// result lies between the two, unless a loop begins there.
class Borrowing {
 public:
  explicit Borrowing(std::vector<Operation>& operations) : operations_(operations) {}

  void Visit(const ir::Node& node) {
    Operation* operation =
        node.op == Op::kHost ? &operations_[node.Get<ir::HostAttributes>().operation] : nullptr;
    if (operation != nullptr ? !LeavesObjectsAlive(*operation) : MayLetOthersRun(node)) ++frees_;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      // The subject is only looked at, but any other operand may be stored.
      const bool only_looks = operation != nullptr
                                  ? i == 0 && operation->places[0].form == Form::kObject
                                  : node.op == Op::kEqual || node.op == Op::kNotEqual;
      Use(node.operands[i], only_looks);
    }
    if (node.exit != nullptr) {
      for (const ir::Value* value : node.exit->snapshot->values)
        Use(value, /*only_looks=*/node.exit->kind != ir::ExitKind::kReturn);
    }
    if (operation == nullptr) return;
    stores_ += EffectsOf(*operation).overwrites ? 1 : 0;
    if (node.results.empty() || operation->expected.is_numeric()) return;
    if (IsLoadOfObject(*operation)) {
      operation->borrows_result = true;
      loads_[node.result()] = {operation, frees_, stores_, SurvivesStores(*operation)};
    } else if (operation->kind == Operation::Kind::kTake &&
               operation->places[0].form == Form::kObject) {
      // The result is the operand again, now of a known class.
      if (const auto found = loads_.find(node.operands[0]); found != loads_.end()) {
        Load load = found->second;
        load.survives_stores |= SurvivesStores(*operation);
        loads_[node.result()] = load;
      }
    }
  }

 private:
  struct Load {
    Operation* operation;
    int frees_before;
    int stores_before;
    bool survives_stores;
  };

  static bool MayLetOthersRun(const ir::Node& node) {
    const bool only_branches = node.op == Op::kCheck || node.op == Op::kBlock ||
                               Info(node.op).op_class == ir::OpClass::kTerminator;
    return node.op == Op::kLoop ||
           (!IsPure(node.op) && !only_branches && node.op != Op::kLoad && node.op != Op::kStore);
  }

  void Use(const ir::Value* value, bool only_looks) {
    const auto found = loads_.find(value);
    if (found == loads_.end()) return;
    const Load& load = found->second;
    if (!only_looks || load.frees_before != frees_ ||
        (!load.survives_stores && load.stores_before != stores_))
      load.operation->borrows_result = false;
  }

  std::vector<Operation>& operations_;
  absl::flat_hash_map<const ir::Value*, Load> loads_;
  // How many nodes so far may have freed any object, and how many may have freed an atom.
  int frees_ = 0;
  int stores_ = 0;
};

}  // namespace

bool MarkBorrowedResults(const ir::Region& body, std::vector<Operation>& operations) {
  Borrowing borrowing(operations);
  Walk(body, [&](const ir::Node* node) { borrowing.Visit(*node); });
  return std::ranges::any_of(operations, &Operation::borrows_result);
}

}  // namespace stillframe::objects
