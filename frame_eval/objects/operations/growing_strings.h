// Lets `text = text + more` grow a string in place, as CPython does, so that a loop of such
// statements takes linear time.
//
// Compiled code counts no references, so a count of 1 does not show that a string has no other
// user. It does for the strings that are held here: they are the results of earlier appends, the
// operation is given every other address that compiled code still has, and whatever stores one in
// the unboxed heap must take a reference to it.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "frame_eval/support/references.h"

namespace stillframe::objects {

class GrowingStrings {
 public:
  bool Contains(const PyObject* object) const {
    return std::ranges::count(strings_, object, &PyRef::get) != 0;
  }

  // Takes over a new string. If it is too short to be worth holding, or displaces another, the one
  // that is not held goes to `kept`.
  void Add(PyRef text, KeptObjects& kept);

  // Whether `more` can be appended to `text` without a copy, given that no variable holds `text`.
  bool CanGrow(PyObject* text, PyObject* more) const;
  // Returns the string's new address. If memory runs out, it returns null with an error set, and
  // the string is as it was.
  PyObject* Grow(PyObject* text, PyObject* more);

  // Serves a collection. Returns the roots that are not held here, and moves to `dead` the strings
  // that are not among the roots.
  std::vector<int64_t> TakeOutOf(std::span<const int64_t> roots, KeptObjects& dead);

 private:
  std::vector<PyRef> strings_;
};

}  // namespace stillframe::objects
