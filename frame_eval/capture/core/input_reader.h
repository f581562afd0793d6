// Reads the live objects that a capture depends on, and records a guard for whatever it learns.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/capture/core/abstract_value.h"
#include "frame_eval/capture/core/retry_hints.h"
#include "frame_eval/guards/inputs.h"

namespace stillframe::trace {

struct ExportedInput {
  ir::Value* value;
  PyRef array;       // Null for an argument.
  std::string path;  // How the function has come by it, as "layers.0.bias".
};

class InputReader {
 public:
  // Functions that capture knows are guarded by identity.
  using KnownTest = bool (*)(PyObject*);

  InputReader(const FrameView& frame, ir::Builder& builder, TermFactory& terms, Lessons& lessons,
              KnownTest is_known)
      : frame_(frame), builder_(builder), terms_(terms), lessons_(lessons), is_known_(is_known) {}

  // Empty if the object is missing.
  const Term* Read(Source source);
  const Term* Read(Source::Kind kind, const Term* parent, int index = 0, PyObject* key = nullptr) {
    return Read({kind, parent->input, index, PyRef::Borrow(key)});
  }
  // For a source that asks a question.
  bool Ask(Source::Kind kind, const Term* parent, int index = 0, PyObject* key = nullptr) {
    return Read(kind, parent, index, key)->form != Form::kEmpty;
  }
  bool Has(const Term* type, Trait trait, PyObject* name = nullptr) {
    return Ask(Source::Kind::kHasTrait, type, static_cast<int>(trait), name);
  }
  // For what has just been read from a stack, where a loop's iterator may be.
  const Term* ExpandIterator(const Term* iterator);
  // For an argument that a recursive call replaces. Its value is in the slot `SlotOf` gives.
  const Term* ReadVarying(int slot, bool by_address);
  int SlotOf(const ir::Value* parameter) const { return varying_slots_.at(parameter); }
  // What a weak reference leads to, by way of an earlier input if one is that object.
  const Term* ReadReferent(PyObject* weak_reference);
  // The first input that is the same class, as a guard then makes sure.
  const Term* Canonical(const Term* type);
  // A constant, as something that sources can start from.
  const Term* AsInput(const Term* term);

  // The items of a tuple or a list, virtual or an input.
  std::optional<Terms> Items(const Term* sequence);
  // The keys and values of a dict in turn.
  std::optional<Terms> Entries(const Term* dict);
  // Those items of a tuple or a list, or values of a dict, that have been read as inputs so far.
  Terms ItemsReadSoFar(const Term* container) const;
  // Whether a loop over an input had better take it apart, since its items need code of their own.
  bool Unrolls(const Term* sequence, bool is_resumed = false);
  // Whether the contents of a real tuple, list or dict may be read on entry. The region then leaves
  // them alone.
  bool Freeze(const Term* container);
  // Makes the length of an input part of its type, if it is short and can be frozen.
  bool FixLength(const Term* container);
  // The region changes this object, which may be null.
  void Thaw(const PyObject* container);

  // A constant's object or a string, or else null.
  PyObject* AsConstant(const Term* term);
  // The very object, which the region then keeps alive.
  PyObject* Pin(const Term* term);
  // Makes a constant of a scalar that depends on the inputs alone; otherwise returns null.
  ir::Value* Specialize(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/true); }
  // Likewise, but it holds for this call alone.
  ir::Value* Sample(ir::Value* scalar) { return Evaluate(scalar, /*guards=*/false); }
  const Source& SourceOf(const Term* input) const { return plan_.inputs[input->input].source; }
  bool has_short_axes() const { return !plan_.short_axes.empty(); }
  // For taking back the guards of constants that have not been used.
  size_t constant_count() const { return plan_.constant_slots.size(); }
  void ForgetConstantsAfter(size_t count) { plan_.constant_slots.resize(count); }
  // Lets `Specialize` know where a length has come from.
  void NoteLength(const ir::Value* length, const Term* container) { lengths_[length] = container; }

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
  Term TermFor(int input, int first_slot);
  Term ExportedTerm(int input, int slot, const ExportRequest& request);
  std::string PathOf(int input) const;
  ir::Value* AddParameter(ir::Type type, int slot);

  const Term* Expand(const Term* object);
  const Term* ExpandRange(const Term* iterator);
  const Term* ExpandPosition(const Term* iterator, const Term* index, const Term* sequence);

  FrameView frame_;
  ir::Builder& builder_;
  TermFactory& terms_;
  Lessons& lessons_;
  KnownTest is_known_;
  InputPlan plan_;
  std::map<std::pair<Holder, PyObject*>, bool> accesses_;  // Whether each is assigned.
  std::map<std::pair<Holder, Holder>, bool> aliases_;
  std::set<const PyObject*> frozen_;
  std::vector<Reference> retained_variables_;
  std::map<std::tuple<Source::Kind, int, PyObject*>, bool> released_variables_;
  LoadedInputs loaded_;
  std::map<std::tuple<Source::Kind, int, int, PyObject*>, const Term*> read_;
  std::map<const PyObject*, const Term*> first_reads_;
  absl::flat_hash_map<const ir::Value*, int> parameter_slots_;
  absl::flat_hash_map<const ir::Value*, int> varying_slots_;
  absl::flat_hash_map<const ir::Value*, const Term*> lengths_;
};

}  // namespace stillframe::trace
