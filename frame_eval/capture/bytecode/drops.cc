// Finds the objects that an instruction takes out of the frames, once unknown code has run.
//
// Until then, guards on entry tell whether a release can be noticed (see releases.cc). They say
// nothing of what unknown code has returned or has done since, so each such object is checked as it
// goes; see objects/operations/exposed_objects.h.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

// The operation whose result the address is, or null.
const Operation* OriginOf(const Context& context, const ir::Value* address) {
  const ir::Node* node = address->node;
  return node != nullptr && node->op == ir::Op::kHost ? &context.graph.OperationOf(*node) : nullptr;
}

// Looks through the checks of an object's class, each of which gives the address again.
const ir::Value* FirstAddress(const Context& context, const ir::Value* address) {
  const Operation* origin = OriginOf(context, address);
  return origin != nullptr && origin->kind == Operation::Kind::kTake &&
                 origin->places[0].form == Form::kObject
             ? FirstAddress(context, address->node->operands[0])
             : address;
}

class ObjectsInFrames {
 public:
  ObjectsInFrames(const Context& context, core::FrameState frame_state) : context_(context) {
    for (const core::Frame& frame : frame_state.frames) Add(frame.function);
    for (const AbstractValue** root : frame_state.Roots()) Add(*root);
  }

  const AbstractValues& all() const { return objects_; }
  bool Contains(const AbstractValue* object) const {
    return object->form == Form::kInput ? ContainsInput(object->input)
                                        : seen_.contains(FirstAddress(context_, object->ir_value));
  }

 private:
  void Add(const AbstractValue* value) {
    // An input that is used by its address is still that input.
    if (value->form == Form::kObject && value->prediction != nullptr &&
        value->prediction->form == Form::kInput &&
        value->ir_value->region == context_.builder.graph().body())
      value = value->prediction;
    if (value->is_numeric() || (!value->items.empty() && !seen_.insert(value).second)) return;
    if (value->form == Form::kInput
            ? inputs_.insert(value->input).second
            : value->form == Form::kObject &&
                  seen_.insert(FirstAddress(context_, value->ir_value)).second)
      objects_.push_back(value);
    for (const AbstractValue* item : value->items) Add(item);
  }

  // An input lives on while the one that it was read from does, and all but the slots are read from
  // something that outlives the region.
  bool ContainsInput(int input) const {
    if (inputs_.contains(input)) return true;
    const Source& source = context_.inputs.SourceOf(input);
    return source.parent >= 0 ? ContainsInput(source.parent) : source.kind != Source::Kind::kSlot;
  }

  const Context& context_;
  AbstractValues objects_;
  absl::flat_hash_set<const void*> seen_;
  absl::flat_hash_set<int> inputs_;
};

bool MayBeExposed(const Context& context, const AbstractValue* object) {
  const PyTypeObject* type = TypeOf(object);
  if (type == &PyUnicode_Type || type == &PyBytes_Type || type == &PyLong_Type) return false;
  // The object has turned out to be a number, a string or `None`.
  const AbstractValue* latest = context.path.Latest(object);
  if (latest->is_scalar() || latest->form == Form::kConstant) return false;
  if (object->form == Form::kInput) return true;
  const ir::Value* address = FirstAddress(context, object->ir_value);
  const Operation* origin = OriginOf(context, address);
  return origin == nullptr || origin->kind == Operation::Kind::kGeneric ||
         address->node->Get<ir::HostAttributes>().operation < context.heap.first_unexposed;
}

}  // namespace

void CheckDrops(Context& context) {
  core::State& state = context.path.state();
  if (!context.heap.first_unexposed.has_value() || state.cursor == nullptr ||
      context.policy.needs_virtual_objects)
    return;
  const ObjectsInFrames before(context, context.path.before().frame_state);
  if (before.all().empty()) return;
  const ObjectsInFrames after(context, context.path.LatestFrameState());
  ir::Exit* exit = nullptr;
  for (const AbstractValue* object : before.all()) {
    if (after.Contains(object) || !MayBeExposed(context, object)) continue;
    // If the instruction can be repeated, the interpreter does so and releases things in order.
    if (exit == nullptr)
      exit = state.deopt_point != nullptr
                 ? context.deopt.OperationExit()
                 : context.deopt.ExitAfterInstruction(Reason::kOperationFails);
    context.objects.Receive({Operation::Kind::kDrop}, {object}, {}, nullptr, exit);
  }
}

}  // namespace stillframe::capture
