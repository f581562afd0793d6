# Cross-compiles the NPU's firmware into two files that the host's libraries embed: the monitor,
# which is a whole program, and the library that each compiled program is linked with.

set(firmware_folder ${PROJECT_BINARY_DIR}/firmware)
file(MAKE_DIRECTORY ${firmware_folder})
file(READ ${CMAKE_CURRENT_LIST_DIR}/compile_flags.txt firmware_flags)
string(REGEX MATCHALL "[^\n]+" firmware_flags "${firmware_flags}")

function(stillframe_firmware output sources)
  file(GLOB sources CONFIGURE_DEPENDS ${sources})
  set(objects)
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    set(object ${firmware_folder}/${stem}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${HEXAGON_COMPILER} ${firmware_flags} $<$<BOOL:${STILLFRAME_DEVELOPER}>:-Werror>
              -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_flags.txt DEPFILE ${object}.d
      WORKING_DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR} COMMAND_EXPAND_LISTS)
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(OUTPUT ${firmware_folder}/${output}
    COMMAND ${HEXAGON_LINKER} ${ARGN} ${objects} -o ${firmware_folder}/${output} DEPENDS ${objects})
endfunction()

stillframe_firmware(monitor.elf ${CMAKE_CURRENT_LIST_DIR}/*.cc -static --strip-all)
stillframe_firmware(library.elf ${CMAKE_CURRENT_LIST_DIR}/library/*.cc --relocatable)
add_custom_target(stillframe_firmware
  DEPENDS ${firmware_folder}/monitor.elf ${firmware_folder}/library.elf)

# The source finds the file's path in SF_EMBEDDED_FILE.
function(stillframe_embed target source file)
  add_dependencies(${target} stillframe_firmware)
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS SF_EMBEDDED_FILE="${firmware_folder}/${file}"
    OBJECT_DEPENDS ${firmware_folder}/${file})
endfunction()
