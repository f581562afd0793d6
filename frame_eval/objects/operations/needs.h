// Says what a built-in function needs of its arguments in order to run none of the user's code.
//
// Capture states the needs of each call, and the operation checks them at run time; see plain.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace stillframe::objects {

enum class Need : uint8_t {
  kAnything,    // It is only stored or passed on.
  kKey,         // It is searched for or hashed, together with all that it holds.
  kKeys,        // A built-in container whose items are such keys.
  kComparable,  // It and all that it holds may be compared with any other such object.
  kBuiltIn,     // It and all that it holds have built-in classes, as formatting and indexing need.
  kAtom,        // A Python number, a string or `None`.
  kContainer,   // A built-in container, whose items are only passed on.
  kStorage,     // A dict, or an instance of a subclass, of which only the stored entries are read.
  kEntries,     // A dict, or a built-in container of pairs that start with a key.
  kRows,        // A list or a tuple of lists and tuples.
  kSequence,    // A list or a tuple, whose items are only passed on.
  kSearched,    // A container that is searched for the next argument, perhaps between bounds.
  kCompared,    // A key that is ordered against the next argument, which must be a key too.
  kEquated,     // The same for `==` and `!=`, which can often tell from the lengths.
  kChanged,     // A container that is changed.
  kSorted,      // A container that is changed, and whose items are compared with each other.
  kSearchedAndChanged,
};

constexpr bool Changes(Need need) {
  return need == Need::kChanged || need == Need::kSorted || need == Need::kSearchedAndChanged;
}

// The need of each argument of a call. The last one also applies to any further arguments.
class Needs {
 public:
  constexpr Needs() = default;
  constexpr Needs(Need all) : Needs(all, all) {}
  constexpr Needs(Need first, Need rest) : Needs(first, rest, rest) {}
  constexpr Needs(Need first, Need second, Need rest) : needs_{first, second, rest} {}

  constexpr Need operator[](size_t argument) const {
    return needs_[std::min(argument, needs_.size() - 1)];
  }

 private:
  std::array<Need, 3> needs_ = {Need::kAnything, Need::kAnything, Need::kAnything};
};

}  // namespace stillframe::objects
