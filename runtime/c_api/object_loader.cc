#include "runtime/c_api/object_loader.h"

#include <elf.h>
#include <sys/mman.h>

#include <cstring>

#include "runtime/imports.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

// Each symbol gets a stub, which serves as both its GOT entry and its PLT entry: the address, and
// an indirect jump through that address.
struct Stub {
  uint64_t address;
  std::array<uint8_t, 8> jump = {0xff, 0x25, 0xf2, 0xff, 0xff, 0xff};
};

template <typename Entry>
std::vector<Entry> EntriesAt(std::string_view object, uint64_t offset, uint64_t bytes) {
  const std::string_view part = object.substr(std::min(offset, object.size()), bytes);
  std::vector<Entry> entries(part.size() / sizeof(Entry));
  part.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

// The compiler's objects have no writeable data, so one read-only, executable mapping holds all
// their sections.
class LoadedObject final : public CpuProgram {
 public:
  LoadedObject() = default;
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject() override {
    if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
  }

  absl::Status Load(std::string_view object) {
    const auto header = EntriesAt<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr));
    if (header.empty() || header[0].e_machine != EM_X86_64)
      return absl::InvalidArgumentError("its code is no x86-64 object");
    sections_ =
        EntriesAt<Elf64_Shdr>(object, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
    const auto table = std::ranges::find(sections_, SHT_SYMTAB, &Elf64_Shdr::sh_type);
    if (table == sections_.end()) return absl::InvalidArgumentError("its code has no symbols");
    const auto symbols = EntriesAt<Elf64_Sym>(object, table->sh_offset, table->sh_size);
    SF_TRY(Place(object, symbols.size()));
    for (size_t i = 1; i < symbols.size(); ++i)
      SF_TRY(Resolve(symbols[i], &object[sections_[table->sh_link].sh_offset + symbols[i].st_name],
                     stubs()[i]));
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || (sections_[section.sh_info].sh_flags & SHF_ALLOC) == 0)
        continue;
      for (const Elf64_Rela& entry :
           EntriesAt<Elf64_Rela>(object, section.sh_offset, section.sh_size))
        SF_TRY(Relocate(entry, sections_[section.sh_info].sh_addr,
                        symbols[ELF64_R_SYM(entry.r_info)]));
    }
    if (mprotect(memory_, bytes_, PROT_READ | PROT_EXEC) != 0)
      return absl::UnimplementedError("this process may not map code");
    return function_ != nullptr ? absl::OkStatus()
                                : absl::InvalidArgumentError("its code has no entry");
  }

 private:
  Stub* stubs() const { return static_cast<Stub*>(memory_); }

  absl::Status Place(std::string_view object, size_t symbols) {
    bytes_ = symbols * sizeof(Stub);
    for (Elf64_Shdr& section : sections_) {
      if ((section.sh_flags & SHF_ALLOC) == 0) continue;
      const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
      section.sh_addr = (bytes_ + alignment - 1) / alignment * alignment;
      bytes_ = section.sh_addr + section.sh_size;
    }
    memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory_ == MAP_FAILED)
      return absl::ResourceExhaustedError("there is no memory for its code");
    for (Elf64_Shdr& section : sections_) {
      section.sh_addr += std::bit_cast<uint64_t>(memory_);
      if ((section.sh_flags & SHF_ALLOC) != 0 && section.sh_type != SHT_NOBITS)
        object.copy(std::bit_cast<char*>(section.sh_addr), section.sh_size, section.sh_offset);
    }
    return absl::OkStatus();
  }

  absl::Status Resolve(const Elf64_Sym& symbol, std::string_view name, Stub& stub) {
    static const auto* const kImports = new std::vector(Imports());
    stub = {symbol.st_value +
            (symbol.st_shndx < sections_.size() ? sections_[symbol.st_shndx].sh_addr : 0)};
    if (name == kRegionSymbol) function_ = std::bit_cast<RegionFunction>(stub.address);
    if (symbol.st_shndx != SHN_UNDEF) return absl::OkStatus();
    const auto import =
        std::ranges::find_if(*kImports, [name](const Import& any) { return any.name == name; });
    if (import == kImports->end())
      return absl::InvalidArgumentError("its code needs `" + std::string(name) +
                                        "`, which this release lacks");
    stub.address = std::bit_cast<uint64_t>(import->address);
    return absl::OkStatus();
  }

  absl::Status Relocate(const Elf64_Rela& entry, uint64_t section, const Elf64_Sym& symbol) const {
    const Stub& stub = stubs()[ELF64_R_SYM(entry.r_info)];
    const uint64_t place = section + entry.r_offset;
    const auto write = [&](uint64_t value, size_t bytes) {
      value += entry.r_addend;
      std::memcpy(std::bit_cast<void*>(place), &value, bytes);
      return absl::OkStatus();
    };
    switch (ELF64_R_TYPE(entry.r_info)) {
      case R_X86_64_64:
        return write(stub.address, 8);
      case R_X86_64_PC32:
      case R_X86_64_PLT32:
        return write(
            (symbol.st_shndx == SHN_UNDEF ? std::bit_cast<uint64_t>(&stub.jump) : stub.address) -
                place,
            4);
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX:
        return write(std::bit_cast<uint64_t>(&stub.address) - place, 4);
      default:
        return absl::InvalidArgumentError("its code has an unknown relocation");
    }
  }

  std::vector<Elf64_Shdr> sections_;
  void* memory_ = MAP_FAILED;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CpuProgram>> LoadObject(std::string_view object) {
  auto loaded = std::make_unique<LoadedObject>();
  SF_TRY(loaded->Load(object));
  return loaded;
}

}  // namespace stillframe::runtime
