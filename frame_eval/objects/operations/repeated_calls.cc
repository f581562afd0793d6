#include "frame_eval/objects/operations/repeated_calls.h"

#include <algorithm>

#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tally.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

class CallFinder {
 public:
  explicit CallFinder(std::vector<Operation>& operations) : operations_(operations) {}

  void Visit(const ir::Node& node) {
    if (node.op != ir::Op::kHost || !OperationOf(node).is_expensive) return;
    const ir::Node* loop = &node;
    while (loop != nullptr && loop->op != ir::Op::kLoop) loop = loop->parent->parent;
    invariant_.clear();
    OperationOf(node).may_recur = loop != nullptr && IsLoopInvariant(node, *loop);
    for (const ir::Node* earlier : calls_) {
      budget_ = tuning::kDeepestRepeatedArgument * tuning::kDeepestRepeatedArgument;
      if (AreAlike(*earlier, node))
        OperationOf(*earlier).may_recur = OperationOf(node).may_recur = true;
    }
    calls_.push_back(&node);
  }

 private:
  Operation& OperationOf(const ir::Node& node) {
    return operations_[node.Get<ir::HostAttributes>().operation];
  }

  bool FollowsFromOperands(const ir::Node& node) {
    if (node.op != ir::Op::kHost) return !HasEffect(node.op);
    const Operation& operation = OperationOf(node);
    return operation.is_expensive || operation.kind == Operation::Kind::kGetVariable ||
           operation.kind == Operation::Kind::kGetElement ||
           operation.kind == Operation::Kind::kTake;
  }

  // Whether the node is likely to give the same value on each iteration of the loop.
  bool IsLoopInvariant(const ir::Node& node, const ir::Node& loop) {
    if (const auto known = invariant_.find(&node); known != invariant_.end()) return known->second;
    const bool is_invariant =
        FollowsFromOperands(node) &&
        std::ranges::all_of(node.operands, [&](const ir::Value* value) {
          const ir::Region* home = value->node != nullptr ? value->node->parent : value->region;
          return home == nullptr || !Encloses(loop.regions[0], home) ||
                 (value->node != nullptr && IsLoopInvariant(*value->node, loop));
        });
    return invariant_[&node] = is_invariant;
  }

  bool AreAlike(const ir::Node& first, const ir::Node& second) {
    if (first.op != second.op || !FollowsFromOperands(first) || --budget_ < 0) return false;
    if (first.op == ir::Op::kHost) {
      const Operation& left = OperationOf(first);
      const Operation& right = OperationOf(second);
      const auto are_alike = [](const DeoptValue& a, const DeoptValue& b) {
        return a.form == b.form && a.index == b.index && a.object.get() == b.object.get();
      };
      if (left.kind != right.kind || left.object.get() != right.object.get() ||
          !std::ranges::equal(left.operands.deopt_values, right.operands.deopt_values, are_alike))
        return false;
    } else if (first.attributes != second.attributes) {
      return false;
    }
    return std::ranges::equal(
        first.operands, second.operands, [this](const ir::Value* a, const ir::Value* b) {
          return a == b ||
                 (a->node != nullptr && b->node != nullptr && AreAlike(*a->node, *b->node));
        });
  }

  std::vector<Operation>& operations_;
  std::vector<const ir::Node*> calls_;
  absl::flat_hash_map<const ir::Node*, bool> invariant_;
  int budget_ = 0;
};

template <typename Number>
void AppendBytes(std::string& text, const Number* numbers, size_t count = 1) {
  text.append(reinterpret_cast<const char*>(numbers), count * sizeof(Number));
}

// Appends everything about the object that could affect a call. Returns false if it cannot.
bool Describe(PyObject* object, std::string& text) {
  const auto type = std::bit_cast<intptr_t>(Py_TYPE(object));
  AppendBytes(text, &type);
  if (PyArray_CheckExact(object)) {
    PyArrayObject* array = AsArray(object);
    const std::optional<DType> dtype = DTypeOf(PyArray_DESCR(array));
    if (!dtype.has_value() ||
        text.size() + PyArray_NBYTES(array) > tuning::kMostRememberedBytes / 2)
      return false;
    const std::array header = {static_cast<int>(*dtype), PyArray_NDIM(array), PyArray_FLAGS(array)};
    AppendBytes(text, header.data(), header.size());
    AppendBytes(text, PyArray_DIMS(array), PyArray_NDIM(array));
    AppendBytes(text, PyArray_STRIDES(array), PyArray_NDIM(array));
    const PyRef packed = PyArray_ISONESEGMENT(array)
                             ? PyRef::Borrow(object)
                             : PyRef::Steal(PyArray_NewCopy(array, NPY_CORDER));
    if (packed) AppendBytes(text, PyArray_BYTES(AsArray(packed.get())), PyArray_NBYTES(array));
    return static_cast<bool>(packed);
  }
  if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
    const Py_ssize_t size = Py_SIZE(object);
    AppendBytes(text, &size);
    return size <= tuning::kMostUnrolledItems &&
           std::ranges::all_of(ItemsOfSequence(object),
                               [&](PyObject* item) { return Describe(item, text); });
  }
  if (PyUnicode_CheckExact(object)) {
    const std::string content = ToString(object);
    text += std::to_string(content.size()) + ":" + content;
    return true;
  }
  const Guard guard = Guard::Of(object);
  std::array<int64_t, 2> slots = {};
  if (guard.is_scalar()) {
    guard.Unbox(object, {}, slots.data());
  } else if (object == Py_None || (PyType_Check(object) && IsData(object))) {
    slots[0] = std::bit_cast<int64_t>(object);
  } else {
    return false;
  }
  AppendBytes(text, slots.data(), slots.size());
  return true;
}

// Returns null unless the result is a number, a new contiguous array, or a tuple of those.
PyRef CopyOfResult(PyObject* result, size_t& bytes) {
  if (PyArray_CheckExact(result)) {
    PyArrayObject* array = AsArray(result);
    PyObject* base = PyArray_BASE(array);
    const bool is_new = Py_REFCNT(result) == 1 &&
                        (base == nullptr || (Py_REFCNT(base) == 1 && PyArray_CheckExact(base)));
    bytes += PyArray_NBYTES(array);
    if (!is_new || !PyArray_ISONESEGMENT(array) || !PyArray_ISWRITEABLE(array) ||
        !DTypeOf(PyArray_DESCR(array)).has_value() || bytes > tuning::kMostRememberedBytes / 2)
      return {};
    return PyRef::Steal(PyArray_NewCopy(array, NPY_KEEPORDER));
  }
  if (!PyTuple_Check(result)) {
    const Guard guard = Guard::Of(result);
    return PyRef::Borrow(guard.is_scalar() && guard.kind != Guard::Kind::kBool ? result : nullptr);
  }
  std::vector<PyRef> items;
  for (PyObject* item : ItemsOfSequence(result)) {
    if (!items.emplace_back(CopyOfResult(item, bytes))) return {};
  }
  PyRef tuple = NewTuple(Borrowed(items));
  if (!tuple || PyTuple_CheckExact(result)) return tuple;
  const PyRef arguments =
      Py_TYPE(result)->tp_dictoffset == 0 ? NewTuple(std::array{tuple.get()}) : PyRef();
  return PyRef::Steal(arguments ? PyTuple_Type.tp_new(Py_TYPE(result), arguments.get(), nullptr)
                                : nullptr);
}

}  // namespace

void FindRepeatedCalls(const ir::Graph& graph, std::vector<Operation>& operations) {
  CallFinder finder(operations);
  Walk(*graph.body(), [&](const ir::Node* node) { finder.Visit(*node); });
}

PyRef RepeatedCalls::Call(const Operation& operation, std::span<PyObject* const> arguments,
                          absl::FunctionRef<PyRef()> call) {
  Backoff& backoff = backoffs_[&operation];
  if (std::exchange(backoff.calls_to_skip, std::max<int64_t>(backoff.calls_to_skip - 1, 0)) > 0)
    return call();
  std::string text;
  const auto function = std::bit_cast<intptr_t>(operation.object.get());
  AppendBytes(text, &function);
  const auto describe = [&text](PyObject* object) { return Describe(object, text); };
  const bool is_plain = describe(operation.keywords ? operation.keywords.get() : Py_None) &&
                        std::ranges::all_of(arguments, describe);
  size_t bytes = 0;
  if (const auto found = std::ranges::find(known_, text, &Known::call);
      is_plain && found != known_.end()) {
    backoff.misses = 0;
    std::rotate(found, found + 1, known_.end());
    ++runtime::tally.shared_calls;
    return CopyOfResult(known_.back().result.get(), bytes);
  }
  DropError();
  // Back off only after every second miss, since a hit takes two consecutive tries.
  if (++backoff.misses % 2 == 0) backoff.calls_to_skip = int64_t{1} << std::min(backoff.misses, 20);
  PyRef result = call();
  if (!result || !is_plain) return result;
  if (PyRef copy = CopyOfResult(result.get(), bytes)) {
    known_.push_back({std::move(text), std::move(copy), bytes});
    size_t total = 0;
    for (const Known& known : known_) total += known.call.size() + known.bytes;
    for (; total > tuning::kMostRememberedBytes || known_.size() > tuning::kMostRememberedCalls;
         known_.erase(known_.begin()))
      total -= known_.front().call.size() + known_.front().bytes;
  }
  DropError();
  return result;
}

}  // namespace stillframe::objects
