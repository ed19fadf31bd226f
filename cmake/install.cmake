# What `cmake --install` and the wheel hold. Both bring along the libraries that they need, and so run without .env.

# Each further argument is an installed file and where it finds the libraries, as scripts/bundle.py takes them.
function(install_libraries folder)
  list(JOIN ARGN "\" \"" binaries)
  install(CODE "
    file(REAL_PATH \"\${CMAKE_INSTALL_PREFIX}\" prefix)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${ENVIRONMENT}/bin/python\" -I
      \"${PROJECT_SOURCE_DIR}/scripts/bundle.py\" \"\$ENV{DESTDIR}\${prefix}\" \"${folder}\" \"${binaries}\")")
endfunction()

if(SKBUILD)
  install(TARGETS onnxql_python DESTINATION onnxql)
  # The program itself goes on PATH: a launcher in Python would take longer to start than most queries take.
  install(TARGETS onnxql DESTINATION ${SKBUILD_SCRIPTS_DIR})
  set(python "python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
  set(package_folders lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages .)
  list(TRANSFORM package_folders REPLACE ".+" "$ORIGIN/../\\0/onnxql/lib")
  list(JOIN package_folders : program_path)
  install_libraries(onnxql/lib "onnxql/$<TARGET_FILE_NAME:onnxql_python>" "$ORIGIN/lib"
                    "${SKBUILD_SCRIPTS_DIR}/onnxql" "${program_path}")
  return()
endif()

add_library(onnxql_library SHARED)
foreach(layer base storage query engine)
  target_sources(onnxql_library PRIVATE $<TARGET_OBJECTS:onnxql_${layer}>)
endforeach()
set_target_properties(onnxql_library PROPERTIES OUTPUT_NAME onnxql EXPORT_NAME onnxql
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(onnxql_library PRIVATE onnxql_engine)
target_link_options(onnxql_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
                    LINKER:-Bsymbolic-functions LINKER:--no-undefined)
target_compile_features(onnxql_library INTERFACE cxx_std_23)

install(TARGETS onnxql DESTINATION bin)
install(TARGETS onnxql_library EXPORT onnxql DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/onnxql DESTINATION include)
install(EXPORT onnxql NAMESPACE onnxql:: FILE onnxqlConfig.cmake DESTINATION lib/cmake/onnxql)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(onnxqlConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/onnxqlConfigVersion.cmake DESTINATION lib/cmake/onnxql)
install_libraries(lib/onnxql bin/onnxql "$ORIGIN/../lib/onnxql" "lib/$<TARGET_FILE_NAME:onnxql_library>" "$ORIGIN/onnxql")
