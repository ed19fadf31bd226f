# nanobind's sources serve every Python, so they need not be installed for the one that is built for.
file(GLOB nanobind_folders ${ENVIRONMENT}/lib/python3.*/site-packages/nanobind/cmake)
find_package(nanobind 2 CONFIG REQUIRED PATHS ${nanobind_folders})

# Debian's pyconfig.h includes a file below /usr/include, which conda's compiler does not search.
add_compile_options("SHELL:-idirafter /usr/include")

# build/python is the package as it is installed, for PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/onnxql)
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/onnxql onnxql/*.*)
foreach(name IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/onnxql/${name} ${package}/${name} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(onnxql_python NB_DOMAIN onnxql NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(onnxql_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(onnxql_python PRIVATE onnxql_engine)
# It exports nothing but its entry point, so it cannot mix with another module's ONNX or protobuf.
target_link_options(onnxql_python PRIVATE LINKER:--exclude-libs,ALL)
