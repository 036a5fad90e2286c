#pragma once

#include <tokenyard/policy.h>

#include <cstddef>
#include <span>
#include <vector>

namespace tokenyard {

// The memory that a policy reads: a ty_view and all its arrays in one block, edited in place.
// References into it last until the next push_request() or reshape().
class View {
 public:
  static constexpr size_t kMaxForecasts = 64;

  View(size_t classes, size_t replicas);

  // Keeps the header, classes, forecasts and replicas, which can only grow, and no request.
  void reshape(size_t classes, size_t replicas);

  const ty_view& header() const { return *reinterpret_cast<const ty_view*>(bytes_.data()); }
  std::span<const ty_request> requests() const { return array<ty_request>(header().requests); }
  std::span<const ty_replica> replicas() const { return array<ty_replica>(header().replicas); }
  std::span<const ty_class> classes() const { return array<ty_class>(header().classes); }

  ty_view& header() { return *reinterpret_cast<ty_view*>(bytes_.data()); }
  ty_replica& edit_replica(size_t index) { return edit<ty_replica>(header().replicas, index)[0]; }
  ty_class& edit_class(size_t index) { return edit<ty_class>(header().classes, index)[0]; }
  void set_constants(std::span<const double> constants);
  void set_forecasts(std::span<const ty_forecast> forecasts);

  // Appends a request, with a row of prefix matches if asked. Null if the view has no more room.
  const ty_request* push_request(ty_request request, bool with_matches);
  void erase_request(size_t index);

  // For a request that has matches: its row, and a small number that no other row has.
  std::span<uint32_t> edit_matches(const ty_request& request) {
    return edit<uint32_t>({request.matches_offset}, 0, header().replicas.count);
  }
  void set_match(const ty_request& request, size_t replica, uint32_t tokens) {
    edit<uint32_t>({request.matches_offset}, replica)[0] = tokens;
  }
  size_t row_of(const ty_request& request) const {
    return (request.matches_offset - rows_offset_) / row_bytes_;
  }

  std::span<const std::byte> bytes() const { return bytes_; }

  // Makes `mirror`, which has room for bytes(), equal to them, by copying what has changed.
  // `edits_seen` is the mirror's place in the history: 0 for a new one.
  void update_mirror(std::byte* mirror, uint64_t& edits_seen);

 private:
  struct Edit {
    uint32_t offset;
    uint32_t bytes;
  };

  template <typename T>
  std::span<const T> array(ty_array where) const {
    return {reinterpret_cast<const T*>(bytes_.data() + where.offset), where.count};
  }
  // Every change but to the header goes through here.
  template <typename T>
  std::span<T> edit(ty_array where, size_t first, size_t count = 1) {
    if (!journal_.empty()) {
      journal_[edits_++ & (journal_.size() - 1)] = {
          static_cast<uint32_t>(where.offset + first * sizeof(T)),
          static_cast<uint32_t>(count * sizeof(T))};
    }
    return {reinterpret_cast<T*>(bytes_.data() + where.offset) + first, count};
  }
  bool rearrange(size_t rows, size_t request_slots);
  void outdate_mirrors();

  // The header and fixed arrays, then rows of matches, then a window of requests that slides.
  std::vector<std::byte> bytes_;
  size_t rows_offset_ = 0;
  size_t row_bytes_ = 0;
  size_t rows_ = 0;
  size_t request_slots_ = 0;
  std::vector<uint32_t> free_rows_;

  // A ring of the latest edits, whose size is a power of two. Empty until there is a mirror.
  std::vector<Edit> journal_;
  uint64_t edits_ = 1;
  uint64_t journal_start_ = 1;  // A mirror from before this is copied whole.
};

}  // namespace tokenyard
