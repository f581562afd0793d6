// Reads the live objects that a capture depends on, and records a guard for whatever it learns.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/trace/term.h"

namespace stillframe::trace {

class InputReader {
 public:
  // Functions that capture knows are guarded by identity.
  using KnownTest = bool (*)(PyObject*);

  InputReader(const FrameView& frame, ir::Builder& builder, TermFactory& terms, KnownTest is_known)
      : frame_(frame), builder_(builder), terms_(terms), is_known_(is_known) {}

  // Empty if the object is missing.
  const Term* Read(Source source);
  const Term* Read(Source::Kind kind, const Term* parent, int index = 0, PyObject* key = nullptr) {
    return Read({kind, parent->input, index, PyRef::Borrow(key)});
  }
  // For a slot that is only carried along.
  const Term* Carry(int slot);
  // For a slot on the stack, where a loop's iterator may be.
  const Term* ReadStackSlot(int slot);

  // The items of a tuple or a list, real or not.
  std::optional<Terms> Items(const Term* sequence);
  // The keys and values of a dict in turn.
  std::optional<Terms> Entries(const Term* dict);
  // A constant's object or a string, or else null.
  PyObject* AsConstant(const Term* term);
  // Makes a constant of a scalar that depends on the inputs alone; otherwise returns null.
  ir::Value* Specialize(ir::Value* scalar);

  // Notes that a variable on the heap is read or assigned, and returns its holder's storage. Guards
  // then keep two holders the same, or apart, wherever that matters. Null if it is assigned through
  // an object and also read as an entry of a dict.
  const void* Access(const Holder& holder, PyObject* name, bool assigns);

  InputPlan TakePlan() { return std::move(plan_); }

 private:
  int Add(Source source, PyRef object, Guard guard);
  Guard GuardFor(const Source& source, PyObject* object) const;
  Term TermFor(int input, int first_slot);
  ir::Value* AddParameter(ir::Type type, int slot);
  bool FixLength(const Term* container);
  const Term* Expand(const Term* object);
  const Term* ExpandIterator(const Term* iterator);
  const Term* ExpandPosition(const Term* iterator, const Term* sequence, const Term* index);

  FrameView frame_;
  ir::Builder& builder_;
  TermFactory& terms_;
  KnownTest is_known_;
  InputPlan plan_;
  std::map<std::pair<Holder, PyObject*>, bool> accesses_;  // Whether each is assigned.
  LoadedInputs loaded_;
  std::map<std::tuple<Source::Kind, int, int, PyObject*>, const Term*> read_;
  absl::flat_hash_map<const ir::Value*, int> parameter_slots_;
};

}  // namespace stillframe::trace
