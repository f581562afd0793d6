// Defines the table of the functions and methods that capture handles itself.
//
// Built-ins and NumPy's functions are not inlined from bytecode. Each has a handler that emits its
// graph, or is marked as safe for a library call, or both. The table is keyed by the function
// object, so it does not matter under which name the program reaches it.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "frame_eval/capture/core/operands.h"

namespace stillframe::capture::core {

// The arguments of a call that is being captured.
struct Call {
  std::string name;           // For messages.
  AbstractValues positional;  // A method's receiver is the first.
  std::vector<std::pair<std::string, const AbstractValue*>> keywords;

  // How many callables, such as partials and bound methods, have forwarded the call.
  int forwardings = 0;
  ResultUse use = ResultUse::kPush;
  bool is_decorated = false;  // The callee has Stillframe's decorator.
  bool fastmath = false;      // The callee is decorated with that option.
  // The callee has to be inlined as an ordinary frame, since its result is taken only through
  // `use`. Calls of special methods are like that.
  bool needs_frame = false;
  bool has_receiver = false;  // The first argument is the object that a method is bound to.

  // Returns the argument for each of the named parameters, or null where there is none. It bails
  // out unless the first `required` are given. A name that starts with `*` is keyword-only, and one
  // that starts with `/` is positional-only.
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

// Captures a call and returns its result. It returns null if it has instead pushed a frame, whose
// result will be the call's.
using Handler = std::function<const AbstractValue*(Context&, const Call&)>;

class FunctionTable {
 public:
  // What a library call of the function may do to its arguments. `kNoCall` forbids a library call,
  // so a call that the handler refuses is a graph break.
  enum class Effect : uint8_t { kNoCall, kReads, kWrites, kOnlyWrites /* It returns `None`. */ };
  struct Entry {
    std::string name;
    Handler handler;  // Empty if it is always a library call.
    Effect effect = Effect::kNoCall;
    bool is_indexed = false;  // It is subscripted, like `np.r_`. The handler gets the key.
  };

  // Runs `add` once the module is imported. Until then its functions cannot be called, and
  // importing every known module would take longer than loading a function from the disk cache.
  void WhenImported(const std::string& module, std::function<void()> add);
  // Runs the waiting additions of the modules that have been imported since.
  void AddNewlyImported();

  // Does nothing if this version of the module has no such function. The entry is for the module's
  // own function, whatever the program has bound to its name.
  void Add(const char* module, const std::string& name, const Handler& handler,
           Effect effect = Effect::kNoCall);
  // `path` is the part of the name after `np.`. No addition overwrites an earlier entry.
  void AddNumpy(const std::string& path, const Handler& handler, Effect effect = Effect::kReads);
  void AddIndexed(const std::string& name, const Handler& handler);
  // Adds a NumPy function and the array method of the same name.
  void AddNumpyAndMethod(const std::string& name, const Handler& handler) {
    AddNumpy(name, handler);
    AddArrayMethod(name, handler);
  }
  // Adds a method of a built-in type. The receiver is the first argument.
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
  // The size of `sys.modules` when no addition was last found to be due.
  Py_ssize_t module_count_ = -1;
};

}  // namespace stillframe::capture::core
