#include "frame_eval/capture/core/functions.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "frame_eval/support/originals.h"

namespace stillframe::capture::core {

void Call::BindInto(size_t required, std::span<const char* const> names,
                    std::span<const AbstractValue*> bound) const {
  for (size_t i = 0; i < positional.size(); ++i) {
    if (i == names.size() || names[i][0] == '*') {
      BailOut({Reason::kTooManyArguments, name, positional.size()});
    }
    bound[i] = positional[i];
  }
  for (const auto& [keyword, value] : keywords) {
    const auto found = std::ranges::find_if(names, [&](std::string_view candidate) {
      return candidate.substr(candidate.starts_with('*') ? 1 : 0) == keyword;
    });
    if (found == names.end()) BailOut({Reason::kUnknownKeyword, name, keyword});
    if (std::exchange(bound[found - names.begin()], value) != nullptr)
      BailOut(Reason::kArgumentGivenTwice);
  }
  if (std::ranges::count(bound.first(required), nullptr) != 0) BailOut(Reason::kArgumentMissing);
}

void FunctionTable::WhenImported(const std::string& module, std::function<void()> add) {
  if (!imported_.contains(module) && !waiting_.contains(module) && IsImported(module.c_str()))
    imported_.insert(module);
  if (imported_.contains(module)) return add();
  waiting_[module].push_back(std::move(add));
}

void FunctionTable::AddNewlyImported() {
  const Py_ssize_t module_count = PyDict_GET_SIZE(PyImport_GetModuleDict());
  if (module_count == module_count_) return;
  bool is_complete = true;
  for (auto& [module, additions] : waiting_) {
    if (additions.empty() || ModuleNamed(module.c_str()) == nullptr) continue;
    is_complete &= IsImported(module.c_str());
    if (!IsImported(module.c_str())) continue;
    // An addition can release the GIL. The list is cleared only afterwards, so another thread
    // repeats the additions, which does no harm, instead of going on with half of them.
    for (const auto& add : std::vector(additions)) add();
    additions.clear();
  }
  if (is_complete) module_count_ = module_count;
}

void FunctionTable::Add(const char* module, const std::string& name, const Handler& handler,
                        Effect effect) {
  WhenImported(module, [=, this, owner = std::string(module)] {
    const PyRef bound = FindAttribute(FindModule(owner.c_str()).get(), name.c_str());
    if (!bound) return;
    std::string path = owner == "builtins" ? name : absl::StrCat(owner, ".", name);
    if (path.starts_with("numpy.")) path.replace(0, path.find('.'), "np");
    const Entry entry = {std::move(path), handler, effect};
    PyObject* original = FindOriginal(owner.c_str(), name.c_str(), bound.get());
    // The reference is never released.
    if (original != nullptr) functions_.emplace(Py_NewRef(original), entry);
    if (original != bound.get()) replaced_[name].emplace_back(owner, entry);
  });
}

void FunctionTable::AddNumpy(const std::string& path, const Handler& handler, Effect effect) {
  const std::string whole = "numpy." + path;
  const size_t dot = whole.rfind('.');
  Add(whole.substr(0, dot).c_str(), whole.substr(dot + 1), handler, effect);
}

void FunctionTable::AddIndexed(const std::string& name, const Handler& handler) {
  functions_.emplace(FindInModule("numpy.lib._index_tricks_impl", name.c_str()).release(),
                     Entry{"np." + name, handler, Effect::kReads, true});
}

void FunctionTable::AddMethod(PyTypeObject* type, const char* name, const Handler& handler,
                              Effect effect) {
  PyRef method = FindAttribute(AsObject(type), name);
  if (method && PyType_Check(AsObject(type)) && IsOriginalMethod(type, name, method.get())) {
    functions_.emplace(
        method.release(),
        Entry{absl::StrCat(ToString(PyRef::Steal(PyType_GetName(type)).get()), ".", name), handler,
              effect});
  }
}

void FunctionTable::AddArrayMethod(const std::string& name, const Handler& handler, Effect effect) {
  array_methods_.emplace(name, Entry{"ndarray." + name, handler, effect});
}

const FunctionTable::Entry* FunctionTable::Find(PyObject* function) const {
  if (const auto found = functions_.find(function); found != functions_.end())
    return &found->second;
  if (function == nullptr || replaced_.empty()) return nullptr;
  const std::string name(DefinedName(function));
  const auto candidates = replaced_.find(name);
  if (candidates == replaced_.end()) return nullptr;
  for (const auto& [module, entry] : candidates->second) {
    if (IsOriginal(module, name, function))
      return &functions_.emplace(Py_NewRef(function), entry).first->second;
  }
  return nullptr;
}

const FunctionTable::Entry* FunctionTable::FindArrayMethod(const std::string& name) const {
  const auto found = array_methods_.find(name);
  return found != array_methods_.end() ? &found->second : nullptr;
}

}  // namespace stillframe::capture::core
