#include "frame_eval/support/log.h"

#include "frame_eval/support/python.h"

namespace stillframe {
namespace {

// Returns null, perhaps with an error set, if the logger is not available.
PyObject* Logger() {
  static PyObject* logger = nullptr;
  if (logger != nullptr) return logger;
  const PyRef get_logger = FindInModule("logging", "getLogger");
  return logger = get_logger ? PyObject_CallFunction(get_logger.get(), "s", "stillframe") : nullptr;
}

// A handler that fails must not change what the user's function does.
template <typename... Arguments>
PyRef CallLogger(const char* method, const char* format, Arguments... arguments) {
  PyObject* logger = Logger();
  PyRef result = PyRef::Steal(
      logger != nullptr ? PyObject_CallMethod(logger, method, format, arguments...) : nullptr);
  DropError();
  return result;
}

// Messages below a warning need a level on our own logger, so that a program which lowers the
// root's level prints what it would without us. Importing `logging` is slow, and is avoided: a
// program that has not imported it has set no level.
bool MayBeEnabled(LogLevel level) {
  if (level >= LogLevel::kWarning) return true;
  if (!IsImported("logging")) return false;
  const PyRef own_level = CallLogger("__getattribute__", "s", "level");
  return own_level && PyObject_IsTrue(own_level.get()) > 0;
}

}  // namespace

bool LogEnabled(LogLevel level) {
  return MayBeEnabled(level) &&
         CallLogger("isEnabledFor", "i", static_cast<int>(level)).get() == Py_True;
}

void Log(LogLevel level, const std::string& message) {
  if (MayBeEnabled(level))
    CallLogger("log", "isO", static_cast<int>(level), "%s", ToPython(message).get());
}

}  // namespace stillframe
