// Boxes the numbers in unboxed containers when those escape.
//
// In Python, `[x] * n` refers to one object n times, and a sentinel keeps its identity. A tagged
// value has only the bits. So this direct-mapped cache lets equal numbers share a box, and prefers
// the object of an input with that value.
#pragma once

#include <array>
#include <ranges>
#include <span>

#include "frame_eval/objects/heap/unboxed_objects.h"

namespace stillframe::heap {

class Boxes {
 public:
  explicit Boxes(std::span<PyObject* const> originals) {
    // Going backwards lets the first of several equal inputs win.
    for (PyObject* object : std::views::reverse(originals)) {
      const TaggedValue tagged_value =
          object != nullptr ? PlainObject(object) : TaggedValue::Of(nullptr);
      if (tagged_value.tag != Tag::kObject)
        EntryFor(tagged_value) = {tagged_value, PyRef::Borrow(object), true};
    }
  }

  // Null if memory ran out.
  PyRef Get(TaggedValue number) {
    Entry& entry = EntryFor(number);
    if (entry.box && entry.number.tag == number.tag && entry.number.bits == number.bits)
      return entry.box;
    PyRef made = PyRef::Steal(MakeNumber(number));
    if (!entry.is_original) entry = {number, made, false};
    return made;
  }

 private:
  static constexpr int kBitsOfIndex = 8;

  struct Entry {
    TaggedValue number;
    PyRef box;
    bool is_original;  // The box is an input, and is never evicted.
  };

  Entry& EntryFor(TaggedValue number) {
    return entries_[(static_cast<uint64_t>(number.bits) * 0x9e3779b97f4a7c15) >>
                    (64 - kBitsOfIndex)];
  }

  std::array<Entry, 1 << kBitsOfIndex> entries_ = {};
};

}  // namespace stillframe::heap
