#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "onnx/file.h"

namespace tokenyard::onnx {

bool starts_like_onnx(std::string_view bytes);

// Calls `release` every few megabytes; the result does not point into `bytes`. Throws Error.
File parse_file(std::string_view bytes, std::function<void()> release);

// With control characters escaped, and every byte beyond ASCII too unless it is all good UTF-8.
std::string clean_text(std::string_view text);

}  // namespace tokenyard::onnx
