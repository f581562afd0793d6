// Checks at import that this CPython lays out its structures as the extension expects.
//
// This folder reads private fields, which even a patch release may move. Trying them on sample
// objects lets the package fall back to plain Python, where it might otherwise crash.
#pragma once

namespace stillframe::cpython {

// Returns null on success. Otherwise it names the part that failed, and nothing may be compiled.
const char* CheckLayouts();

}  // namespace stillframe::cpython
