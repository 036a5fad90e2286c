#include "policy/view.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace tokenyard {
namespace {

// Offsets are 32 bits, and a WebAssembly module must hold all of it.
constexpr size_t kMaxBytes = size_t{1} << 30;

}  // namespace

View::View(size_t classes, size_t replicas) : bytes_(sizeof(ty_view)) {
  header() = {.size = sizeof(ty_view), .version = TY_POLICY_VERSION};
  reshape(classes, replicas);
}

void View::reshape(size_t classes, size_t replicas) {
  ty_view view = header();
  const std::vector<std::byte> old = std::exchange(bytes_, std::vector<std::byte>(sizeof view));
  const auto place = [&](ty_array& array, size_t stride, size_t room) {
    const size_t offset = bytes_.size();
    bytes_.resize(offset + stride * room);
    std::copy_n(old.data() + array.offset, stride * array.count, bytes_.data() + offset);
    array.offset = offset;
    array.stride = stride;
  };
  place(view.constants, sizeof(double), TY_MAX_CONSTANTS);
  place(view.classes, sizeof(ty_class), classes);
  place(view.forecasts, sizeof(ty_forecast), kMaxForecasts);
  place(view.replicas, sizeof(ty_replica), replicas);
  view.classes.count = classes;
  view.replicas.count = replicas;
  view.requests = {.stride = sizeof(ty_request)};
  header() = view;

  rows_offset_ = bytes_.size();
  row_bytes_ = (replicas / 2 + 1) * 8;
  rows_ = 0;
  free_rows_.clear();
  TY_CHECK(rearrange(0, 16));
}

void View::set_constants(std::span<const double> constants) {
  TY_CHECK(constants.size() <= TY_MAX_CONSTANTS);
  header().constants.count = constants.size();
  std::ranges::copy(constants, edit<double>(header().constants, 0, constants.size()).begin());
}

void View::set_forecasts(std::span<const ty_forecast> forecasts) {
  TY_CHECK(forecasts.size() <= kMaxForecasts);
  header().forecasts.count = forecasts.size();
  std::ranges::copy(forecasts, edit<ty_forecast>(header().forecasts, 0, forecasts.size()).begin());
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

const ty_request* View::push_request(ty_request request, bool with_matches) {
  if (with_matches && free_rows_.empty() && !rearrange(2 * rows_ + 1, request_slots_)) {
    return nullptr;
  }
  const ty_array window = header().requests;
  const bool at_end = window.offset + window.count * sizeof(ty_request) == bytes_.size();
  if (at_end && !rearrange(rows_, std::max(request_slots_, size_t{2} * window.count))) {
    return nullptr;
  }
  request.matches_offset = with_matches ? free_rows_.back() : 0;
  if (with_matches) free_rows_.pop_back();
  const size_t index = header().requests.count++;
  return &(edit<ty_request>(header().requests, index)[0] = request);
}

// Moves the older requests up, which costs nothing in the usual case that the oldest goes first.
void View::erase_request(size_t index) {
  if (const uint32_t row = requests()[index].matches_offset) free_rows_.push_back(row);
  if (index > 0) {
    const std::span<ty_request> older = edit<ty_request>(header().requests, 0, index + 1);
    std::shift_right(older.begin(), older.end(), 1);
  }
  header().requests.offset += sizeof(ty_request);
  --header().requests.count;
}

}  // namespace tokenyard
