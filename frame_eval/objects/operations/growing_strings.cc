#include "frame_eval/objects/operations/growing_strings.h"

#include <bit>

#include "runtime/tuning.h"

namespace stillframe::objects {

void GrowingStrings::Add(PyRef text, KeptObjects& kept) {
  const auto length = [](const PyRef& any) { return PyUnicode_GET_LENGTH(any.get()); };
  if (length(text) < tuning::kShortestGrowingString) return kept.push_back(std::move(text));
  if (strings_.size() < tuning::kMostGrowingStrings) return strings_.push_back(std::move(text));
  PyRef& shortest = *std::ranges::min_element(strings_, {}, length);
  kept.emplace_back();
  kept.back() = std::exchange(shortest, std::move(text));
}

bool GrowingStrings::CanGrow(PyObject* text, PyObject* more) const {
  return Py_REFCNT(text) == 1 && text != more && Contains(text) &&
         PyUnicode_MAX_CHAR_VALUE(more) <= PyUnicode_MAX_CHAR_VALUE(text);
}

// `PyUnicode_Append` would free the string if it failed, and the exit still needs it.
PyObject* GrowingStrings::Grow(PyObject* text, PyObject* more) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  const Py_ssize_t added = PyUnicode_GET_LENGTH(more);
  if (added == 0) return text;
  PyRef& held = *std::ranges::find(strings_, text, &PyRef::get);
  PyObject* grown = held.release();
  const bool has_grown = PyUnicode_Resize(&grown, length + added) == 0;
  held = PyRef::Steal(grown);
  if (!has_grown) return nullptr;
  PyUnicode_CopyCharacters(grown, length, more, 0, added);
  return grown;
}

std::vector<int64_t> GrowingStrings::TakeOutOf(std::span<const int64_t> roots, KeptObjects& dead) {
  std::vector<int64_t> others(roots.begin(), roots.end());
  dead.reserve(dead.size() + strings_.size());
  for (PyRef& text : strings_) {
    if (std::erase(others, std::bit_cast<int64_t>(text.get())) == 0)
      dead.push_back(std::move(text));
  }
  std::erase_if(strings_, std::logical_not());
  return others;
}

}  // namespace stillframe::objects
