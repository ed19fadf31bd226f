# The toolchain file of `pip install`: it fetches the compiler and the libraries into .env, and builds with them.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
if(Python_EXECUTABLE)  # Not set in CMake's own trial builds, which read this file too.
  execute_process(COMMAND ${Python_EXECUTABLE} ${root}/scripts/setup_env.py --build-only COMMAND_ERROR_IS_FATAL ANY)
endif()
set(CMAKE_CXX_COMPILER ${root}/.env/bin/g++)
set(CMAKE_PREFIX_PATH ${root}/.env)
