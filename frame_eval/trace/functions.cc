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

void FunctionTable::WhenImported(const std::string& module, std::function<void()> add) {
  if (!imported_.contains(module) && !waiting_.contains(module) && IsImported(module.c_str()))
    imported_.insert(module);
  if (imported_.contains(module)) return add();
  waiting_[module].push_back(std::move(add));
}

void FunctionTable::CatchUp() {
  for (auto& [module, additions] : waiting_) {
    if (additions.empty() || !IsImported(module.c_str())) continue;
    // They can release the GIL. Another thread then makes them too, which does no harm, instead of
    // going on with half of them.
    for (const auto& add : std::vector(additions)) add();
    additions.clear();
  }
}

void FunctionTable::Add(const char* module, const std::string& name, const Handler& handler,
                        Effect effect) {
  WhenImported(module, [=, this, owner = std::string(module)] {
    // The reference is kept for good.
    if (PyObject* function = FindInModule(owner.c_str(), name.c_str()).release()) {
      std::string path = owner == "builtins" ? name : absl::StrCat(owner, ".", name);
      if (path.starts_with("numpy.")) path.replace(0, path.find('.'), "np");
      functions_.emplace(function, Entry{std::move(path), handler, effect});
    }
  });
}

void FunctionTable::AddNumpy(const std::string& path, const Handler& handler, Effect effect) {
  const std::string whole = "numpy." + path;
  const size_t dot = whole.rfind('.');
  Add(whole.substr(0, dot).c_str(), whole.substr(dot + 1), handler, effect);
}

void FunctionTable::AddIndexed(const std::string& name, const Handler& handler) {
  functions_.emplace(FindInModule("numpy", name.c_str()).release(),
                     Entry{"np." + name, handler, Effect::kReads, true});
}

void FunctionTable::AddMethod(PyTypeObject* type, const char* name, const Handler& handler,
                              Effect effect) {
  if (PyObject* method = FindAttribute(AsObject(type), name).release()) {
    functions_.emplace(
        method, Entry{absl::StrCat(ToString(PyRef::Steal(PyType_GetName(type)).get()), ".", name),
                      handler, effect});
  }
}

void FunctionTable::AddArrayMethod(const std::string& name, const Handler& handler, Effect effect) {
  array_methods_.emplace(name, Entry{"ndarray." + name, handler, effect});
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
