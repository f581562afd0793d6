// Checks at import that this CPython lays out its structures as the extension expects.
#pragma once

namespace stillframe::cpython {

// Returns the part that could not be confirmed, or null. If there is one, nothing may be compiled.
const char* CheckLayouts();

}  // namespace stillframe::cpython
