#include "frame_eval/manager/static_function_manager.h"

#include <exception>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/capture.h"
#include "frame_eval/manager/stack_guard.h"
#include "frame_eval/support/log.h"

namespace stillframe {
namespace {

constexpr size_t kMostVariants = 64;

}  // namespace

StaticFunctionManager::StaticFunctionManager()
    : extra_index_(_PyEval_RequestCodeExtraIndex([](void* entry) {
        if (entry != nullptr) --Instance().entry_count_;
        delete static_cast<Entry*>(entry);
      })) {}

StaticFunctionManager& StaticFunctionManager::Instance() {
  static auto* const instance = new StaticFunctionManager;
  return *instance;
}

StaticFunctionManager::Entry& StaticFunctionManager::EntryFor(PyCodeObject* code) {
  void* found = nullptr;
  if (_PyCode_GetExtra(AsObject(code), extra_index_, &found) == 0 && found != nullptr)
    return *static_cast<Entry*>(found);
  auto entry = std::make_unique<Entry>(code);
  // Decoding can run the garbage collector, and so let another thread get here first.
  if (_PyCode_GetExtra(AsObject(code), extra_index_, &found) == 0 && found != nullptr)
    return *static_cast<Entry*>(found);
  if (_PyCode_SetExtra(AsObject(code), extra_index_, entry.get()) < 0) throw std::bad_alloc();
  ++entry_count_;
  return *entry.release();
}

trace::Capture StaticFunctionManager::Capture(PyCodeObject* code, int position,
                                              const FrameView& frame) {
  return capture::CaptureRegion(
      ProfileOf(code), position, frame,
      [this](PyCodeObject* callee) -> trace::CodeProfile& { return ProfileOf(callee); });
}

Variant* StaticFunctionManager::VariantFor(PyCodeObject* code, int position, const FrameView& frame,
                                           LoadedInputs& inputs, Stats& stats) {
  Variants& variants = EntryFor(code).by_position[position];
  const size_t count = variants.all.size();
  for (size_t tried = 0, index = variants.last_used; tried < count; ++tried, ++index) {
    if (index >= count) index = 0;
    Variant& variant = *variants.all[index];
    if (variant.superseded || !variant.inputs.Load(frame, inputs)) continue;
    variants.last_used = index;
    return &variant;
  }
  Variant* added = variants.closed ? nullptr : AddVariant(variants, code, position, frame);
  if (added == nullptr) return nullptr;
  stats.compilations += added->code != nullptr ? 1 : 0;
  // Another thread may have changed a global in the meantime.
  return added->inputs.Load(frame, inputs) ? added : nullptr;
}

Variant* StaticFunctionManager::AddVariant(Variants& variants, PyCodeObject* code, int position,
                                           const FrameView& frame) {
  if (StackBytesLeft() < kStackForCompiler) {
    Variant* added = nullptr;
    CallOnNewStack([&] {
      added = AddVariant(variants, code, position, frame);
      return nullptr;
    });
    PyErr_Clear();
    return added;
  }
  std::string name = ToString(code->co_qualname);
  if (position != 0) absl::StrAppend(&name, " from line ", ProfileOf(code).bytecode[position].line);
  if (variants.all.size() >= kMostVariants) {
    variants.closed = true;
    Log(LogLevel::kWarning,
        absl::StrCat(name, " has been compiled for ", kMostVariants,
                     " sets of types; calls with others run in the interpreter"));
    return nullptr;
  }
  try {
    std::unique_ptr<Variant> variant = Compile(Capture(code, position, frame), name);
    variants.last_used = variants.all.size();
    return variants.all.emplace_back(std::move(variant)).get();
  } catch (const std::exception& fault) {
    variants.closed = true;
    PyErr_Clear();
    Log(LogLevel::kError,
        absl::StrCat(name,
                     " runs in the interpreter, after a fault in the compiler: ", fault.what()));
    return nullptr;
  }
}

}  // namespace stillframe
