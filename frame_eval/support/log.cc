#include "frame_eval/support/log.h"

#include "frame_eval/support/python.h"

namespace stillframe {
namespace {

// A handler that fails must not change what the user's function does.
template <typename... Arguments>
PyRef CallLogger(const char* method, const char* format, Arguments... arguments) {
  static PyObject* logger = nullptr;
  if (logger == nullptr) logger = FindInModule("stillframe._settings", "logger").release();
  if (logger == nullptr) return {};
  PyRef result = PyRef::Steal(PyObject_CallMethod(logger, method, format, arguments...));
  if (!result) PyErr_Clear();
  return result;
}

}  // namespace

bool LogEnabled(LogLevel level) {
  return CallLogger("isEnabledFor", "i", static_cast<int>(level)).get() == Py_True;
}

void Log(LogLevel level, const std::string& message) {
  CallLogger("log", "isO", static_cast<int>(level), "%s", ToPython(message).get());
}

}  // namespace stillframe
