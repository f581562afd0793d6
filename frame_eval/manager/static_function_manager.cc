#include "frame_eval/manager/static_function_manager.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "frame_eval/capture/capture.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/hook/stack_guard.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/manager/stored_feedback.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/support/log.h"
#include "frame_eval/support/numpy.h"
#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using VariantList = std::vector<std::unique_ptr<Variant>>;

// Drops the variants that are stale, or whose guards can never hold again because a definition was
// replaced, as when a notebook's cell is run again. Returns the number of the second kind.
int DropUseless(VariantList& variants) {
  // Destroying a variant can run Python code, so the list is made consistent first.
  VariantList useless;
  for (std::unique_ptr<Variant>& variant : variants) {
    if (variant->pins == 0 && (variant->IsStale() || variant->inputs.IsObsolete()))
      useless.push_back(std::move(variant));
  }
  std::erase(variants, nullptr);
  return static_cast<int>(
      std::ranges::count_if(useless, [](const auto& variant) { return !variant->IsStale(); }));
}

// Backs off from compiling when variants keep dying, as they do if each call makes its own classes
// or functions. The start of a function is allowed more, since the likelier cause there is a person
// who edits and runs again.
bool IsTooSoon(StaticFunctionManager::Variants& variants, int position) {
  const int excess = std::clamp(variants.outlived - (position == 0 ? 256 : 8), 0, 16);
  if (++variants.misses <= 16 * excess * excess) return true;
  variants.misses = 0;
  return false;
}

// Records which lengths of short axes have changed since the plan was made. `inputs` must have
// passed its guards. Returns whether any short axis has kept its length so far.
bool NoteLengths(StaticFunctionManager::Variants& variants, const InputPlan& plan,
                 const LoadedInputs& inputs) {
  bool has_steady_one = false;
  for (const auto& [slot, first] : plan.short_axes) {
    const int64_t length = inputs.slots[slot];
    if (length != first) variants.changing_lengths.set(first);
    if (length != first && ir::IsShortAxis(length)) variants.changing_lengths.set(length);
    has_steady_one |= !variants.changing_lengths[first];
  }
  return has_steady_one;
}

// Counts a call. A variant that becomes hot is compiled again with its steady lengths as constants.
void NoteCall(StaticFunctionManager::Variants& variants, Variant& variant,
              const LoadedInputs& inputs) {
  if (!NoteLengths(variants, variant.inputs, inputs)) {
    variant.calls_until_hot = 0;
  } else if (--variant.calls_until_hot == 0 && variant.has_code()) {
    variants.is_hot = variant.superseded = true;
  }
}

// This polls, because a fork could leave a lock held for good.
void WaitForCompiler(StaticFunctionManager::Variants& variants) {
  const int64_t begun = variants.compilations_begun;
  if (variants.compiling_process != getpid()) variants.compiling_process = 0;
  while (variants.compiling_process != 0 && variants.compilations_begun == begun) {
    const ReleasedGil released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Names the variable that the input is, or is a part of.
std::string NameOf(const InputPlan& plan, int input, PyCodeObject* code) {
  const Source& source = plan.inputs[input].source;
  if (source.key) return ToString(source.key.get());
  if (source.parent > 0) return NameOf(plan, source.parent, code);
  const int locals = cpython::LocalSlotCount(code);
  const int slot = source.kind == Source::Kind::kClosure
                       ? locals - code->co_nfreevars + source.index
                       : source.index;
  return slot < locals ? ToString(cpython::SlotName(code, slot)) : "a loop's iterator";
}

// Names the input whose guard fails in the most variants.
std::string WhatKeptChanging(const VariantList& variants, PyCodeObject* code,
                             const FrameView& frame) {
  std::map<std::string, int> failures;
  // NOLINTNEXTLINE(modernize-loop-convert): a guard can run Python code, which may change the list.
  for (size_t i = 0; i < variants.size(); ++i) {
    const PinnedVariant pinned(variants[i].get());
    const Variant* variant = pinned.get();
    LoadedInputs loaded;
    const int input = variant->inputs.FailingInput(frame, loaded);
    ++failures[input >= 0 ? "`" + NameOf(variant->inputs, input, code) + "`"
                          : "a value that fixes structure"];
  }
  return std::ranges::max_element(failures, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

void LogFault(StaticFunctionManager::Entry& entry, const std::string& name,
              const std::string& fault) {
  if (std::exchange(entry.has_logged_fault, true)) return;
  Log(LogLevel::kError,
      absl::StrCat(name, " runs in the interpreter, after a fault in the compiler: ", fault,
                   "\nTo report it, stillframe.testing.dump_reproducer(\"bug.py\", function, "
                   "*args) writes a script that shows it."));
}

// Counts and logs the end of a compilation.
void NoteOutcome(StaticFunctionManager::Entry& entry, const Variant& variant,
                 const absl::Status& status, Stats& stats) {
  if (variant.has_code()) {
    ++(variant.is_from_disk ? stats.disk_hits : stats.compilations);
    const std::chrono::duration<double, std::milli> time = variant.compile_time;
    Log(LogLevel::kInfo,
        absl::StrFormat("%s %s in %.1f ms", variant.is_from_disk ? "loaded" : "compiled",
                        variant.name, time.count()));
  } else if (absl::IsResourceExhausted(status)) {
    Log(LogLevel::kInfo,
        variant.name + " runs in the interpreter, since too little memory is left");
  } else if (!status.ok()) {
    LogFault(entry, variant.name, std::string(status.message()));
  }
}

}  // namespace

StaticFunctionManager::StaticFunctionManager()
    : extra_index_(cpython::NewCodeExtra([](void* entry) {
        if (entry != nullptr) --Instance().entry_count_;
        delete static_cast<Entry*>(entry);
      })) {}

StaticFunctionManager& StaticFunctionManager::Instance() {
  static auto* const instance = new StaticFunctionManager;
  return *instance;
}

StaticFunctionManager::Entry& StaticFunctionManager::EntryFor(PyCodeObject* code) {
  if (void* found = cpython::CodeExtra(code, extra_index_)) return *static_cast<Entry*>(found);
  auto entry = std::make_unique<Entry>(code);
  // Decoding can run the garbage collector, and so let another thread get here first.
  if (void* found = cpython::CodeExtra(code, extra_index_)) return *static_cast<Entry*>(found);
  if (!cpython::SetCodeExtra(code, extra_index_, entry.get())) throw std::bad_alloc();
  ++entry_count_;
  return *entry.release();
}

StaticFunctionManager::Entry* StaticFunctionManager::TryEntryFor(PyCodeObject* code) {
  try {
    return &EntryFor(code);
  } catch (const std::bad_alloc&) {
    DropError();
    return nullptr;
  }
}

capture::core::CapturedRegion StaticFunctionManager::Capture(
    PyCodeObject* code, int position, const FrameView& frame,
    capture::core::CaptureRequest request) {
  request.is_hot |= forces_heat;
  // Capture calls NumPy's Python code, which must not be captured in turn under `--include numpy`.
  AddPauses(1);
  const absl::Cleanup resume = [] { AddPauses(-1); };
  NoticeNumpy();
  std::set<Entry*> consulted;
  std::vector<PyRef> kept;
  const auto find_profile = [&](PyCodeObject* wanted) -> CodeProfile& {
    Entry& entry = EntryFor(wanted);
    if (request.origin == Origin::kSampled && consulted.insert(&entry).second) {
      kept.push_back(PyRef::Borrow(AsObject(wanted)));
      RecallFeedback(entry);
    }
    return entry.profile;
  };
  capture::core::CapturedRegion region =
      capture::CaptureRegion(find_profile(code), position, frame, request, find_profile);
  for (Entry* entry : consulted) RememberFeedback(*entry);
  return region;
}

PinnedVariant StaticFunctionManager::VariantFor(Entry& entry, int position, const FrameView& frame,
                                                const Options& options, LoadedInputs& inputs,
                                                Stats& stats, Policy& policy) {
  // Code with no fallback must be compiled, so the usual limits are waived for it.
  if (!options.has_no_fallback && IsShortOfStack()) return PinnedVariant();
  Recorder* recorder = Recorder::Active();
  Variants& variants =
      recorder != nullptr ? recorder->VariantsAt(entry, position) : entry.by_position[position];
  const int64_t begun = variants.compilations_begun;
  const bool was_compiling = variants.compiling_process != 0;
  for (size_t tried = 0, index = variants.last_used; tried < variants.all.size();
       ++tried, ++index) {
    if (index >= variants.all.size()) index = 0;
    PinnedVariant variant(variants.all[index].get());
    if (variant.get()->IsStale() || variant.get()->code_options != options.code_options) continue;
    const InputPlan& plan = variant.get()->inputs;
    if (plan.FailingInput(frame, inputs) >= 0) continue;
    if (!plan.AdmitsValues(inputs)) {
      NoteLengths(variants, plan, inputs);
      continue;
    }
    if (!plan.AdmitsLifetimes(frame, inputs)) continue;
    if (variant.get()->calls_until_hot > 0) NoteCall(variants, *variant.get(), inputs);
    variants.last_used = index;
    if (variant.get()->job == nullptr || !variant.get()->job->is_done()) return variant;
    // Logging may run any code, so the guards are checked again.
    NoteOutcome(entry, *variant.get(), variant.get()->TakeCode(), stats);
    return VariantFor(entry, position, frame, options, inputs, stats, policy);
  }
  inputs.objects.Clear();
  if (variants.closed && !options.has_no_fallback) return PinnedVariant();
  if (was_compiling) {
    WaitForCompiler(variants);
    return VariantFor(entry, position, frame, options, inputs, stats, policy);
  }
  if (options.code_options.origin == Origin::kSampled) RecallFeedback(entry);
  std::optional<capture::core::CaptureLimits> limits;
  if (!policy.MayCapture(variants, limits) ||
      (!options.has_no_fallback && !runtime::HasHeadroom(tuning::kHeadroomForCompiler)))
    return PinnedVariant();
  const Time start = Clock::now();
  PinnedVariant added = AddVariant(variants, entry.profile.bytecode.code(), position, frame,
                                   options, begun, limits, stats, policy);
  time_in_compiler += Clock::now() - start;
  if (added.get() == nullptr) {
    return variants.compilations_begun != begun
               ? VariantFor(entry, position, frame, options, inputs, stats, policy)
               : PinnedVariant();
  }
  // Another thread may have changed a global in the meantime.
  return added.get()->inputs.Load(frame, inputs) ? std::move(added) : PinnedVariant();
}

PinnedVariant StaticFunctionManager::AddVariant(
    Variants& variants, PyCodeObject* code, int position, const FrameView& frame,
    const Options& options, int64_t begun,
    const std::optional<capture::core::CaptureLimits>& limits, Stats& stats, Policy& policy) {
  if (StackBytesLeft() < tuning::kStackForCompiler) {
    PinnedVariant added;
    CallOnNewStack([&] {
      added = AddVariant(variants, code, position, frame, options, begun, limits, stats, policy);
      return nullptr;
    });
    DropError();
    return added;
  }
  std::string name = ToString(code->co_qualname);
  if (position != 0) absl::StrAppend(&name, " from line ", ProfileOf(code).bytecode[position].line);
  variants.outlived += DropUseless(variants.all);
  if (!options.has_no_fallback && IsTooSoon(variants, position)) return PinnedVariant();
  if (variants.all.size() >= tuning::kMostVariants && options.has_no_fallback) {
    variants.all.front()->superseded = true;
  } else if (variants.all.size() >= tuning::kMostVariants) {
    variants.closed = true;
    Log(LogLevel::kWarning,
        absl::StrCat(name, " has been compiled for ", tuning::kMostVariants,
                     " sets of types, since ", WhatKeptChanging(variants.all, code, frame),
                     " kept changing; calls with others run in the interpreter"));
    return PinnedVariant();
  }
  const Time start = Clock::now();
  const CodeOptions code_options = options.code_options;
  try {
    const AccountScope kept;
    Recorder* recorder = Recorder::Active();
    if (recorder != nullptr) recorder->Charge(recorder->compiling);
    if (variants.hints == nullptr) variants.hints = std::make_unique<capture::core::LastingHints>();
    const int64_t interruptions = CountOfInterruptions();
    Compilation compilation(
        Capture(
            code, position, frame,
            {.origin = code_options.origin,
             .generalizes =
                 !options.has_no_fallback && variants.all.size() >= tuning::kMostSpecialVariants,
             .has_other_variant = !variants.all.empty(),
             .is_for_npu = code_options.is_for_npu(),
             .fastmath = code_options.fastmath,
             .is_hot = variants.is_hot || code_options.origin == Origin::kSampled,
             .generic_forms = options.has_no_fallback || recorder != nullptr
                                  ? capture::core::GenericForms::kNever
                                  : generic_forms,
             .changing_lengths = variants.changing_lengths,
             .limits = limits,
             .hints = code_options.origin == Origin::kSampled ? variants.hints.get() : nullptr}),
        name, code_options);
    const Duration taken = Clock::now() - start;
    const std::optional<Schedule> schedule = policy.ScheduleOf(compilation.variant(), taken);
    // An interrupted capture is discarded: it may have mistaken the interruption for a failure.
    if (CountOfInterruptions() != interruptions || variants.compilations_begun != begun ||
        !schedule.has_value())
      return PinnedVariant();
    if (recorder != nullptr && compilation.status().ok()) recorder->Add(compilation);
    ++variants.compilations_begun;
    variants.time_profiled = {};
    variants.compiling_process = getpid();
    absl::Cleanup finish = [&] { variants.compiling_process = 0; };
    std::unique_ptr<Variant> variant =
        schedule == Schedule::kAtOnce
            ? compilation.Finish()
            : compilation.FinishLater(
                  schedule == Schedule::kWhenIdle ? Priority::kIdle : Priority::kUsual,
                  schedule == Schedule::kAwaited);
    std::move(finish).Invoke();
    variant->compile_time = Clock::now() - start;
    variants.last_used = variants.all.size();
    PinnedVariant added(variants.all.emplace_back(std::move(variant)).get());
    policy.NoteAdded(*added.get());
    const bool is_ready = added.get()->job != nullptr && added.get()->job->is_done();
    NoteOutcome(EntryFor(code), *added.get(),
                is_ready ? added.get()->TakeCode() : compilation.status(), stats);
    return added;
  } catch (const capture::core::OverLimit& limit) {
    policy.NoteOverLimit(limit, Clock::now() - start);
    return PinnedVariant();
  } catch (const std::bad_alloc&) {
    variants.closed = true;
    DropError();
    return PinnedVariant();
  } catch (const std::exception& fault) {
    variants.closed = true;
    DropError();
    LogFault(EntryFor(code), name, fault.what());
    return PinnedVariant();
  }
}

}  // namespace stillframe
