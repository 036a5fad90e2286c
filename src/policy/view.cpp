#include "policy/view.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace tokenyard {
namespace {

// Offsets are 32 bits, and a WebAssembly module must hold all of it.
constexpr size_t kMaxBytes = size_t{1} << 30;

}  // namespace

View::View(std::span<const double> constants, size_t classes, size_t replicas)
    : rows_offset_(sizeof(ty_view)), row_bytes_((replicas / 2 + 1) * 8) {
  const auto place = [&](size_t stride, size_t count) {
    const ty_array where{static_cast<uint32_t>(rows_offset_), static_cast<uint32_t>(stride),
                         static_cast<uint32_t>(count)};
    rows_offset_ += stride * count;
    return where;
  };
  ty_view view{.size = sizeof(ty_view), .version = TY_POLICY_VERSION};
  view.constants = place(sizeof(double), constants.size());
  view.classes = place(sizeof(ty_class), classes);
  view.forecasts = place(sizeof(ty_forecast), kMaxForecasts);
  view.forecasts.count = 0;
  view.replicas = place(sizeof(ty_replica), replicas);
  view.requests = place(sizeof(ty_request), 0);
  bytes_.resize(rows_offset_);
  header() = view;
  std::ranges::copy(constants, &at<double>(view.constants.offset));
  TY_CHECK(rearrange(0, 16));
}

void View::set_forecasts(std::span<const ty_forecast> forecasts) {
  TY_CHECK(forecasts.size() <= kMaxForecasts);
  header().forecasts.count = forecasts.size();
  std::ranges::copy(forecasts, &at<ty_forecast>(header().forecasts.offset));
}

bool View::rearrange(size_t rows, size_t request_slots) {
  const size_t requests_offset = rows_offset_ + rows * row_bytes_;
  const size_t size = requests_offset + request_slots * sizeof(ty_request);
  if (size > kMaxBytes) return false;
  bytes_.resize(size);
  ty_array& requests = header().requests;
  std::memmove(bytes_.data() + requests_offset, bytes_.data() + requests.offset,
               requests.count * sizeof(ty_request));
  requests.offset = requests_offset;
  for (; rows_ < rows; ++rows_) free_rows_.push_back(rows_offset_ + rows_ * row_bytes_);
  request_slots_ = request_slots;
  return true;
}

ty_request* View::push_request(ty_request request, bool with_matches) {
  if (with_matches && free_rows_.empty() && !rearrange(2 * rows_ + 1, request_slots_)) {
    return nullptr;
  }
  const ty_array window = header().requests;
  const bool at_end = window.offset + window.count * sizeof(ty_request) == bytes_.size();
  if (at_end && !rearrange(rows_, std::max(request_slots_, size_t{2} * window.count))) {
    return nullptr;
  }
  if (with_matches) {
    request.matches_offset = free_rows_.back();
    free_rows_.pop_back();
  }
  ++header().requests.count;
  return &(requests().back() = request);
}

// Moves the older requests up, which costs nothing in the usual case that the oldest goes first.
void View::erase_request(size_t index) {
  const std::span<ty_request> held = requests();
  if (held[index].matches_offset != 0) free_rows_.push_back(held[index].matches_offset);
  std::shift_right(held.begin(), held.begin() + index + 1, 1);
  header().requests.offset += sizeof(ty_request);
  --header().requests.count;
}

}  // namespace tokenyard
