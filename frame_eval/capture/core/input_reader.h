// Reads the live objects that a capture depends on, and records a guard for whatever it learns.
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

struct ExportedInput {
  ir::Value* value;
  PyRef array;       // Null for an argument.
  std::string path;  // How the function has come by it, as "layers.0.bias".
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

  // Empty if the object is missing.
  const AbstractValue* Read(Source source);
  const AbstractValue* Read(Source::Kind kind, const AbstractValue* parent, int index = 0,
                            PyObject* key = nullptr) {
    return Read({kind, parent->input, index, PyRef::Borrow(key)});
  }
  // For a source that asks a question.
  bool Ask(Source::Kind kind, const AbstractValue* parent, int index = 0, PyObject* key = nullptr) {
    return Read(kind, parent, index, key)->form != Form::kEmpty;
  }
  bool Has(const AbstractValue* type, Trait trait, PyObject* name = nullptr) {
    return Ask(Source::Kind::kHasTrait, type, static_cast<int>(trait), name);
  }
  // For what has just been read from a stack, where a loop's iterator may be.
  const AbstractValue* ExpandIterator(const AbstractValue* iterator);
  // For an argument that a recursive call replaces. Its value is in the slot `SlotOf` gives.
  const AbstractValue* ReadVarying(int slot, bool by_address);
  int SlotOf(const ir::Value* parameter) const { return varying_slots_.at(parameter); }
  // What a weak reference leads to, by way of an earlier input if one is that object.
  const AbstractValue* ReadReferent(PyObject* weak_reference);
  // The first input that is the same class, as a guard then makes sure.
  const AbstractValue* Canonical(const AbstractValue* type);
  // A constant, as something that sources can start from.
  const AbstractValue* AsInput(const AbstractValue* value);

  // The items of a tuple or a list, virtual or an input.
  std::optional<AbstractValues> Items(const AbstractValue* sequence);
  // The keys and values of a dict in turn.
  std::optional<AbstractValues> Entries(const AbstractValue* dict);
  // Those items of a tuple or a list, or values of a dict, that have been read as inputs so far.
  AbstractValues ItemsReadSoFar(const AbstractValue* container) const;
  // Whether a loop over an input had better take it apart, since its items need code of their own.
  bool Unrolls(const AbstractValue* sequence, bool is_resumed = false);
  // Whether the contents of a real tuple, list or dict may be read on entry. The region then leaves
  // them alone.
  bool TryToHoist(const AbstractValue* container);
  // Makes the length of an input part of its type, if it is short and can be frozen.
  bool FixLength(const AbstractValue* container);
  // The region changes this object, which may be null.
  void AccessInPlace(const PyObject* container);

  // A constant's object or a string, or else null.
  PyObject* AsConstant(const AbstractValue* value);
  // The very object, which the region then keeps alive.
  PyObject* Pin(const AbstractValue* value);
  // Makes a constant of a scalar that depends on the inputs alone; otherwise returns null.
  ir::Value* Specialize(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/true); }
  // Likewise, but it holds for this call alone.
  ir::Value* Sample(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/false); }
  const Source& SourceOf(const AbstractValue* input) const {
    return plan_.inputs[input->input].source;
  }
  bool has_short_axes() const { return !plan_.short_axes.empty(); }
  // For taking back the guards of constants that have not been used.
  size_t constant_count() const { return plan_.constant_slots.size(); }
  void ForgetConstantsAfter(size_t count) { plan_.constant_slots.resize(count); }
  // Lets `Specialize` know where a length has come from.
  void NoteLength(const ir::Value* length, const AbstractValue* container) {
    lengths_[length] = container;
  }

  // Notes that a variable on the heap is read or assigned, and returns its holder's storage. Guards
  // then keep two holders the same, or apart, wherever that matters. Null if it is assigned through
  // an object and also read as an entry of a dict.
  const void* Access(const Holder& holder, PyObject* name, bool assigns);

  // input_releases.cc. These return whether the region may let go of a reference that exists on
  // entry, and have a guard check it. Otherwise the region has to leave before it does.
  bool TryToReleaseSlot(const Reference& reference);
  bool TryToReleaseVariable(const Source& source, bool is_in_loop);
  // Whether any finaliser would run if the frame were cleared now.
  bool HasFinalizersInFrame() const;
  const FrameView& frame() const { return frame_; }

  InputPlan TakePlan();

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
  std::map<std::pair<Holder, PyObject*>, bool> accesses_;  // Whether each is assigned.
  std::map<std::pair<Holder, Holder>, bool> aliases_;
  std::set<const PyObject*> hoisted_;
  std::vector<Reference> retained_variables_;
  std::map<std::tuple<Source::Kind, int, PyObject*>, bool> released_variables_;
  LoadedInputs loaded_;
  std::map<std::tuple<Source::Kind, int, int, PyObject*>, const AbstractValue*> read_;
  std::map<const PyObject*, const AbstractValue*> first_reads_;
  absl::flat_hash_map<const ir::Value*, int> parameter_slots_;
  absl::flat_hash_map<const ir::Value*, int> varying_slots_;
  absl::flat_hash_map<const ir::Value*, const AbstractValue*> lengths_;
};

}  // namespace stillframe::capture::core
