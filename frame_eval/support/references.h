// Defines short lists of owned references, for the paths that every compiled call takes.
//
// `References` is cheaper than a vector of `PyRef`: constructing it leaves its storage untouched,
// and room is reserved once, so that a push checks nothing.
#pragma once

#include <array>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// The objects that a run of a region keeps alive, so that its code need not count references.
using KeptObjects = absl::InlinedVector<PyRef, 4>;

template <size_t kInline>
class References {
 public:
  References() = default;  // NOLINT(*-member-init): what is beyond `size_` is never read.
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References() { Clear(); }

  size_t size() const { return size_; }
  // Returns a borrowed reference, which may be null.
  PyObject* operator[](size_t index) const { return data_[index]; }

  std::span<PyObject* const> all() const { return {data_, size_}; }
  int64_t Count(const PyObject* object) const { return std::count(data_, data_ + size_, object); }

  void Reserve(size_t count) {
    if (count <= capacity_) return;
    capacity_ = 2 * count;
    auto larger = std::make_unique<PyObject*[]>(capacity_);  // NOLINT(*-c-arrays)
    std::copy_n(data_, size_, larger.get());
    heap_ = std::move(larger);
    data_ = heap_.get();
  }

  // Takes over a reference. `Reserve` must have made room for it.
  void Push(PyObject* stolen) { data_[size_++] = stolen; }

  // Takes over one reference, and gives up another. Either may be null.
  PyObject* Exchange(size_t index, PyObject* stolen) { return std::exchange(data_[index], stolen); }

  void Clear() {
    while (size_ > 0) Py_XDECREF(data_[--size_]);
  }

 private:
  std::array<PyObject*, kInline> inline_;
  std::unique_ptr<PyObject*[]> heap_;  // NOLINT(*-c-arrays)
  PyObject** data_ = inline_.data();
  size_t size_ = 0;
  size_t capacity_ = kInline;
};

}  // namespace stillframe
