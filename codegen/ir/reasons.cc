#include "codegen/ir/reasons.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace stillframe {
namespace {

struct ReasonInfo {
  Reason reason;
  std::string_view name;
  ir::ExitKind kind;
  const char* message;
  const char* remedy;
};

constexpr ReasonInfo kReasons[] = {
#define X(name, kind, message, remedy) \
  {Reason::k##name, #name, ir::ExitKind::kind, message, remedy},
#include "codegen/ir/reasons.def"
#undef X
};

const ReasonInfo& InfoOf(Reason reason) { return kReasons[static_cast<size_t>(reason)]; }

// An argument may be a user's text, so a `$0` inside one stays as it is.
std::string WithArguments(const char* pattern, const std::vector<std::string>& arguments) {
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const std::string& argument : arguments)
    replacements.emplace_back(absl::StrCat("$", replacements.size()), argument);
  return absl::StrReplaceAll(pattern, replacements);
}

}  // namespace

std::string_view NameOf(Reason reason) { return InfoOf(reason).name; }

std::optional<Reason> ReasonNamed(std::string_view name) {
  const auto* found = std::ranges::find(kReasons, name, &ReasonInfo::name);
  return found != std::end(kReasons) ? std::optional(found->reason) : std::nullopt;
}

ir::ExitKind Cause::Kind() const { return InfoOf(reason).kind; }
std::string Cause::Message() const { return WithArguments(InfoOf(reason).message, arguments); }
std::string Cause::Remedy() const { return WithArguments(InfoOf(reason).remedy, arguments); }

}  // namespace stillframe
