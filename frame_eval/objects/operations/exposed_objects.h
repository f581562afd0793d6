// Holds the objects that were in the frames when unknown code last ran, or that it has returned.
//
// Unknown code may have left the frames with the last reference to such an object, or may have
// given it a finaliser. So compiled code reports when the frames give one up
// (`Operation::Kind::kDrop`). Any other object has come out of a container or a variable, and is
// checked when it is removed.
#pragma once

#include <bit>
#include <vector>

#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::objects {

class ExposedObjects {
 public:
  // `handle` is the address by which compiled code knows the object.
  void Add(PyObject* object, const PyObject* handle) {
    entries_.emplace_back(PyRef::Borrow(object), handle,
                          IsAtom(object) ? 0 : FingerprintOf(object));
  }
  // Whether an object has changed in a way that compiled code relies on: its class, or the memory,
  // shape, flags or weak references of an array.
  bool HasChanged() const;
  // Moves one reference to the object to `kept`, and returns whether there was any.
  bool Move(const PyObject* object, KeptObjects& kept);
  void MoveAll(KeptObjects& kept);
  void Clear() { entries_.clear(); }

  void AppendTo(std::vector<PyObject*>& objects) const;
  void Mark(heap::State::Marks& marks) const;

 private:
  struct Entry {
    PyRef object;
    const PyObject* handle;
    uint64_t fingerprint;  // It is 0 for an object that has no parts and cannot change.
  };

  static uint64_t FingerprintOf(PyObject* object) {
    const PyTypeObject* type = Py_TYPE(object);
    return type->tp_as_buffer != nullptr ? FingerprintOfBuffer(object)
                                         : std::bit_cast<uint64_t>(type);
  }
  static uint64_t FingerprintOfBuffer(PyObject* object);

  std::vector<Entry> entries_;
};

}  // namespace stillframe::objects
