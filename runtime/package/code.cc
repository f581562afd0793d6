#include "runtime/package/code.h"

#include "runtime/package/json.h"
#include "runtime/status.h"

namespace stillframe::runtime {

// NOLINTBEGIN(misc-use-internal-linkage,readability-identifier-naming): the JSON library finds
// these by argument-dependent lookup.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffloadPlan::Input, slot, is_used, is_written)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffloadPlan::Operand::Axis, extent, stride)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffloadPlan::Operand, pointer, handle, is_written, item_size,
                                   axes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffloadPlan::Piece, input_slots, output_slots, arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffloadPlan, input_slots, output_slots, inputs, outputs, pieces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredRegion, parameters, failures, wrong_guesses, returns,
                                   output_slots, is_offloaded, plan)
// NOLINTEND(misc-use-internal-linkage,readability-identifier-naming)

std::string EncodeRegions(const std::vector<StoredRegion>& regions) {
  const auto binary = [](const std::string& bytes) {
    return Json::binary({bytes.begin(), bytes.end()});
  };
  Json list = Json::array();
  for (const StoredRegion& region : regions) {
    list.emplace_back(region)["objects"].push_back(binary(region.object));
    for (const std::string& piece : region.pieces) list.back()["objects"].push_back(binary(piece));
  }
  std::string bytes;
  Json::to_cbor({{"version", kCodeVersion}, {"regions", list}}, bytes);
  return bytes;
}

absl::StatusOr<std::vector<StoredRegion>> DecodeRegions(std::string_view bytes) {
  std::vector<StoredRegion> regions;
  SF_TRY(Reading("its machine code", [&] {
    const Json document = Json::from_cbor(bytes);
    Require(document.at("version") == kCodeVersion,
            "it is for another release; make it again with `stillframe package create`");
    for (const Json& entry : ListAt(document, "regions")) {
      StoredRegion& region = regions.emplace_back(entry.get<StoredRegion>());
      for (const Json& object : ListAt(entry, "objects"))
        (region.object.empty() ? region.object : region.pieces.emplace_back())
            .assign(object.get_binary().begin(), object.get_binary().end());
    }
    Require(!regions.empty(), "it is empty");
  }));
  return regions;
}

}  // namespace stillframe::runtime
