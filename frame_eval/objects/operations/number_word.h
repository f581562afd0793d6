// Encodes a Python number that may be an int or a float in one word.
//
// Programs often mix the two in one attribute, as in `Point(0, 1.5)`. A load that gives such a word
// needs no box and no branch. A float is its own bits. An int of up to 51 bits is the payload of a
// NaN, which is free for that because a real NaN has to stay an object.
#pragma once

#include <cstdint>

namespace stillframe::objects::number_word {

// The ints from the negative of this to just below it have a word,
inline constexpr int64_t kIntLimit = int64_t{1} << 50;
// which is their sum with this.
inline constexpr int64_t kZero = int64_t{0x7FFC} << 48;
// Any lower word is a float.
inline constexpr int64_t kLeastInt = kZero - kIntLimit;

constexpr bool HasWord(int64_t integer) { return integer >= -kIntLimit && integer < kIntLimit; }

}  // namespace stillframe::objects::number_word
