// Lets Python code hold a share of a C++ object.
#pragma once

#include <memory>
#include <typeinfo>

#include "frame_eval/support/python.h"

namespace stillframe {

template <typename T>
std::shared_ptr<T>* ShareIn(PyObject* capsule) {
  return static_cast<std::shared_ptr<T>*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
}

template <typename T>
PyObject* NewCapsule(std::shared_ptr<T> object) {
  auto* share = new std::shared_ptr<T>(std::move(object));
  PyObject* capsule =
      PyCapsule_New(share, typeid(T).name(), [](PyObject* dying) { delete ShareIn<T>(dying); });
  if (capsule == nullptr) delete share;
  return capsule;
}

// Null, with an error set, if it holds something else.
template <typename T>
std::shared_ptr<T> FromCapsule(PyObject* capsule) {
  const std::shared_ptr<T>* share = ShareIn<T>(capsule);
  return share != nullptr ? *share : nullptr;
}

}  // namespace stillframe
