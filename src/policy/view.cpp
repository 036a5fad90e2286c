#include "policy/view.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace tokenyard {
namespace {

// Offsets are 32 bits, and a WebAssembly module must hold all of it.
constexpr size_t kMaxBytes = size_t{1} << 30;

// A mirror that falls off the journal has missed so many edits that copying it whole is as cheap.
constexpr size_t kBytesPerJournalEntry = 64;

// Most edits are of one element, and a copy of a known size needs no call.
void copy_edit(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == sizeof(ty_replica)) {
    std::memcpy(to, from, sizeof(ty_replica));
  } else if (bytes == sizeof(ty_request)) {
    std::memcpy(to, from, sizeof(ty_request));
  } else if (bytes == sizeof(ty_class)) {
    std::memcpy(to, from, sizeof(ty_class));
  } else {
    std::memcpy(to, from, bytes);
  }
}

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
  if (size != bytes_.size()) outdate_mirrors();
  bytes_.resize(size);
  ty_array& requests = header().requests;
  const std::byte* old = bytes_.data() + std::exchange(requests.offset, requests_offset);
  const std::span<ty_request> moved = edit<ty_request>(requests, 0, requests.count);
  std::memmove(moved.data(), old, moved.size_bytes());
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

// Moves the shorter side, which costs nothing if the oldest or the newest goes.
void View::erase_request(size_t index) {
  if (const uint32_t row = requests()[index].matches_offset) free_rows_.push_back(row);
  if (const size_t newer = requests().size() - 1 - index; newer < index) {
    const std::span<ty_request> rest = edit<ty_request>(header().requests, index, newer + 1);
    std::shift_left(rest.begin(), rest.end(), 1);
    --header().requests.count;
    return;
  }
  if (index > 0) {
    const std::span<ty_request> older = edit<ty_request>(header().requests, 0, index + 1);
    std::shift_right(older.begin(), older.end(), 1);
  }
  header().requests.offset += sizeof(ty_request);
  --header().requests.count;
}

void View::outdate_mirrors() {
  journal_.clear();
  journal_start_ = ++edits_;
}

void View::update_mirror(std::byte* mirror, uint64_t& edits_seen) {
  if (journal_.empty()) journal_.resize(std::bit_ceil(bytes_.size() / kBytesPerJournalEntry));
  const std::byte* const source = bytes_.data();
  const uint64_t end = edits_;
  const size_t mask = journal_.size() - 1;
  uint64_t next = std::exchange(edits_seen, end);
  if (next >= journal_start_ && end - next <= journal_.size()) {
    // A request edits its class and its replica several times, and one copy brings them all.
    std::array<uint64_t, 2> latest{};
    for (size_t copied = 0; next < end && copied < bytes_.size(); ++next) {
      const Edit change = journal_[next & mask];
      const auto key = std::bit_cast<uint64_t>(change);
      if (key == latest[0] || key == latest[1]) continue;
      latest = {key, latest[0]};
      copy_edit(mirror + change.offset, source + change.offset, change.bytes);
      copied += change.bytes;
    }
    std::memcpy(mirror, source, sizeof(ty_view));
    if (next == end) return;
  }
  std::memcpy(mirror, source, bytes_.size());
}

}  // namespace tokenyard
