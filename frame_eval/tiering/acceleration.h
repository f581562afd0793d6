// Defines what `stillframe run`, `sf.accelerate` or a notebook's magic has asked for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "frame_eval/support/options.h"
#include "frame_eval/tiering/sampler.h"

namespace stillframe {

class Watch;

// Whose a file of code is.
enum class Owner : uint8_t { kUser, kPackage, kStandardLibrary, kStillframe };
Owner OwnerOf(const std::string& file);

// The modules that are accelerated. Each name covers a module, or a package with all that is in it.
struct Scope {
  // If a module is both included and excluded, the longer name decides, and else the inclusion.
  bool Contains(const std::string& module, Owner owner) const;

  bool has_all_but_standard_library = false;
  std::vector<std::string> included;
  std::vector<std::string> excluded;
};

// The time that the main thread has spent in the regions of decorated functions, while sampling.
inline Times times_of_decorated_code;

struct Acceleration {
  // Of those that cover some code, the one that began last applies.
  static void Begin(std::shared_ptr<Acceleration> acceleration);
  static const std::vector<std::shared_ptr<Acceleration>>& All();
  void End();

  bool is_eager() const { return options.code_options.origin == Origin::kEager; }

  Options options;
  // Code can also be added to an acceleration by itself, which is the only way for an eager one.
  Scope scope;
  bool is_over = false;
  // The code that has run under it, for the report, and the time of code that is not listed.
  std::vector<std::shared_ptr<Watch>> watches;
  Times other_times;

  // It changes whenever an acceleration begins or ends.
  inline static int64_t generation = 0;
};

}  // namespace stillframe
