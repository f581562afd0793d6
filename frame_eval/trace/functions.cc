#include "frame_eval/trace/functions.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace stillframe::trace {

void Call::BindInto(size_t required, std::span<const char* const> names,
                    std::span<const Term*> bound) const {
  for (size_t i = 0; i < positional.size(); ++i) {
    if (i == names.size() || names[i][0] == '*') {
      Unsupported(absl::StrCat("`", name, "` with ", positional.size(), " arguments"));
    }
    bound[i] = positional[i];
  }
  for (const auto& [keyword, value] : keywords) {
    const auto found = std::ranges::find_if(names, [&](std::string_view candidate) {
      return candidate.substr(candidate.starts_with('*') ? 1 : 0) == keyword;
    });
    if (found == names.end()) Unsupported(absl::StrCat("`", name, "` with `", keyword, "=`"));
    if (std::exchange(bound[found - names.begin()], value) != nullptr)
      Fails("an argument is given twice");
  }
  if (std::ranges::count(bound.first(required), nullptr) != 0) Fails("an argument is missing");
}

void FunctionTable::Add(const char* module, const std::string& name, const Handler& handler) {
  // The reference is kept for good.
  if (PyObject* function = FindInModule(module, name.c_str()).release()) {
    const std::string_view source = module;
    const std::string prefix =
        source == "builtins" ? "" : std::string(source == "numpy" ? "np" : source) + ".";
    functions_.emplace(function, Entry{prefix + name, handler});
  }
}

void FunctionTable::AddMethod(PyTypeObject* type, const char* name, const Handler& handler) {
  if (PyObject* method = FindAttribute(AsObject(type), name).release()) {
    functions_.emplace(method, Entry{absl::StrCat(type->tp_name, ".", name), handler});
  }
}

void FunctionTable::AddArrayMethod(const std::string& name, const Handler& handler) {
  array_methods_.emplace(name, Entry{"ndarray." + name, handler});
}

const FunctionTable::Entry* FunctionTable::Find(PyObject* function) const {
  const auto found = functions_.find(function);
  return found != functions_.end() ? &found->second : nullptr;
}

const FunctionTable::Entry* FunctionTable::FindArrayMethod(const std::string& name) const {
  const auto found = array_methods_.find(name);
  return found != array_methods_.end() ? &found->second : nullptr;
}

}  // namespace stillframe::trace
