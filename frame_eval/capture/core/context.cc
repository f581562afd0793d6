#include "frame_eval/capture/core/context.h"

#include <utility>

namespace stillframe::capture::core {

Context::Context(const FrameView& frame, const CaptureRequest& request, RetryHints& hints,
                 ProfileFinder find_profile, InputReader::KnownTest is_known)
    : request(request),
      policy(PolicyFor(request)),
      hints(hints),
      find_profile(find_profile),
      builder(region_.graph.get()),
      values(builder),
      inputs(frame, builder, values, request, hints, is_known),
      locals(policy, hints, values),
      heap(values),
      path(builder, values, heap),
      graph(region_, builder, heap, path),
      deopt_points(path, heap, locals, hints, *region_.graph),
      deopt(request, policy, builder, heap, path, locals, graph, deopt_points),
      objects(*this, values) {}

void Context::Begin(State state) {
  deopt_points.Provide(state);
  policy = PolicyFor(request, state.frame_state);
  path.Begin(std::move(state));
  graph.BeginInstruction();
  objects.BeginInstruction();
}

States Context::Abandon(const Bailout& bailout) {
  deopt.ExitFor(bailout);
  return path.TakeForks();
}

CapturedRegion Context::Finish() {
  region_.inputs = inputs.TakePlan();
  region_.exported = std::move(inputs.exported);
  return std::move(region_);
}

}  // namespace stillframe::capture::core
