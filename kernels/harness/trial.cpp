#include "trial.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <functional>
#include <mutex>
#include <numeric>
#include <sstream>
#include <system_error>
#include <thread>

namespace harness {
namespace {

constexpr int64_t kGuard = 1024;
constexpr int64_t kMostShift = 16;  // Pages.
constexpr int64_t kChunk = 1 << 16;
constexpr int64_t kFewestRows = 8;
constexpr int64_t kValuesForScale = 4096;
constexpr std::byte kPoison{0xff};  // Not a number, in every type.

int64_t round_up(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit * unit; }
int64_t bytes_of(Type type) { return type == Type::kBf16 || type == Type::kF16 ? 2 : 4; }

int64_t count_of(const Dimensions& dimensions) {
  int64_t count = 1;
  for (const int64_t each : dimensions) count *= std::max<int64_t>(each, 1);
  return count;
}

// It rounds towards zero, which does for inputs: the reference is given the rounded value.
uint16_t narrow(Type type, float value) {
  if (type == Type::kBf16) return std::bit_cast<uint32_t>(value) >> 16;
  const float size = std::abs(value) < 0x1p-14F ? 0 : std::min(std::abs(value), 65504.0F);
  return std::bit_cast<uint32_t>(size * 0x1p-112F) >> 13 | (value < 0 ? 0x8000 : 0);
}

float widen(Type type, uint32_t bits) {
  if (type == Type::kBf16) return std::bit_cast<float>(bits << 16);
  if ((bits & 0x7c00) == 0x7c00) return (bits & 0x3ff) != 0 ? NAN : INFINITY;
  return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112F;
}

// With threads that have ended when it returns, so that none spins while a player is timed.
void in_parallel(int64_t count, int64_t threads, const std::function<bool(int64_t)>& goes_on) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t task = next++; task < count && goes_on(task);) task = next++;
  };
  std::vector<std::jthread> helpers;
  for (int64_t i = 1; i < std::min(threads, count); ++i) helpers.emplace_back(work);
  work();
}

}  // namespace

Arena::Arena() : descriptor(memfd_create("arena", MFD_ALLOW_SEALING)) {
  std::vector<Sizes> shapes = problem().edges;
  shapes.push_back(problem().timed);
  int64_t most = 0;
  for (const Sizes& sizes : shapes) {
    int64_t bytes = 2 * kPage;
    for (const Array& array : problem().arrays)
      bytes += count_of(array.dimensions(sizes)) * bytes_of(array.type) + (kMostShift + 4) * kPage;
    most = std::max(most, round_up(bytes, kPage));
  }
  const bool is_made = ftruncate(descriptor, most) == 0 &&
                       fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  void* mapped = mmap(nullptr, most, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (!is_made || mapped == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot make the arena");
  memory = static_cast<std::byte*>(mapped);
}

Trial::Trial(const Arena& arena, const Sizes& sizes, int threads) : memory_(arena.memory) {
  call_ = {.threads = threads, .arrays = std::ssize(problem().arrays), .sizes = sizes};
  for (int64_t i = 0; i < call_.arrays; ++i) {
    const Array& array = problem().arrays[i];
    const Dimensions dimensions = array.dimensions(sizes);
    const int64_t count = count_of(dimensions);
    call_.places[i] = {.bytes = count * bytes_of(array.type),
                       .type = array.type,
                       .dimensions = dimensions,
                       .entries = array.is_list ? dimensions[0] : 0};
    if (array.draw == nullptr) continue;
    values_.emplace_back(count);
    halves_.emplace_back(array.type == Type::kF32 ? 0 : call_.places[i].bytes / 2);
  }
  // A small output may be near zero by chance, so its scale is from many draws.
  const int64_t sampled = std::min(rows(), std::max(kFewestRows, kValuesForScale / columns()));
  int64_t seen = 0;
  for (int draws = 0; seen < kValuesForScale && draws < 64; ++draws) {
    draw();
    for (int64_t row = 0; row < sampled; ++row, seen += columns()) {
      for (const double value : expected(row * rows() / sampled)) typical_ += value * value;
    }
  }
  typical_ = std::max(std::sqrt(typical_ / seen), 1e-30);
  if (!std::isfinite(typical_))
    throw std::runtime_error("the reference gives a value that is not finite at " + describe());
}

std::string Trial::describe() const {
  std::ostringstream text;
  for (size_t i = 0; i < problem().size_names.size(); ++i)
    text << (i > 0 ? ", " : "") << problem().size_names[i] << '=' << call_.sizes[i];
  return text.str();
}

int64_t Trial::columns() const {
  const Dimensions& dimensions = call_.places[call_.arrays - 1].dimensions;
  return *(std::find(dimensions.begin(), dimensions.end(), 0) - 1);
}

int64_t Trial::rows() const {
  return count_of(call_.places[call_.arrays - 1].dimensions) / columns();
}

void Trial::place(bool is_tight) {
  int64_t next = kPage;
  for (int64_t i = 0, first = below(call_.arrays); i < call_.arrays; ++i) {
    Place& place = call_.places[(first + i) % call_.arrays];
    const int64_t alignment = problem().is_cuda ? 256 : 64;
    const int64_t tail = round_up(place.bytes, alignment) + kGuard + alignment * below(64);
    place.begin = next + (1 + below(kMostShift)) * kPage;
    next = place.end = place.begin + round_up(kGuard + tail, kPage);
    place.offset = place.end - (is_tight ? place.bytes : tail);
    place.turn = below(std::max<int64_t>(place.entries, 1));
  }
}

void Trial::draw() {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Array& array = problem().arrays[i];
    float* const values = values_[i].data();
    uint16_t* const halves = halves_[i].data();
    const int64_t count = std::ssize(values_[i]);
    const uint64_t seed = random_bits(), after = random_bits();
    in_parallel(round_up(count, kChunk) / kChunk, call_.threads, [&](int64_t chunk) {
      const int64_t first = chunk * kChunk, end = std::min(first + kChunk, count);
      chance = seed + chunk;
      chance = random_bits();
      array.draw(call_.sizes, first, end, values);
      for (int64_t at = first; at < end && array.type == Type::kInt; ++at) {
        const auto whole = static_cast<int32_t>(values[at]);
        std::memcpy(halves + 2 * at, &whole, sizeof whole);
      }
      for (int64_t at = first; at < end && bytes_of(array.type) == 2; ++at)
        values[at] = widen(array.type, halves[at] = narrow(array.type, values[at]));
      return true;
    });
    chance = after;
  }
}

std::vector<double> Trial::expected(int64_t row) const {
  std::array<const float*, kMostArrays> inputs{};
  for (size_t i = 0; i < values_.size(); ++i) inputs[i] = values_[i].data();
  std::vector<double> output(columns());
  problem().reference(call_.sizes, inputs.data(), row, output.data());
  return output;
}

template <class Visit>
void Trial::visit_inputs(Visit visit) const {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Place& place = call_.places[i];
    const auto* own = halves_[i].empty() ? reinterpret_cast<const std::byte*>(values_[i].data())
                                         : reinterpret_cast<const std::byte*>(halves_[i].data());
    if (place.entries == 0) visit(i, memory_ + place.offset, own, place.bytes);
    for (int64_t entry = 0; entry < place.entries; ++entry) {
      const int64_t bytes = place.bytes / place.entries;
      visit(i, memory_ + place.offset_of(entry), own + entry * bytes, bytes);
    }
  }
}

void Trial::fill() {
  draw();
  for (int64_t i = 0; i < call_.arrays; ++i) {
    const Place& place = call_.places[i];
    const int64_t kept = i + 1 < call_.arrays ? place.bytes : 0;
    std::fill(memory_ + place.begin, memory_ + place.offset, kPoison);
    std::fill(memory_ + place.offset + kept, memory_ + place.end, kPoison);
  }
  visit_inputs([](size_t, std::byte* shared, const std::byte* own, int64_t bytes) {
    std::memcpy(shared, own, bytes);
  });
}

std::string Trial::locate(int64_t offset) const {
  for (int64_t i = 0; i < call_.arrays; ++i) {
    const Place& place = call_.places[i];
    const std::string name = problem().arrays[i].name;
    const int64_t past = offset - place.offset - place.bytes;
    if (offset >= place.begin - kPage / 2 && offset < place.offset)
      return std::to_string(place.offset - offset) + " bytes before " + name;
    if (past >= 0 && offset < place.end + kPage / 2)
      return std::to_string(past) + " bytes past the end of " + name;
  }
  return "outside its arrays";
}

void Trial::check_surroundings() const {
  for (int64_t i = 0; i < call_.arrays; ++i) {
    const Place& place = call_.places[i];
    for (const auto& [first, end] :
         {std::pair(place.begin, place.offset), std::pair(place.offset + place.bytes, place.end)}) {
      const std::byte* at = std::find_if(memory_ + first, memory_ + end,
                                         [](std::byte each) { return each != kPoison; });
      if (at != memory_ + end) throw Foul{"wrong", "it wrote " + locate(at - memory_)};
    }
  }
  visit_inputs([](size_t i, const std::byte* shared, const std::byte* own, int64_t bytes) {
    if (std::memcmp(shared, own, bytes) != 0)
      throw Foul{"refused", std::string("it changed its input ") + problem().arrays[i].name};
  });
}

void Trial::check(double seconds, Accuracy& accuracy) const {
  check_surroundings();
  const Place& place = call_.places[call_.arrays - 1];
  const auto* words = reinterpret_cast<const uint32_t*>(memory_ + place.offset);
  const auto* halves = reinterpret_cast<const uint16_t*>(memory_ + place.offset);
  const bool is_wide = place.type == Type::kF32;
  const int64_t width = columns(), height = rows(), count = width * height;
  const auto name_of = [&](int64_t at) {
    return "row " + std::to_string(at / width) + ", column " + std::to_string(at % width) + " of " +
           problem().arrays.back().name;
  };
  const int64_t unwritten = is_wide ? std::find(words, words + count, UINT32_MAX) - words
                                    : std::find(halves, halves + count, UINT16_MAX) - halves;
  if (unwritten < count) {
    throw Foul{"wrong", name_of(unwritten) +
                            " was not written when it returned, or was computed "
                            "from memory outside the inputs"};
  }

  int64_t stride = 1 + below(height);
  while (std::gcd(stride, height) != 1) ++stride;
  const int64_t start = below(height);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::mutex mutex;
  std::ostringstream fault;
  int64_t checked = 0, faulty_rows = 0, first_fault = count;
  in_parallel(height, call_.threads, [&](int64_t turn) {
    const int64_t first = (start + turn * stride) % height * width;
    const std::vector<double> wanted = expected(first / width);
    double worst = 0;
    for (int64_t at = first; at < first + width; ++at) {
      const double want = wanted[at - first];
      const float got = is_wide ? std::bit_cast<float>(words[at]) : widen(place.type, halves[at]);
      const double error = std::abs(got - want) / (std::abs(want) + typical_);
      worst = std::max(worst, error);
      if (error <= problem().tolerance) continue;
      const std::lock_guard lock(mutex);
      ++faulty_rows;
      if (at > first_fault) break;
      fault.str("");
      fault << name_of(first_fault = at) << " is " << got << " and should be " << want
            << ": a relative error of " << error << ", where " << problem().tolerance
            << " is allowed";
      break;
    }
    const std::lock_guard lock(mutex);
    accuracy.worst_error = std::max(accuracy.worst_error, worst);
    return ++checked < kFewestRows || std::chrono::steady_clock::now() < deadline;
  });
  if (faulty_rows > 0) {
    fault << ". " << faulty_rows << " of " << checked << " rows that were checked are wrong";
    throw Foul{"wrong", fault.str()};
  }
  accuracy.share_checked = std::max(accuracy.share_checked, static_cast<double>(checked) / height);
}

}  // namespace harness
