// Captures indexing by a boolean mask.
//
// `a[mask]` copies the selected elements into a vector, which prevents fusion. If what is computed
// from that vector is stored under the same mask, or is reduced, it is computed again at the full
// size of `a`. The compressed version is then dead code, so no indices and no copy are made.
#pragma once

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// Does what `np.argwhere` does. The mask must be boolean and have at least one axis.
Nd Coordinates(const Nd& mask);

// These capture `array[key]` and `array[key] = source` where the key is a single mask. They return
// null or false for a case that needs general advanced indexing.
const AbstractValue* TryToGetMasked(const Nd& array, const AbstractValue* key);
bool TryToSetMasked(const Nd& array, const AbstractValue* key, const Nd& source);

// Leaves the call to NumPy if the mask overlaps the target. NumPy reads the mask while it writes,
// so its own writes would change the mask.
void RequireMaskApart(const Nd& mask, const Nd& target);

struct Unmasked {
  Nd mask;
  Nd values;  // It has the mask's shape, and is arbitrary where the mask is false.
};
// Recomputes a vector at the full size of its mask. Returns nothing unless the vector has just been
// computed, elementwise, from elements that one mask selects.
std::optional<Unmasked> Unmask(const Nd& vector);

}  // namespace stillframe::capture::numpy
