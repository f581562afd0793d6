#include "frame_eval/objects/operations/exposed_objects.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::objects {

uint64_t ExposedObjects::FingerprintOfBuffer(PyObject* object) {
  if (!PyArray_CheckExact(object)) return std::bit_cast<uint64_t>(Py_TYPE(object));
  const auto* array = reinterpret_cast<PyArrayObject_fields*>(object);
  return 1 | absl::HashOf(static_cast<void*>(array->data), array->descr, array->flags,
                          array->weakreflist, absl::MakeConstSpan(array->dimensions, array->nd),
                          absl::MakeConstSpan(array->strides, array->nd));
}

bool ExposedObjects::HasChanged() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) {
    return entry.fingerprint != 0 && entry.fingerprint != FingerprintOf(entry.object.get());
  });
}

bool ExposedObjects::Move(const PyObject* object, KeptObjects& kept) {
  const auto found =
      std::ranges::find(entries_, object, [](const Entry& entry) { return entry.object.get(); });
  if (found == entries_.end()) return false;
  kept.push_back(std::move(found->object));
  entries_.erase(found);
  return true;
}

void ExposedObjects::MoveAll(KeptObjects& kept) {
  for (Entry& entry : entries_) kept.push_back(std::move(entry.object));
  Clear();
}

void ExposedObjects::AppendTo(std::vector<PyObject*>& objects) const {
  for (const Entry& entry : entries_) objects.push_back(entry.object.get());
}

void ExposedObjects::Mark(heap::State::Marks& marks) const {
  marks = {};
  for (const Entry& entry : entries_) {
    if (entry.fingerprint == 0) continue;
    for (const PyObject* address : std::array<const PyObject*, 2>{entry.handle, entry.object.get()})
      marks[(std::bit_cast<uintptr_t>(address) >> heap::State::kUnusedBits) % marks.size()] = 1;
  }
}

}  // namespace stillframe::objects
