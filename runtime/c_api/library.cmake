# libstillframe_runtime, its header and its CMake package, as the component `runtime`.

include(GNUInstallDirs)

file(GLOB c_api_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cc)
add_library(stillframe_c_library SHARED ${c_api_sources})
stillframe_compile_together(stillframe_c_library ${c_api_sources})
set_target_properties(stillframe_c_library PROPERTIES
  OUTPUT_NAME stillframe_runtime EXPORT_NAME runtime SOVERSION 1
  PUBLIC_HEADER ${CMAKE_CURRENT_LIST_DIR}/stillframe.h)
target_link_libraries(stillframe_c_library PRIVATE stillframe_runtime stillframe_c_dependencies)
# The library must never be unloaded, because its worker threads run until the process ends.
target_link_options(stillframe_c_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:-z,nodelete)

install(TARGETS stillframe_c_library EXPORT Stillframe
  LIBRARY COMPONENT runtime ${runtime_install} PUBLIC_HEADER COMPONENT runtime ${runtime_install}
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Stillframe NAMESPACE Stillframe:: FILE StillframeConfig.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Stillframe COMPONENT runtime ${runtime_install})
