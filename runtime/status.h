// Defines macros that return early from a function when an `absl::Status` is an error. They keep
// code that can fail at every step readable.
#pragma once

#include "absl/status/statusor.h"

#define SF_TRY(expression) \
  if (absl::Status tried = (expression); !tried.ok()) return tried

// Declares `name` as the value of an `absl::StatusOr`, or returns its error.
#define SF_LET(name, expression)                  \
  auto name##_or = (expression);                  \
  if (!name##_or.ok()) return name##_or.status(); \
  auto name = *std::move(name##_or)
