cmake_minimum_required(VERSION 4.4)
if(SKBUILD)
  include(cmake/environment.cmake)
endif()
project(onnxql VERSION 0.1.0 DESCRIPTION "A graph database for ONNX models" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "onnxql needs GCC 16. `make env` installs it.")
endif()

set(CMAKE_CXX_STANDARD 23)  # The newest that GCC 16 does not treat as a draft.
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# The same objects go into the program, the shared library and the Python extension.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-fno-semantic-interposition -Wall -Wextra -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  cmake_path(GET MOLD PARENT_PATH mold_folder)  # It need not be on PATH.
  # mold cannot read the linker script through which GCC adds libatomic, which nothing here needs.
  add_link_options(-fuse-ld=mold -B${mold_folder} $<$<CXX_COMPILER_ID:GNU>:-fno-link-libatomic>)
endif()

find_package(Threads REQUIRED)
find_package(protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(utf8proc CONFIG REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)
find_library(SQLITE_LIBRARY sqlite3 REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
find_path(HEADER_LIBRARIES boost/graph/compressed_sparse_row_graph.hpp REQUIRED)
cmake_path(GET HEADER_LIBRARIES PARENT_PATH ENVIRONMENT)
if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  add_compile_options(-isystem${HEADER_LIBRARIES} -include${PROJECT_SOURCE_DIR}/cmake/thread_sanitizer.h)
endif()

# One library for each layer, so that a call against the direction of dependencies does not link.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(onnxql_${name} STATIC ${sources})
  target_include_directories(onnxql_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(onnxql_${name} SYSTEM PUBLIC ${HEADER_LIBRARIES})
endfunction()

add_layer(base)
target_link_libraries(onnxql_base PRIVATE utf8proc::utf8proc Threads::Threads)

add_layer(storage)
target_link_libraries(onnxql_storage PUBLIC onnxql_base PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
                      ${SQLITE_LIBRARY} zstd::libzstd_shared ${CMAKE_DL_LIBS})

# The scripts of std/ are compiled into the library.
include(cmake/embed.cmake)
file(GLOB shipped_scripts CONFIGURE_DEPENDS std/*.oql)
embed_files(${PROJECT_BINARY_DIR}/generated/shipped_scripts.inc ${shipped_scripts})

add_layer(query)
target_include_directories(onnxql_query PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(onnxql_query PUBLIC onnxql_base)

file(GLOB audit_page CONFIGURE_DEPENDS engine/audit/page/*)
embed_files(${PROJECT_BINARY_DIR}/generated/audit_page.inc ${audit_page})

add_layer(engine)
target_include_directories(onnxql_engine PRIVATE ${PROJECT_BINARY_DIR}/generated)
set_source_files_properties(engine/version.cpp PROPERTIES COMPILE_DEFINITIONS ONNXQL_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnxql_engine PUBLIC onnxql_query onnxql_storage PRIVATE re2::re2 utf8proc::utf8proc)

# Graphviz, like libedit and ONNX Runtime, is loaded when first needed. Its plug-ins have a folder of their own.
find_library(GRAPHVIZ_PLUGIN gvplugin_core PATH_SUFFIXES graphviz REQUIRED)
cmake_path(GET GRAPHVIZ_PLUGIN PARENT_PATH GRAPHVIZ_FOLDER)
target_link_options(onnxql_engine INTERFACE "LINKER:-rpath,${GRAPHVIZ_FOLDER}")

add_layer(shell)
target_link_libraries(onnxql_shell PUBLIC onnxql_engine PRIVATE CLI11::CLI11 Threads::Threads)
add_executable(onnxql shell/main.cpp)
target_link_libraries(onnxql PRIVATE onnxql_shell)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
add_subdirectory(python)
include(cmake/install.cmake)

option(ONNXQL_TESTS "Build the tests and benchmarks" ON)
if(ONNXQL_TESTS)
  find_package(GTest CONFIG REQUIRED)
  add_library(onnxql_vf2 STATIC benchmarks/vf2.cpp)
  target_link_libraries(onnxql_vf2 PUBLIC onnxql_engine)
  add_executable(onnxql_bench benchmarks/engine.cpp)
  target_link_libraries(onnxql_bench PRIVATE onnxql_vf2)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*_test.cpp)
  add_library(onnxql_fuzz_targets STATIC tests/fuzz/seeds.cpp tests/fuzz/targets.cpp)
  target_link_libraries(onnxql_fuzz_targets PUBLIC onnxql_query onnxql_storage)
  # `make fuzz` instruments every library and links libFuzzer. Otherwise this is only compiled, for the linters.
  add_library(onnxql_fuzz_main OBJECT tests/fuzz/main.cpp)
  target_link_libraries(onnxql_fuzz_main PUBLIC onnxql_fuzz_targets)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    add_executable(onnxql_fuzz)
    target_link_libraries(onnxql_fuzz PRIVATE onnxql_fuzz_main -fsanitize=fuzzer)
  endif()

  add_library(onnxql_faults MODULE tests/faults.cpp)
  target_compile_options(onnxql_faults PRIVATE -fno-sanitize=all)
  target_link_options(onnxql_faults PRIVATE -fno-sanitize=all)

  add_executable(onnxql_tests ${test_sources})
  set_source_files_properties(tests/fuzz_test.cpp PROPERTIES COMPILE_DEFINITIONS
                              ONNXQL_FUZZ_FINDINGS="${PROJECT_SOURCE_DIR}/tests/fuzz/findings")
  target_link_libraries(onnxql_tests PRIVATE onnxql_vf2 onnxql_fuzz_targets ONNX::onnx ONNX::onnx_proto GTest::gtest_main)
endif()
