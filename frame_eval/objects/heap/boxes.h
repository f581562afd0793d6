// Makes the numbers of native containers that escape.
//
// In Python, `[x] * n` has one object, and a sentinel stays the object that it was. A cell only has
// the bits. So equal numbers share a box, which is an input's own if there is one.
#pragma once

#include <array>
#include <ranges>
#include <span>

#include "frame_eval/objects/heap/unboxed_objects.h"

namespace stillframe::heap {

class Boxes {
 public:
  explicit Boxes(std::span<PyObject* const> originals) {
    for (PyObject* object : std::views::reverse(originals)) {  // The first of equal ones counts.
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
    bool is_original;
  };

  Entry& EntryFor(TaggedValue number) {
    return entries_[(static_cast<uint64_t>(number.bits) * 0x9e3779b97f4a7c15) >>
                    (64 - kBitsOfIndex)];
  }

  std::array<Entry, 1 << kBitsOfIndex> entries_ = {};
};

}  // namespace stillframe::heap
