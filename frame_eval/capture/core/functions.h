// The functions and methods that capture knows.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include <map>
#include <set>
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "frame_eval/capture/core/operands.h"

namespace stillframe::capture::core {

struct Call {
  std::string name;           // For messages.
  AbstractValues positional;  // A method's receiver is the first.
  std::vector<std::pair<std::string, const AbstractValue*>> keywords;

  int detours = 0;  // Callables that have passed it on.
  ResultUse use = ResultUse::kPush;
  bool is_decorated = false;
  bool fastmath = false;     // The callee is decorated with that option.
  bool needs_frame = false;  // The caller takes no result but through `use`.

  // The arguments by parameter, null where absent. The first `required` must be there. A name that
  // starts with `*` is keyword-only, and one that starts with `/` is positional-only.
  template <size_t kCount>
  std::array<const AbstractValue*, kCount> Bind(size_t required,
                                                const char* const (&names)[kCount]) const {
    std::array<const AbstractValue*, kCount> bound = {};
    BindInto(required, names, bound);
    return bound;
  }

 private:
  void BindInto(size_t required, std::span<const char* const> names,
                std::span<const AbstractValue*> bound) const;
};

// Returns null if it has pushed a frame, whose result will be the call's.
using Handler = std::function<const AbstractValue*(Context&, const Call&)>;

class FunctionTable {
 public:
  // What a library call of the function may do. With `kNoCall`, what the handler refuses is a
  // break.
  enum class Effect : uint8_t { kNoCall, kReads, kWrites, kOnlyWrites /* It returns `None`. */ };
  struct Entry {
    std::string name;
    Handler handler;  // Empty if it is always a library call.
    Effect effect = Effect::kNoCall;
    bool is_indexed = false;  // As `np.r_` is. The handler gets the key.
  };

  // No one can call a function of a module that is not imported, and importing them all would take
  // longer than loading a function from the disk cache. So `add` waits for `CatchUp`.
  void WhenImported(const std::string& module, std::function<void()> add);
  void CatchUp();

  // Does nothing if this version of the module has no such function. The entry is for the module's
  // own function, whatever the program has bound to its name.
  void Add(const char* module, const std::string& name, const Handler& handler,
           Effect effect = Effect::kNoCall);
  // `path` is as after `np.`. These keep the handler of an earlier entry.
  void AddNumpy(const std::string& path, const Handler& handler, Effect effect = Effect::kReads);
  void AddIndexed(const std::string& name, const Handler& handler);
  // For a function and the array's method of the same name.
  void AddNumpyAndMethod(const std::string& name, const Handler& handler) {
    AddNumpy(name, handler);
    AddArrayMethod(name, handler);
  }
  // For a method of a built-in type, whose receiver is the first argument.
  void AddMethod(PyTypeObject* type, const char* name, const Handler& handler,
                 Effect effect = Effect::kNoCall);
  void AddArrayMethod(const std::string& name, const Handler& handler,
                      Effect effect = Effect::kReads);

  // These return null for what is not known.
  const Entry* Find(PyObject* function) const;
  const Entry* FindArrayMethod(const std::string& name) const;

 private:
  mutable absl::node_hash_map<PyObject*, Entry> functions_;
  // The modules and entries of the names that were bound to something else when they were added.
  // The program may still hold the original, which joins `functions_` when `Find` meets it.
  absl::node_hash_map<std::string, std::vector<std::pair<std::string, Entry>>> replaced_;
  absl::node_hash_map<std::string, Entry> array_methods_;
  std::set<std::string> imported_;
  std::map<std::string, std::vector<std::function<void()>>> waiting_;
};

}  // namespace stillframe::capture::core
