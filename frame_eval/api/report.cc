#include "frame_eval/api/report.h"

#include <algorithm>
#include <cmath>

#include "frame_eval/dispatch/run_frame.h"

namespace stillframe {
namespace {

double SecondsOf(Duration time) { return std::chrono::duration<double>(time).count(); }

PyObject* DescribeTimes(const Times& times) {
  return Py_BuildValue("ddd", SecondsOf(times.compiled), SecondsOf(times.in_libraries),
                       SecondsOf(times.in_interpreter));
}

// `describe` returns a new reference, or null with an error set.
template <typename Items>
PyObject* DescribeEach(const Items& items, auto describe) {
  std::vector<PyRef> described;
  for (const auto& item : items) {
    if (!described.emplace_back(PyRef::Steal(describe(item)))) return nullptr;
  }
  return NewList(Borrowed(described)).release();
}

PyObject* DescribeSite(const std::pair<const int, Site>& entry) {
  const Site& site = entry.second;
  const Comparison& best = site.best();
  // A speed-up that is too small to count is reported as none.
  const double most = site.has_won() ? HUGE_VAL : 1;
  const double speed_up = best.winner().has_value() ? std::min(best.speed_up(), most) : 0;
  return Py_BuildValue(
      "NiNiNNd", PyBool_FromLong(site.is_loop() ? 1 : 0), site.line,
      PyBool_FromLong(site.is_chosen ? 1 : 0), static_cast<int>(site.obstacle),
      PyBool_FromLong(site.job != nullptr && !site.job->is_done() ? 1 : 0),
      PyBool_FromLong(site.job != nullptr && IsWaitingForProcessor(*site.job) ? 1 : 0), speed_up);
}

PyObject* DescribeWatch(const std::shared_ptr<Watch>& watch) {
  const auto callee = [](const auto& entry) {
    return Py_BuildValue("Nd", ToPython(entry.first).release(), SecondsOf(entry.second));
  };
  const auto remark = [](const auto& entry) {
    return Py_BuildValue("NN", ToPython(entry.first).release(), ToPython(entry.second).release());
  };
  const auto part = [](const auto& entry) {
    const auto& [file, function, line] = entry;
    return Py_BuildValue("NNi", ToPython(file).release(), ToPython(function).release(), line);
  };
  return Py_BuildValue(
      "{sNsNsisisisisisNsNsNsNsNsN}", "file", ToPython(watch->file).release(), "name",
      ToPython(watch->name).release(), "line", watch->first_line, "last_line", watch->last_line,
      "flags", watch->flags, "was_traced", watch->was_traced ? 1 : 0, "was_left_to_caller",
      watch->was_left_to_caller ? 1 : 0, "times", DescribeTimes(watch->times), "counts",
      AsDict(watch->stats).release(), "sites", DescribeEach(watch->sites(), DescribeSite),
      "callees", DescribeEach(watch->times_of_callees, callee), "remarks",
      DescribeEach(watch->remarks, remark), "parts", DescribeEach(watch->parts, part));
}

}  // namespace

PyObject* DescribeAcceleration(const Acceleration& acceleration) {
  // This is a copy, since a finaliser or the sampler may add to the list meanwhile.
  const std::vector<std::shared_ptr<Watch>> watches = acceleration.watches;
  return Py_BuildValue("dNNN", SecondsOf(time_in_compiler), DescribeTimes(times_of_decorated_code),
                       DescribeTimes(acceleration.other_times),
                       DescribeEach(watches, DescribeWatch));
}

}  // namespace stillframe
