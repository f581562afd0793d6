// Says when a thread's calls must run in the interpreter, whatever is decorated or accelerated.
#pragma once

namespace stillframe {

// While a thread has any pauses, its calls run plainly. So they do under a debugger.
void AddPauses(int count);
bool MustRunPlainly();

}  // namespace stillframe
