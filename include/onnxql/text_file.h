#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace onnxql {

// Takes a text in pieces.
using TextSink = std::function<void(std::string_view)>;

// Saves what `write` gives to its sink. If either fails, the file stays as it was. A symlink is written through.
void save_text(const std::string& path, const std::function<void(const TextSink&)>& write);

}  // namespace onnxql
