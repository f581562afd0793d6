#include "frame_eval/support/log.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <string_view>
#include "frame_eval/support/python.h"

namespace stillframe {
namespace {

// Logging runs Python code, and so signal handlers. What one raises is raised again at the next
// turn.
void PutOffError() {
  if (syscall(SYS_gettid) != getpid() || PyErr_ExceptionMatches(PyExc_RecursionError) != 0) return;
  const auto raise = [](void* exception) {
    RestoreException(PyRef::Steal(static_cast<PyObject*>(exception)));
    return -1;
  };
  PyRef exception = TakeException();
  if (Py_AddPendingCall(raise, exception.get()) == 0) exception.release();
}

// Null if it cannot be had, perhaps with an error set.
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
  if (result || PyErr_Occurred() == nullptr) return result;
  const bool may_be_handlers =
      std::string_view(method) == "log" && PyErr_ExceptionMatches(PyExc_Exception) != 0;
  if (!may_be_handlers) PutOffError();
  PyErr_Clear();
  return result;
}

// A program that lowers the root's level for its own sake must print what it would without us. One
// that has not imported `logging`, which is slow, has set no level.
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
