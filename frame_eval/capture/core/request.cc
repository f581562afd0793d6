#include "frame_eval/capture/core/request.h"

#include <algorithm>

namespace stillframe::capture::core {

CapturePolicy PolicyFor(const CaptureRequest& request, const FrameState& frame_state) {
  const bool package = request.exports.has_value();
  const bool npu = request.is_for_npu;
  const bool gradient = frame_state.IsInGradient();
  const bool is_exact = !request.fastmath && !frame_state.IsUnderFastmath() && !npu && !gradient;
  const auto can_be_shown = [](const Frame& frame) {
    return frame.can_be_real() && !frame.profile->is_prelude;
  };
  return {.can_use_real_objects = !package && !npu,
          .needs_virtual_objects = package || gradient,
          .is_observable = !package && !gradient,
          .has_generic_forms = request.generic_forms != GenericForms::kNever && !package && !npu &&
                               std::ranges::all_of(frame_state.frames, can_be_shown),
          .has_python_frame = !package,
          .is_final = package,
          .is_serialized = package,
          .runs_on_device = npu,
          .has_fast_gather = !npu,
          .is_differentiated = gradient,
          .writes_to_copies = package || gradient,
          .inputs_are_disjoint = package,
          .reports_arithmetic_errors = !package,
          .needs_exact_bits = is_exact,
          .calls_host_for_exact_bits = is_exact && (!package || request.exports->has_numpy)};
}

}  // namespace stillframe::capture::core
