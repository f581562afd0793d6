#include "codegen/passes/small_arrays/known_elements.h"

#include <algorithm>
#include <ranges>

#include "codegen/ir/arrays.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

bool AreConstant(const Values& values) { return std::ranges::all_of(values, &Value::is_constant); }

}  // namespace

bool KnownElements::Place::IsApartFrom(const Place& other) const {
  if (array != other.array || array != RootOf(array)) return false;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis] != other.indices[axis] && AreConstant({indices[axis], other.indices[axis]}))
      return true;
  }
  return false;
}

// Translates the element's indices through views, as far towards the root as possible.
KnownElements::Place KnownElements::Resolve(Place place) {
  const Values& shape = place.array->type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis]->Is(1)) place.indices[axis] = builder_->Int(0);
  }
  const Node* node = place.array->node;
  if (node == nullptr || !IsView(node->op) || node->op == Op::kRestride) return place;
  Value* source = node->operands[0];
  if (node->op == Op::kView) {
    ViewMap map = ViewMap::Of(*node);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto& [source_axis, step, extent] = map.axes[axis];
      if (source_axis == ViewMap::kNewAxis) continue;
      map.offsets[source_axis] =
          builder_->Add(map.offsets[source_axis], builder_->Multiply(place.indices[axis], step));
    }
    return Resolve({source, map.offsets});
  }
  if (!AreConstant(place.indices) || !AreConstant(shape) || !AreConstant(source->type.shape) ||
      builder_->Product(shape)->Is(0))
    return place;
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    flat = (flat * shape[axis]->bits) + place.indices[axis]->bits;
  Values indices = source->type.shape;
  for (Value*& index : std::views::reverse(indices)) {
    const int64_t extent = index->bits;
    index = builder_->Int(flat % extent);
    flat /= extent;
  }
  return Resolve({source, indices});
}

Value* KnownElements::Find(const Place& place) const {
  const auto known = by_root_.find(RootOf(place.array));
  if (known == by_root_.end()) return nullptr;
  const auto found = std::ranges::find(known->second, place, &std::pair<Place, Value*>::first);
  return found != known->second.end() ? found->second : nullptr;
}

Value* KnownElements::Find(Value* array, const Values& indices) {
  return by_root_.contains(RootOf(array)) ? Find(Resolve({array, indices})) : nullptr;
}

Value* KnownElements::Read(Value* array, const Values& indices) {
  if (!array->is_array()) return array;
  const Place place = Resolve({array, indices});
  if (Value* known = Find(place)) return known;
  Value* element = GetElement(*builder_, place.array, place.indices);
  if (auto& known = by_root_[RootOf(array)]; known.size() < tuning::kMostKnownElements)
    known.emplace_back(place, element);
  return element;
}

void KnownElements::Write(Value* array, const Values& indices, Value* scalar) {
  const Place place = Resolve({array, indices});
  SetElement(*builder_, place.array, place.indices, scalar);
  NoteWrite(place.array, place.indices, scalar);
}

void KnownElements::NoteWrite(Value* array, const Values& indices, Value* scalar) {
  const Value* root = RootOf(array);
  if (!aliases_->IsPrivate(root)) {
    absl::erase_if(by_root_, [&](const auto& entry) {
      return entry.first != root && aliases_->MayShare(root, entry.first);
    });
  }
  if (!IsFresh(root) || !AreConstant(root->type.shape)) {
    by_root_.erase(root);
    return;
  }
  const Place place = Resolve({array, indices});
  auto& known = by_root_[root];
  std::erase_if(known, [&](const auto& entry) { return !entry.first.IsApartFrom(place); });
  if (known.size() < tuning::kMostKnownElements) known.emplace_back(place, scalar);
}

void KnownElements::Pass(const Node& node) {
  const auto forget = [this](const Value* root) {
    absl::erase_if(by_root_,
                   [&](const auto& entry) { return aliases_->MayShare(root, entry.first); });
  };
  ForEachWrite(node, forget);
  // A loop may be waiting for another thread's write, so it counts as a write itself.
  if (node.op == Op::kLoop) forget(nullptr);
}

}  // namespace stillframe::ir
