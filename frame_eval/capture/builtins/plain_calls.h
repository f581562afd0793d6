// Captures a call of a built-in function or method as one operation on real objects.
//
// This is how strings, sets and other values with no virtual form are used without a graph break. A
// call is "plain" if it runs none of the user's code. Each call states what its arguments must be
// for that to hold, and the operation checks them at run time.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

using objects::Need;
using objects::Needs;

struct PlainCall {
  PyRef function;
  Needs needs;
  Call call;
  bool searches_items = false;  // See `Operation` for these two.
  bool is_fallback = false;

  static PlainCall Of(const char* module, const char* function, Needs needs,
                      AbstractValues arguments);
  static PlainCall Of(PyTypeObject* type, const char* method, Needs needs,
                      AbstractValues arguments);

  // These three emit the call as the functions of `RealObjects` with the same names do.
  const AbstractValue* Load(Context& context, const AbstractValue* likely) const;
  const AbstractValue* Create(Context& context, const AbstractValue* prediction) const;
  const AbstractValue* Change(Context& context, const AbstractValue* likely) const;
  // Emits a call that changes only what no other operation can see. On the path where it fails, it
  // has had no effect, and this returns null.
  const AbstractValue* TryToChange(Context& context) const;
  // Emits a call that returns a string. Where objects must stay virtual, a call on known arguments
  // is made at capture instead.
  const AbstractValue* Text(Context& context) const;
  // Emits a call that returns a bool.
  ir::Value* Test(Context& context) const;
  // Emits a call that changes its first argument and returns `None`.
  const AbstractValue* Perform(Context& context) const;
};

// Makes a graph break if the value visibly does not meet the need, since the run-time check would
// always fail. `use` names the operation for the message.
void RequireNeed(Context& context, Need need, const AbstractValue* value, const std::string& use);

// Turns `likely` into a prediction that is neither null nor the constant `None`. Given that
// constant, `RealObjects::Change` would drop the result.
const AbstractValue* AnyLike(Context& context, const AbstractValue* likely);

// The first entry for a function wins, so this must run after the more specific handlers are added.
void AddPlainCalls(FunctionTable& table);
// Captures a method of a built-in type as a plain call. Specific handlers fall back on this.
const AbstractValue* CallPlainMethod(Context& context, const char* name, const Call& call);

}  // namespace stillframe::capture
