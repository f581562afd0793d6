#include "codegen/llvm/parts.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/fast_path_emitter.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

constexpr std::array<std::string_view, 5> kLongCalls = {"sf.launch", "sf.perform", "sf.allocate",
                                                        "sf.matmul", "sf.call_core_loop"};
constexpr std::string_view kBundleMark = "bundle\n";

bool IsLongCall(std::string_view callee) { return llvm::is_contained(kLongCalls, callee); }
bool IsSharedFastPath(std::string_view callee) {
  return callee.starts_with(SharedFastPaths::kSymbol);
}
bool IsEitherCall(std::string_view callee) {
  return IsLongCall(callee) || IsSharedFastPath(callee);
}

size_t CountCalls(llvm::ArrayRef<llvm::BasicBlock*> blocks, bool (*counts)(std::string_view)) {
  size_t calls = 0;
  for (const llvm::BasicBlock* block : blocks) {
    calls += llvm::count_if(*block, [&](const llvm::Instruction& instruction) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      return call != nullptr && counts(call->getCalledOperand()->getName());
    });
  }
  return calls;
}

// Whether the blocks have so many calls that their other instructions take little of the time.
bool IsDominatedByCalls(llvm::ArrayRef<llvm::BasicBlock*> blocks) {
  size_t size = 0;
  for (const llvm::BasicBlock* block : blocks) size += block->size();
  return size <= CountCalls(blocks, IsEitherCall) * tuning::kInstructionsPerLongCall;
}

Effort EffortFor(llvm::Function& function, bool is_hurried) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  const auto blocks = llvm::to_vector(llvm::make_pointer_range(function));
  const bool has_busy_loop = !llvm::all_of(loops.getLoopsInPreorder(), [](llvm::Loop* loop) {
    return IsDominatedByCalls(loop->getBlocks());
  });
  if (has_busy_loop) return Effort::kFull;
  // A function with few long calls of its own has few fast paths in line that could gain.
  if (is_hurried || CountCalls(blocks, IsSharedFastPath) >
                        (4 * CountCalls(blocks, IsLongCall)) + tuning::kMostOperationsWhollyInline)
    return Effort::kLeast;
  return IsDominatedByCalls(blocks) ? Effort::kFastSelection : Effort::kFull;
}

}  // namespace

FunctionCache::Entry FunctionCache::Find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found != entries_.end()) return found->second;
  const std::string_view kind =
      std::holds_alternative<ir::Kernel>(key) ? "sf.kernel" : SharedFastPaths::kSymbol;
  return {absl::StrCat(std::string(kind), ".", ++symbols_)};
}

void FunctionCache::Add(const std::map<std::string, Key>& functions, const SharedObject& object) {
  const std::scoped_lock lock(mutex_);
  bytes_ += object->size();
  if (bytes_ > tuning::kMostStoredKernelBytes) {
    entries_.clear();
    bytes_ = object->size();
  }
  for (const auto& [symbol, key] : functions) entries_.emplace(key, Entry{symbol, object});
}

std::optional<Partition> Partition::Of(llvm::Module& module, const EmittedKernels& kernels,
                                       FunctionCache& store, int threads) {
  if (module.getInstructionCount() < tuning::kLeastModuleToCut) return std::nullopt;
  std::vector<std::pair<FunctionCache::Key, llvm::Function*>> cached(kernels.begin(),
                                                                     kernels.end());
  size_t shared_calls = 0;
  for (llvm::Function& function : module) {
    if (!IsSharedFastPath(function.getName())) continue;
    cached.emplace_back(function.getName().str(), &function);
    shared_calls += function.getNumUses();
  }
  Partition partition;
  std::map<const llvm::Function*, const FunctionCache::Key*> keys;
  for (const auto& [key, function] : cached) {
    const auto [symbol, object] = store.Find(key);
    function->setName(symbol);
    keys[function] = &key;
    if (object == nullptr) continue;
    function->deleteBody();
    if (!llvm::is_contained(partition.stored, object)) partition.stored.push_back(object);
  }
  Prepare(module);

  const size_t enough = std::max<size_t>(module.getInstructionCount() / (2 * threads),
                                         tuning::kLeastSizeOfModulePart);
  std::vector<Part>& parts = partition.parts;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setLinkage(llvm::Function::ExternalLinkage);
    function.setDSOLocal(false);
    const bool is_cached = keys.contains(&function);
    const Effort effort =
        is_cached ? Effort::kFull
                  : EffortFor(function, shared_calls > tuning::kMostOperationsToOptimize);
    const auto open = std::ranges::find_if(parts, [&](const Part& part) {
      return part.size < enough && part.effort == effort && part.keys.empty() != is_cached;
    });
    Part& part = open != parts.end() ? *open : parts.emplace_back(Part{.effort = effort});
    part.functions.push_back(function.getName().str());
    if (is_cached) part.keys.emplace(part.functions.back(), *keys[&function]);
    part.size += function.getInstructionCount();
  }
  for (const auto& [key, function] : cached) function->setDSOLocal(false);
  std::ranges::sort(parts, std::greater(), &Part::size);
  llvm::raw_string_ostream stream(partition.bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return partition;
}

absl::StatusOr<llvm::Module*> Partition::Open(const Part& part, llvm::LLVMContext& context) const {
  context.setDiscardValueNames(true);
  auto read = llvm::getLazyBitcodeModule({bitcode, ""}, context);
  if (!read) return absl::InternalError(llvm::toString(read.takeError()));
  llvm::Module* module = read->release();
  for (llvm::Function& function : *module) {
    if (!llvm::is_contained(part.functions, function.getName())) function.deleteBody();
  }
  if (llvm::Error error = module->materializeAll())
    return absl::InternalError(llvm::toString(std::move(error)));
  for (llvm::GlobalVariable& constant : llvm::make_early_inc_range(module->globals())) {
    if (constant.use_empty()) constant.eraseFromParent();
  }
  return module;
}

std::string Bundle(const std::vector<SharedObject>& objects) {
  std::string bundle(kBundleMark);
  for (const SharedObject& object : objects) {
    const size_t size = object->size();
    bundle.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(*object);
  }
  return bundle;
}

std::vector<std::string_view> ObjectsOf(std::string_view bundle) {
  if (!bundle.starts_with(kBundleMark)) return {bundle};
  std::vector<std::string_view> objects;
  size_t size = 0;
  for (size_t next = kBundleMark.size(); next + sizeof(size) <= bundle.size();
       next += sizeof(size) + objects.back().size()) {
    std::memcpy(&size, bundle.data() + next, sizeof(size));
    objects.push_back(bundle.substr(next + sizeof(size), size));
  }
  return objects;
}

}  // namespace stillframe::codegen
