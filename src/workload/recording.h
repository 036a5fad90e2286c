#pragma once

#include <cstdint>

// What marks the trace that `serve --record` writes. docs/operating.md has its fields.

namespace tokenyard {

inline constexpr const char* kRecordingKey = "tokenyard_trace";  // In each row, with the version.
inline constexpr int kRecordingVersion = 1;
inline constexpr int32_t kRecordedBlockTokens = 128;

}  // namespace tokenyard
