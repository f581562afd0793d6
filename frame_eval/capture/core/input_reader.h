// Reads the live objects that a capture depends on, and records a guard for each assumption.
//
// An input is anything that is fetched on entry to the region: a local, a global, an attribute, an
// item, or the answer to a question about another input. Each has a `Source` that says how to fetch
// it and a `Guard` that says what it must be. The resulting `InputPlan` is run on every call, both
// to test whether the region applies and to fill in the graph's parameters.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/capture/core/abstract_value.h"
#include "frame_eval/capture/core/request.h"
#include "frame_eval/capture/core/retry_hints.h"
#include "frame_eval/guards/inputs.h"

namespace stillframe::capture::core {

// An argument or a parameter of a function in a package.
struct ExportedInput {
  ir::Value* value;
  PyRef array;       // Null for an argument.
  std::string path;  // How the function reached the array, as in "layers.0.bias".
};

class InputReader {
 public:
  // Functions that capture knows are guarded by identity.
  using KnownTest = bool (*)(PyObject*);

  InputReader(const FrameView& frame, ir::Builder& builder, AbstractValueFactory& values,
              const CaptureRequest& request, RetryHints& hints, KnownTest is_known)
      : frame_(frame),
        builder_(builder),
        values_(values),
        request_(request),
        hints_(hints),
        is_known_(is_known) {}

  // Adds an input, or returns the earlier one with that source. A missing object gives `kEmpty`.
  const AbstractValue* Read(Source source);
  const AbstractValue* Read(Source::Kind kind, const AbstractValue* parent, int index = 0,
                            PyObject* key = nullptr) {
    return Read({kind, parent->input, index, PyRef::Borrow(key)});
  }
  // Reads a source that is a yes-or-no question, and guards the answer.
  bool Ask(Source::Kind kind, const AbstractValue* parent, int index = 0, PyObject* key = nullptr) {
    return Read(kind, parent, index, key)->form != Form::kEmpty;
  }
  bool Has(const AbstractValue* type, Trait trait, PyObject* name = nullptr) {
    return Ask(Source::Kind::kHasTrait, type, static_cast<int>(trait), name);
  }
  // Makes an iterator virtual if it can. It must have just been read from the frame's stack.
  const AbstractValue* ExpandIterator(const AbstractValue* iterator);
  // Reads a slot of the frame as an object of any class.
  const AbstractValue* ReadUnchecked(int slot);
  // Returns the address of a constant or an input, as a parameter of the graph.
  ir::Value* AddressOf(const AbstractValue* value);
  // Reads the target of a weak reference. For a class, an earlier input is reused if there is one.
  const AbstractValue* ReadReferent(PyObject* weak_reference);
  // Returns the first input that is the same class, and guards that the two stay the same.
  const AbstractValue* Canonical(const AbstractValue* type);
  // Makes an input of a constant, so that it can be the parent of other sources.
  const AbstractValue* AsInput(const AbstractValue* value);

  // The items of a tuple or a list that is virtual or a short input. An input's length is guarded.
  std::optional<AbstractValues> Items(const AbstractValue* sequence);
  // The same for a dict. Keys and values alternate.
  std::optional<AbstractValues> Entries(const AbstractValue* dict);
  // The items of a tuple or a list, or the values of a dict, that have been read as inputs so far.
  AbstractValues ItemsReadSoFar(const AbstractValue* container) const;
  // Whether to unroll a loop over an input, as is best when its items need different code. If so,
  // its length is guarded. With `only_if_unlike`, items that can share their code are never
  // unrolled.
  bool Unrolls(const AbstractValue* sequence, bool only_if_unlike = false);
  // Whether the contents of a real tuple, list or dict may be hoisted, that is, read once on entry.
  // The region must not then change the container.
  bool TryToHoist(const AbstractValue* container);
  // Guards the length of an input. It fails if the input is long or cannot be hoisted.
  bool FixLength(const AbstractValue* container);
  // Notes that the region changes this container. If it is likely to be one that has been hoisted,
  // capture starts again.
  void AccessInPlace(const AbstractValue* container);

  // Returns the object of a constant, or of a string input, whose value is then guarded. Returns
  // null for anything else.
  PyObject* AsConstant(const AbstractValue* value);
  // Guards the identity of an input and returns its object, which the region then keeps alive.
  PyObject* Pin(const AbstractValue* value);
  // Turns an integer or a boolean that depends on the inputs alone into a constant, and guards
  // those inputs. Returns null for any other scalar, unless it is a constant already.
  ir::Value* Specialize(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/true); }
  // The same without guards. The result holds for this call alone, and so is only for heuristics.
  ir::Value* Sample(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/false); }
  const Source& SourceOf(int input) const { return plan_.inputs[input].source; }
  const Source& SourceOf(const AbstractValue* input) const { return SourceOf(input->input); }
  // Returns the `box` that a value needs where it is merged with others, or null. An input gets one
  // only now, and only if its bits do not identify it. Otherwise a guard checks that they do.
  ir::Value* BoxOf(const AbstractValue* value);
  int read_count() const { return read_count_; }  // See `Input::last_read`.
  bool has_short_axes() const { return !plan_.short_axes.empty(); }
  // These undo the guards of calls of `Specialize` whose results were not used.
  size_t constant_count() const { return plan_.constant_slots.size(); }
  void ForgetConstantsAfter(size_t count) { plan_.constant_slots.resize(count); }
  // Lets `Specialize` know where a length has come from.
  void NoteLength(const ir::Value* length, const AbstractValue* container) {
    lengths_[length] = container;
  }

  // Notes that a variable on the heap is read or assigned, and returns its holder's storage. Where
  // an assigned variable could be in two holders, guards keep those aliased, or distinct, as they
  // are now. Returns null if a variable is assigned and its namespace is also read as a dict.
  const void* Access(const Holder& holder, PyObject* name, bool assigns);

  // These return whether the region may release a reference that exists on entry. If so, a guard
  // checks that the program cannot notice when it is released. If not, the region has to exit
  // first. They are defined in input_releases.cc.
  bool TryToReleaseSlot(const Reference& reference);
  bool TryToReleaseVariable(const Source& source, bool is_in_loop);
  // Whether any finaliser would run if the frame were cleared now.
  bool HasFinalizersInFrame() const;
  const FrameView& frame() const { return frame_; }

  InputPlan TakePlan();

  // For a package, its arguments and then its parameters.
  std::vector<ExportedInput> exported;

 private:
  bool TryToRelease(const Reference& reference);

  int Add(Source source, PyRef object, Guard guard);
  Guard GuardFor(const Source& source, PyObject* object) const;
  ir::Value* Evaluate(ir::Value* scalar, bool guards);
  AbstractValue ValueFor(int input, int first_slot);
  AbstractValue ExportedValue(int input, int slot, const ExportRequest& request);
  std::string PathOf(int input) const;
  ir::Value* AddParameter(ir::Type type, int slot);
  // Adds an input that may be any object, and returns its address.
  ir::Value* AddHandle(const Source& source, PyObject* object);

  // Makes a range or a slice virtual, and returns anything else as it is.
  const AbstractValue* Expand(const AbstractValue* object);
  const AbstractValue* ExpandRange(const AbstractValue* iterator);
  const AbstractValue* ExpandPosition(const AbstractValue* iterator, const AbstractValue* index,
                                      const AbstractValue* sequence);

  FrameView frame_;
  ir::Builder& builder_;
  AbstractValueFactory& values_;
  const CaptureRequest& request_;
  RetryHints& hints_;
  KnownTest is_known_;
  InputPlan plan_;
  // For each variable that has been accessed, whether it is assigned.
  std::map<std::pair<Holder, PyObject*>, bool> accesses_;
  // For each pair of holders that matters, whether they have the same storage.
  std::map<std::pair<Holder, Holder>, bool> aliases_;
  std::set<PyObject*> hoisted_;
  std::vector<Reference> retained_variables_;
  std::map<std::tuple<Source::Kind, int, PyObject*>, bool> released_variables_;
  LoadedInputs loaded_;
  struct Known {
    const AbstractValue* value;
    int input;  // A missing object has one too.
  };
  std::map<std::tuple<Source::Kind, int, int, PyObject*>, Known> read_;
  int read_count_ = 0;
  std::map<const PyObject*, const AbstractValue*> first_reads_;
  std::map<int, ir::Value*> boxes_;
  std::map<int, ir::Value*> addresses_;
  absl::flat_hash_map<const ir::Value*, int> parameter_slots_;
  absl::flat_hash_map<const ir::Value*, const AbstractValue*> lengths_;
};

}  // namespace stillframe::capture::core
