#pragma once

#include <tokenyard/policy.h>

#include <cstddef>
#include <span>
#include <vector>

namespace tokenyard {

// The memory that a policy reads: a ty_view and all its arrays in one block, edited in place.
// References into it last until the next push_request().
class View {
 public:
  static constexpr size_t kMaxForecasts = 64;

  View(std::span<const double> constants, size_t classes, size_t replicas);

  ty_view& header() { return at<ty_view>(0); }
  const ty_view& header() const { return *reinterpret_cast<const ty_view*>(bytes_.data()); }
  std::span<ty_request> requests() { return array<ty_request>(header().requests); }
  std::span<ty_replica> replicas() { return array<ty_replica>(header().replicas); }
  std::span<ty_class> classes() { return array<ty_class>(header().classes); }
  void set_forecasts(std::span<const ty_forecast> forecasts);

  // Appends a request, with a row of prefix matches if asked. Null if the view has no more room.
  ty_request* push_request(ty_request request, bool with_matches);
  void erase_request(size_t index);

  // For a request that has matches: its row, and a small number that no other row has.
  std::span<uint32_t> matches(const ty_request& request) {
    return {&at<uint32_t>(request.matches_offset), header().replicas.count};
  }
  size_t row_of(const ty_request& request) const {
    return (request.matches_offset - rows_offset_) / row_bytes_;
  }

 private:
  template <typename T>
  T& at(size_t offset) {
    return *reinterpret_cast<T*>(bytes_.data() + offset);
  }
  template <typename T>
  std::span<T> array(ty_array where) {
    return {&at<T>(where.offset), where.count};
  }
  bool rearrange(size_t rows, size_t request_slots);

  // The header and fixed arrays, then rows of matches, then a window of requests that slides.
  std::vector<std::byte> bytes_;
  size_t rows_offset_ = 0;
  size_t row_bytes_ = 0;
  size_t rows_ = 0;
  size_t request_slots_ = 0;
  std::vector<uint32_t> free_rows_;
};

}  // namespace tokenyard
