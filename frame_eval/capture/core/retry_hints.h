// What one attempt at a capture has found out for the next.
//
// Some choices turn out wrong only later in a capture, such as reading a list on entry that the
// function then changes. Capture notes a hint here and starts again from the beginning.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "frame_eval/capture/core/bailout.h"
#include "frame_eval/feedback/profile.h"
#include "frame_eval/guards/holder.h"

namespace stillframe::capture::core {

// Thrown after a hint has been added, to start the capture again.
struct Restart {};

// The instructions of a function at which unknown code may read its locals; see frame_readers.h.
struct FrameReaders {
  std::set<int> positions;
  cpython::Liveness liveness;
};

struct RetryHints {
  // It will run often enough to pay for constant lengths of short axes, and unrolled arrays.
  bool is_hot = false;
  std::set<std::tuple<const CodeProfile*, int, int64_t>> changing_in_loops;  // By their heads.

  // Instructions that stop as a whole, since something would stop in the middle of them.
  std::map<std::pair<const CodeProfile*, int>, Bailout> bailouts;
  // Calls for gradients that have none. The function is still captured, for the sake of its guards.
  std::map<std::pair<const CodeProfile*, int>, Bailout> refusals;
  // Places where a loop over a range begins, by number, and those whose short ranges are unrolled.
  std::map<std::pair<const CodeProfile*, int>, int> range_sites;
  std::set<int> unrolled_ranges;
  bool may_unroll = true;
  // Functions that call themselves, and so are not inlined.
  std::set<const CodeProfile*> recursive;
  // Calls of built-ins that meet the user's operators.
  std::set<std::pair<const CodeProfile*, int>> delegated;

  std::map<const CodeProfile*, FrameReaders> frame_readers;
  // Loops, by their heads, in which a variable starts as a whole array and comes to hold a view.
  std::set<std::pair<const CodeProfile*, int>> loops_with_views;
  // Slots whose values on entry have to be released by the interpreter; see guards/lifetimes.h.
  std::set<int> retained_slots;

  // What is read and written where the program says, and not on entry and exit: variables by name,
  // and lists, dicts and cells by address.
  std::set<std::pair<Holder::Kind, const PyObject*>> names_in_place;
  std::set<const PyObject*> class_variables;  // Among those names.
  std::set<const PyObject*> objects_in_place;
  bool keeps_containers_in_place = false;

  // A library call lets signal handlers and other threads run, so no assignment is put off.
  bool calls_library = false;

  // The region calls itself. Each argument that changes is passed as its number, or by address.
  bool recurses = false;
  std::map<int, bool> passed_by_address;
};

}  // namespace stillframe::capture::core
