// Passing a failure on.
#pragma once

#include "absl/status/statusor.h"

#define SF_TRY(expression) \
  if (absl::Status tried = (expression); !tried.ok()) return tried

// Declares `name` as the value of an `absl::StatusOr`.
#define SF_LET(name, expression)                  \
  auto name##_or = (expression);                  \
  if (!name##_or.ok()) return name##_or.status(); \
  auto name = *std::move(name##_or)
