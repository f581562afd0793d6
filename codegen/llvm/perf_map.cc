#include "codegen/llvm/perf_map.h"

#include <fcntl.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Object/SymbolSize.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "codegen/llvm/region_emitter.h"

namespace stillframe::codegen {
namespace {

struct Function {
  std::string name;
  uint64_t offset;
  uint64_t size;
};

// All functions are in one section, which is loaded whole, so their offsets still hold in memory.
std::vector<Function> FunctionsOf(const std::string& object) {
  using llvm::cantFail;
  const auto file = cantFail(llvm::object::ObjectFile::createELFObjectFile({object, ""}));
  std::vector<Function> functions;
  for (const auto& [symbol, size] : llvm::object::computeSymbolSizes(*file)) {
    if (cantFail(symbol.getType()) == llvm::object::SymbolRef::ST_Function)
      functions.push_back({cantFail(symbol.getName()).str(), cantFail(symbol.getValue()), size});
  }
  return functions;
}

}  // namespace

void AddToPerfMap(const std::string& object, const void* entry, const std::string& region_name) {
  const std::vector<Function> functions = FunctionsOf(object);
  const uint64_t start = reinterpret_cast<uint64_t>(entry) -
                         std::ranges::find(functions, kRegionSymbol, &Function::name)->offset;
  std::string lines;
  for (const auto& [name, offset, size] : functions) {
    // A large region is split into several functions, whose names start with the region's symbol.
    const std::string& shown = name.starts_with(kRegionSymbol) ? region_name : name;
    absl::StrAppend(&lines, absl::Hex(start + offset), " ", absl::Hex(size),
                    " sf::", absl::StrReplaceAll(shown, {{"\n", " "}}), "\n");
  }
  const int map = open(absl::StrCat("/tmp/perf-", getpid(), ".map").c_str(),
                       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (map < 0) return;
  std::ignore = write(map, lines.data(), lines.size());
  close(map);
}

}  // namespace stillframe::codegen
