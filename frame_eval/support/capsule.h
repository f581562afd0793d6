// Wraps a `std::shared_ptr` in a Python capsule, so that Python code can keep a C++ object alive
// and pass it back later. The capsule is named after the type, which is checked when it is
// unwrapped.
#pragma once

#include <memory>
#include <typeinfo>

#include "frame_eval/support/python.h"

namespace stillframe {

// Returns the `shared_ptr` inside the capsule, or null with an error set.
template <typename T>
std::shared_ptr<T>* SharedPtrIn(PyObject* capsule) {
  return static_cast<std::shared_ptr<T>*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
}

template <typename T>
PyObject* NewCapsule(std::shared_ptr<T> object) {
  auto* share = new std::shared_ptr<T>(std::move(object));
  PyObject* capsule =
      PyCapsule_New(share, typeid(T).name(), [](PyObject* dying) { delete SharedPtrIn<T>(dying); });
  if (capsule == nullptr) delete share;
  return capsule;
}

// Returns null, with an error set, if the capsule holds another type.
template <typename T>
std::shared_ptr<T> FromCapsule(PyObject* capsule) {
  const std::shared_ptr<T>* share = SharedPtrIn<T>(capsule);
  return share != nullptr ? *share : nullptr;
}

}  // namespace stillframe
