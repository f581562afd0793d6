#include "frame_eval/dispatch/call_record.h"

#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/manager/recorder.h"

namespace stillframe {
namespace {

bool MayGiveUp(const Options& options) {
  return retires && !options.whole_graph && !options.has_no_fallback &&
         !options.code_options.is_for_npu();
}

}  // namespace

bool IsCompared(const Options& options) {
  const CodeOptions& code = options.code_options;
  return MayGiveUp(options) && (!code.fastmath || code.origin != Origin::kDecorated) &&
         !code.polls_always && Recorder::Active() == nullptr;
}

CallRecord::CallRecord(cpython::Frame frame, const CodeProfile& profile, const Options& given,
                       Stats& counts, Watch* accelerated)
    : options(given),
      stats(counts),
      watch(accelerated),
      root(profile),
      other_hook(FrameInterceptor::OtherHook(frame.thread())),
      may_give_up(MayGiveUp(given)),
      is_compared(IsCompared(given)) {}

}  // namespace stillframe
