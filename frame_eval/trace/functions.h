// The functions and methods that capture knows.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "frame_eval/trace/tracer.h"

namespace stillframe::trace {

struct Call {
  std::string name;  // For messages.
  Terms positional;  // A method's receiver is the first.
  std::vector<std::pair<std::string, const Term*>> keywords;

  int detours = 0;  // Callables that have passed it on.
  ResultUse use = ResultUse::kPush;
  bool is_decorated = false;
  bool needs_frame = false;  // The caller takes no result but through `use`.

  // The arguments by parameter, null where absent. The first `required` must be there. A name that
  // starts with `*` is keyword-only, and one that starts with `/` is positional-only.
  template <size_t kCount>
  std::array<const Term*, kCount> Bind(size_t required, const char* const (&names)[kCount]) const {
    std::array<const Term*, kCount> bound = {};
    BindInto(required, names, bound);
    return bound;
  }

 private:
  void BindInto(size_t required, std::span<const char* const> names,
                std::span<const Term*> bound) const;
};

// Returns null if it has pushed a frame, whose result will be the call's.
using Handler = std::function<const Term*(Tracer&, const Call&)>;

class FunctionTable {
 public:
  struct Entry {
    std::string name;
    Handler handler;
  };

  // Does nothing if this version of the module has no such function.
  void Add(const char* module, const std::string& name, const Handler& handler);
  // For a method of a built-in type, whose receiver is the first argument.
  void AddMethod(PyTypeObject* type, const char* name, const Handler& handler);
  void AddArrayMethod(const std::string& name, const Handler& handler);

  // These return null for what is not known.
  const Entry* Find(PyObject* function) const;
  const Entry* FindArrayMethod(const std::string& name) const;

 private:
  absl::node_hash_map<PyObject*, Entry> functions_;
  absl::node_hash_map<std::string, Entry> array_methods_;
};

}  // namespace stillframe::trace
