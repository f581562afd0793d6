// Sends messages to the logger named `stillframe` in Python's `logging`, so that users control the
// compiler's log in the usual way. A failure to log never affects the program.
#pragma once

#include <string>

namespace stillframe {

enum class LogLevel { kDebug = 10, kInfo = 20, kWarning = 30, kError = 40 };

// No Python error may be set when these are called, and they leave none.
bool LogEnabled(LogLevel level);
void Log(LogLevel level, const std::string& message);

}  // namespace stillframe
