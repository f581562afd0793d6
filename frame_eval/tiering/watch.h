// Holds what tiering knows of one code object: its sites, its times, and what has been compiled.
//
// The code object owns its watch. So does the acceleration that has covered it, for the sake of the
// report, and a watch therefore holds no Python object.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/tiering/acceleration.h"
#include "frame_eval/tiering/profile_store.h"
#include "frame_eval/tiering/site.h"

namespace stillframe {

class Watch : public std::enable_shared_from_this<Watch> {
 public:
  Watch(PyCodeObject* code, PyObject* globals);
  // `globals` gives the name of the code's module. `Find` makes no watch.
  static Watch& Of(PyCodeObject* code, PyObject* globals);
  static Watch* Find(PyCodeObject* code);

  // Adds the code, and all the code that it defines, to an acceleration.
  static void Join(PyCodeObject* code, PyObject* globals,
                   const std::shared_ptr<Acceleration>& acceleration);
  // The acceleration that applies to the code, or null. It lists the watch from now on.
  const std::shared_ptr<Acceleration>& acceleration() {
    if (generation_ != Acceleration::generation) FindAcceleration();
    return acceleration_;
  }
  bool is_sampled() { return acceleration() != nullptr && !acceleration_->is_eager(); }
  bool has_been_accelerated() const { return has_been_accelerated_; }
  // The watch and its acceleration must then no longer keep each other alive.
  void NoteDeathOfCode() { acceleration_.reset(); }

  // Whether the code unit may be in a loop. It spares decoding code that is not running one.
  bool MayBeInLoop(int unit) const { return unit >= loops_.first && unit <= loops_.second; }

  // On 3.11 a comprehension is a function, and a new one for each run. So its calls cannot be
  // intercepted, and each run of its loop has to wait for a sample.
  bool IsComprehension() const {
    return name.ends_with("<listcomp>") || name.ends_with("<setcomp>") ||
           name.ends_with("<dictcomp>");
  }

  Site& SiteAt(int head, int line, bool is_favoured = false);
  Site* FindSite(int head);
  bool HasWinningLoop() const;
  const std::map<int, Site>& sites() const { return sites_; }

  // Reads what earlier runs have found out about the sites, unless that has been done.
  void Recall(PyCodeObject* code);
  // Stores what has been found out about this one, if that is new.
  void Remember(const Site& site);

  std::string file;
  std::string name;
  std::string module;
  int first_line;
  int last_line = 0;
  int flags;
  Owner owner;

  Stats stats;
  Times times;
  // The part of `times` that has gone to each module which is not accelerated.
  std::map<std::string, Duration> times_of_callees;
  // These tell the report why code that took much time was not chosen.
  bool was_traced = false;          // A debugger, a profiler or a coverage tool was active.
  bool was_left_to_caller = false;  // A loop or a function around it had been chosen.
  // The graph breaks and hand-backs of its compiled code, each with a remedy that may be empty.
  std::vector<std::pair<std::string, std::string>> remarks;
  // The files, functions and lines that have been compiled as a part of it.
  std::set<std::tuple<std::string, std::string, int>> parts;
  // The frame that was last handed back in a loop. Entering it again is not another call.
  std::optional<cpython::Frame> unfinished_frame;

 private:
  // What an earlier run has found. `size_class` is 0 for a loop.
  struct Finding {
    enum Verdict : uint8_t { kHot, kWon, kLost } verdict;
    Obstacle obstacle;  // Why it was lost. There is none if it only gained little.
    int size_class;
    double plain_nanoseconds;
    int speed_up;  // It is rounded up.
  };

  void FindAcceleration();
  void Apply(const Finding& finding, Site& site) const;

  std::pair<int, int> loops_;
  std::vector<std::weak_ptr<Acceleration>> joined_;
  std::shared_ptr<Acceleration> acceleration_;
  int64_t generation_ = -1;
  bool has_been_accelerated_ = false;
  std::map<int, Site> sites_;
  std::optional<StoredProfile> stored_;
  std::map<int, Finding> findings_;
};

}  // namespace stillframe
