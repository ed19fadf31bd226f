name: onnxql
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx>=16
  - cmake>=4.4
  - ninja
  - ccache
  - mold
  - patchelf
  - python>=3.11
  - nanobind=2
  # Libraries
  - libonnx=1.22
  - libprotobuf
  - libboost-headers
  - libsqlite
  - onnxruntime-cpp[build=*cpu*]
  - cli11
  - nlohmann_json
  - re2
  - xxhash
  - zstd
  - libutf8proc
  - libedit
  - graphviz>=13
  # Tests, benchmarks and linters
  - gtest
  - pytest
  - pexpect
  - pyte
  - onnx=1.22
  - numpy
  - pandas
  - distributed
  - pip
  - clang-tools=22
  - clang-22  # the built-in headers that clang-tidy needs
  - ruff
  - mypy
