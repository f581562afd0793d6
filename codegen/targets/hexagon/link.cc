#include "codegen/targets/hexagon/link.h"

#include "absl/strings/str_cat.h"
#include "runtime/platform/subprocess.h"
#include "runtime/status.h"

namespace stillframe::codegen::hexagon {

SF_EMBED(FirmwareLibrary)

absl::StatusOr<std::string> Link(const std::string& linker, const std::string& object) {
  using runtime::Descriptor;
  using runtime::MemoryFile;
  using runtime::PathOfFile;
  // The script asserts that the image needs no relocation, since the device does none.
  const Descriptor script =
      MemoryFile(absl::StrCat(R"(SECTIONS {
    .text 0 : { *()",
                              kEntrySection, R"() *(.text .text.* .rodata .rodata.*) }
    .unwanted : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.* .got) }
    .rela.dyn : { *(.rela.dyn) }
    /DISCARD/ : { *(.eh_frame .comment .note.* .dynamic .dynsym .dynstr .hash .gnu.hash) }
    ASSERT(SIZEOF(.unwanted) + SIZEOF(.rela.dyn) == 0, "the code holds an address")
  })"));
  const Descriptor image = MemoryFile();
  const Descriptor messages = MemoryFile();
  const Descriptor code = MemoryFile(object);
  const Descriptor library = MemoryFile(FirmwareLibrary());
  SF_LET(child, runtime::Spawn({linker, "-static", "-pie", "--gc-sections", "--threads=1",
                                "--oformat=binary", absl::StrCat("--entry=", kEntrySymbol), "-T",
                                PathOfFile(0), PathOfFile(3), PathOfFile(4), "-o", "-"},
                               {script.number(), image.number(), messages.number(), code.number(),
                                library.number()}));
  const bool has_succeeded = runtime::WaitFor(child);
  std::string bytes = runtime::ContentsOf(image);
  if (has_succeeded && !bytes.empty()) return bytes;
  return absl::InternalError(absl::StrCat(linker, " has failed: ", runtime::ContentsOf(messages)));
}

}  // namespace stillframe::codegen::hexagon
