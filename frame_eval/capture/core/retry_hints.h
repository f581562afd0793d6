// Carries what one attempt at a capture has found out to the next attempt.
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

// What inlining a function has taken; see bytecode/function_calls.cc.
struct InliningCost {
  int operations = 0;
  // It has met something that only inlined code does well, such as an array.
  bool needs_inlining = false;
};

// The hints that can also serve a later capture of the region. Their pointers are only compared, so
// one that has outlived its object costs at most some speed.
struct LastingHints {
  // Functions that call themselves, and so are not inlined.
  std::set<const CodeProfile*> recursive;
  // Those that are called because inlining them at each place would take too long to compile.
  std::set<const CodeProfile*> shared;
  std::map<const CodeProfile*, InliningCost> inlining_costs;
  // The parameters, by slot, for which different calls have different objects.
  std::set<std::pair<const CodeProfile*, int>> varying_parameters;
  // The variables that are accessed in place, rather than read on entry and written on exit.
  std::set<std::pair<Holder::Kind, const PyObject*>> names_in_place;
  // The region makes a library call, which lets signal handlers and other threads run, or calls one
  // of its own functions. Neither would see an assignment that is put off until an exit.
  bool makes_calls = false;
  // The instructions that have generic forms, and the inlined calls that lead to those.
  std::set<std::pair<const CodeProfile*, int>> generic_places;
  // Functions that have generic forms, and so need real frames and cannot be called directly.
  std::set<const CodeProfile*> with_real_frames;
  // Generators that have effects or exits between their items, and so run in no transaction.
  std::set<const CodeProfile*> resumable;
  // Functions whose cells unknown code may see, so that those cannot be virtual.
  std::set<const CodeProfile*> with_real_cells;
};

struct RetryHints : LastingHints {
  // A hint has been added that this attempt has not followed throughout. It goes on all the same,
  // since it may find further hints, and is thrown away at its end.
  bool is_outdated = false;

  // The region runs often enough to pay for constant lengths of short axes and unrolled arrays.
  bool is_hot = false;
  // The lengths of short axes that change within a loop, each with the position of the loop's head.
  std::set<std::tuple<const CodeProfile*, int, int64_t>> changing_in_loops;

  // The instructions that are known to run and cannot be compiled; see `CaptureLimits`.
  std::set<std::pair<const CodeProfile*, int>> breaks;
  // Instructions to bail out before, because a bailout in the middle of them has no valid exit.
  std::map<std::pair<const CodeProfile*, int>, Bailout> bailouts;
  // Calls of gradients that have been refused. The function is still captured, for its guards.
  std::map<std::pair<const CodeProfile*, int>, Bailout> refusals;
  // A number for each place where a loop over a range begins, and the numbers of those to unroll.
  std::map<std::pair<const CodeProfile*, int>, int> range_sites;
  std::set<int> unrolled_ranges;
  bool may_unroll = true;  // This is cleared if unrolling has made the region too large.
  // Calls of built-ins that would run the user's operators; see builtins/delegates.cc.
  std::set<std::pair<const CodeProfile*, int>> delegated;

  std::map<const CodeProfile*, FrameReaders> frame_readers;
  // Loops, by their heads, in which a variable starts as a whole array and comes to hold a view.
  std::set<std::pair<const CodeProfile*, int>> loops_with_views;
  // Those in which a variable comes to hold a float with a box; see `AbstractValue::box`.
  std::set<std::pair<const CodeProfile*, int>> loops_with_boxes;
  // Slots whose values on entry have to be released by the interpreter; see guards/lifetimes.h.
  std::set<int> retained_slots;

  // The names among `names_in_place` that are assigned in a class.
  std::set<const PyObject*> class_variables;
  // The lists, dicts and cells that are accessed in place.
  std::set<const PyObject*> objects_in_place;
  // A list that is found at run time may be any of those that resemble its prediction, in their
  // length and the class of their first item. If it is changed, they are all accessed in place.
  using Resemblance = std::pair<size_t, const PyTypeObject*>;
  std::set<Resemblance> lists_in_place;
  bool keeps_containers_in_place = false;  // No list or dict is hoisted at all.
};

}  // namespace stillframe::capture::core
