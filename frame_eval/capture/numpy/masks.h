// Boolean masks. What is computed from `a[mask]` and then stored under the same mask, or reduced,
// is computed at full size instead, so that no index and no copy is made.
#pragma once

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// `np.argwhere`, of booleans with at least one axis.
Nd Coordinates(const Nd& mask);

// These do nothing unless the key is one mask, and the case is one that they are better at.
const AbstractValue* TryToGetMasked(const Nd& array, const AbstractValue* key);
bool TryToSetMasked(const Nd& array, const AbstractValue* key, const Nd& source);

// NumPy reads such a mask while it writes the target, so it is left to NumPy if the two overlap.
void RequireMaskApart(const Nd& mask, const Nd& target);

struct Unmasked {
  Nd mask;
  Nd values;  // Anything at all where the mask is false.
};
// Nothing unless the vector has just been computed, element by element, from what one mask selects.
std::optional<Unmasked> Unmask(const Nd& vector);

}  // namespace stillframe::capture::numpy
