// Gives libFuzzer's bytes to the readers of manifests and graphs, and what they accept to the
// passes.
#include <cstdio>
#include <random>

#include "codegen/passes/pipeline.h"
#include "codegen/serialize/program.h"
#include "runtime/package/manifest.h"

namespace {

using stillframe::runtime::Json;

void FindParts(Json& part, std::vector<Json*>& parts, int depth) {
  constexpr int kDeepest = 64;
  parts.push_back(&part);
  if (!part.is_structured() || depth == kDeepest) return;
  for (Json& inner : part) FindParts(inner, parts, depth + 1);
}

// Most changes of bytes only break the syntax.
void ChangeOnePart(Json& document, std::mt19937& random) {
  constexpr std::array<int64_t, 9> kNumbers = {0,  1,         2,         -1,           63,
                                               64, INT64_MAX, INT64_MIN, INT64_MAX / 2};
  std::vector<Json*> parts;
  FindParts(document, parts, 0);
  Json& part = *parts[random() % parts.size()];
  const Json* other = parts[random() % parts.size()];
  for (int tries = 0; tries < 8 && other->type() != part.type(); ++tries)
    other = parts[random() % parts.size()];
  const auto place = [&] {
    return std::next(part.begin(), static_cast<ptrdiff_t>(random() % part.size()));
  };
  const bool has_items = part.is_structured() && !part.empty();
  if (has_items && random() % 2 == 0) {
    part.erase(place());
  } else if (has_items && part.is_array()) {
    part.insert(place(), Json(*place()));
  } else {
    part = random() % 3 == 0 ? Json(kNumbers[random() % kNumbers.size()]) : Json(*other);
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  Json document = Json::parse(data, data + size, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded() || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  ChangeOnePart(document, random);
  return stillframe::runtime::Dump(document).copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  stillframe::runtime::Manifest::Parse(text).IgnoreError();
  const auto program = stillframe::serialize::Program::Parse(text);
  if (!program.ok()) return 0;
  const auto graph = (*program)->AsRegion(/*speculates=*/true, /*is_trusted=*/false);
  const auto lowered = RunPasses(*graph);
  if (lowered.ok()) return 0;
  std::fputs(lowered.status().ToString().c_str(), stderr);
  std::abort();
}
