# For `pip install`: fetches the compiler and the libraries into .env, and builds with them.
execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/scripts/setup_env.py --build-only
                COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_CXX_COMPILER ${CMAKE_SOURCE_DIR}/.env/bin/g++)
set(CMAKE_PREFIX_PATH ${CMAKE_SOURCE_DIR}/.env)
