// Checks and times players, each in a process of its own, and prints a line of JSON for each.
//
//   referee [NAME=VALUE...] PLAYER...      A player is a program, or peer:NAME for one of peers.py.
//                                          The first is judged, and the others are to compare with.
//   referee [NAME=VALUE...] -- WORD...     Runs a profiler, whose last word is a player, once.
//
//   timing=SECONDS    for the timed shape; with 0, only the edge shapes run
//   checking=SECONDS  for the reference, in the one timed call that is checked most
//   limit=SECONDS     for any one call
//   memory=MIB  threads=N  python=PROGRAM

#include <sys/prctl.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <thread>

#include "child.h"

namespace harness {
namespace {

constexpr int kWarmUps = 2;
constexpr int kFewestCalls = 7;
constexpr double kQuickCheck = 0.004;
constexpr double kEdgeCheck = 600;

// What the stops and a launch may add to the time between a GPU's events.
constexpr double kTimerSlack = 1.25, kTimerSlackNs = 50'000;

struct Options {
  double number(const char* name) const { return std::stod(values.at(name)); }
  int threads() const { return static_cast<int>(number("threads")); }
  Rules rules() const {
    return {.may_open_files = problem().is_cuda,
            .seconds = number("limit"),
            .memory_bytes = static_cast<int64_t>(number("memory")) << 20};
  }

  std::map<std::string, std::string> values = {
      {"timing", "1"},       {"checking", "10"},
      {"limit", "20"},       {"memory", "8192"},
      {"python", "python3"}, {"threads", std::to_string(std::thread::hardware_concurrency())}};
  std::vector<std::string> words;
  bool is_profiler = false;
};

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0 : values[values.size() / 2];
}

std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const char each : text) {
    if (each == '"' || each == '\\' || each == '\n') json += '\\';
    json += each == '\n' ? 'n' : each >= ' ' && each <= '~' ? each : ' ';
  }
  return json + '"';
}

class Player {
 public:
  Player(const std::string& name, const Arena& arena, const Options& options)
      : name_(name), is_peer_(name.starts_with("peer:")), arena_(arena) {
    Rules rules = options.rules();
    std::vector<std::string> words = options.is_profiler ? options.words : std::vector{name};
    if (is_peer_) words = {options.values.at("python"), "-B", "player.py", name.substr(5)};
    if (is_peer_ || options.is_profiler) rules.may_fork = true;
    child_ = std::make_unique<Child>(words, arena, rules);
    attempt("", [&] { options.is_profiler ? child_->await_exit() : child_->await_start(); });
  }

  bool is_in() const { return foul_.verdict.empty(); }

  void try_edge(Trial& trial, bool is_tight) {
    Accuracy found;
    attempt(trial.describe(), [&] { play(trial, is_tight, kEdgeCheck, found); });
    accuracy_.worst_error = std::max(accuracy_.worst_error, found.worst_error);
  }

  void time(Trial& trial, double checking, bool counts) {
    attempt(trial.describe(), [&] {
      const Timing timing = play(trial, false, checking, accuracy_);
      if (counts) timings_.push_back(timing);
    });
  }

  // A GPU's events are read in the player's own process, so they must agree with our clock.
  void conclude() {
    attempt("", [&] {
      if (is_peer_) return;
      if (const std::string code = child_->foreign_code(); !code.empty())
        throw Foul{"refused", "it loaded " + code};
      if (problem().is_cuda && !timings_.empty() && !timers_agree())
        throw Foul{"refused", "its calls take longer than the GPU's events show"};
    });
  }

  void print() const {
    std::cout << R"({"player": )" << quoted(name_) << R"(, "verdict": )"
              << quoted(is_in() ? "right" : foul_.verdict) << R"(, "reason": )"
              << quoted(foul_.reason) << R"(, "calls": )" << timings_.size() << R"(, "ms": )"
              << median_of(&Timing::ns) / 1e6 << R"(, "busy_threads": )"
              << median_of(&Timing::busy_threads) << R"(, "peak_bytes": )" << child_->peak_bytes()
              << R"(, "error": )" << (is_in() ? accuracy_.worst_error : 0)
              << R"(, "share_checked": )" << accuracy_.share_checked << R"(, "log": )"
              << quoted(child_->log()) << "}\n";
  }

 private:
  struct Timing {
    double ns, outside_ns, idle_ns, busy_threads;
  };

  template <class Work>
  void attempt(const std::string& shape, Work work) try {
    if (is_in()) work();
  } catch (const Foul& foul) {
    foul_ = {foul.verdict, (shape.empty() ? "" : "at " + shape + ": ") + foul.reason};
  }

  // The player is stopped while there are inputs, but for the steps that a GPU needs.
  Timing play(Trial& trial, bool is_tight, double checking, Accuracy& accuracy) {
    const bool is_cuda = problem().is_cuda;
    trial.place(is_tight && !is_cuda);
    child_->take(Step::kPlace, trial);
    const double idle_ns = is_cuda ? child_->take(Step::kIdle, trial) : 0;
    trial.fill();
    if (is_cuda) child_->take(Step::kUpload, trial);
    const double before_ns = child_->processor_ns();
    const double ns = child_->take(Step::kRun, trial);
    const double device_ns = reinterpret_cast<const Call*>(arena_.memory)->device_ns;
    const Timing timing{is_cuda ? device_ns : ns, ns, idle_ns,
                        (child_->processor_ns() - before_ns) / ns};
    if (is_cuda || is_peer_) child_->take(Step::kDownload, trial);
    if (name_ != "peer:copy") trial.check(checking, accuracy);
    return timing;
  }

  // By the fastest calls, with as much more slack as this machine's idle ones differ.
  bool timers_agree() const {
    const auto least = [&](double Timing::*figure) {
      return std::ranges::min(timings_, {}, figure).*figure;
    };
    const double jitter_ns = median_of(&Timing::idle_ns) - least(&Timing::idle_ns);
    const double allowed_ns = kTimerSlack * median_of(&Timing::ns) + kTimerSlackNs + 2 * jitter_ns;
    return least(&Timing::ns) > 0 &&
           least(&Timing::outside_ns) - least(&Timing::idle_ns) <= allowed_ns;
  }

  double median_of(double Timing::*figure) const {
    std::vector<double> values;
    for (const Timing& timing : timings_) values.push_back(timing.*figure);
    return median(values);
  }

  std::string name_;
  bool is_peer_;
  const Arena& arena_;
  std::unique_ptr<Child> child_;
  Foul foul_;
  Accuracy accuracy_;
  std::vector<Timing> timings_;
};

// Players take turns, so that a machine whose speed drifts treats them alike.
void time_players(std::vector<Player>& players, const Arena& arena, const Options& options) {
  Trial trial(arena, problem().timed, options.threads());
  const int64_t thorough = kWarmUps + below(kFewestCalls);
  std::chrono::duration<double> spent{0};
  for (int call = 0; call < kWarmUps + kFewestCalls || spent.count() < options.number("timing");
       ++call) {
    if (!players.front().is_in()) return;
    const auto start = std::chrono::steady_clock::now();
    for (Player& player : players) {
      const bool is_thorough = call == thorough && &player == &players.front();
      player.time(trial, is_thorough ? options.number("checking") : kQuickCheck, call >= kWarmUps);
    }
    if (call >= kWarmUps && call != thorough) spent += std::chrono::steady_clock::now() - start;
  }
}

bool judge(const Arena& arena, const Options& options) {
  std::vector<Player> players;
  for (const std::string& name : options.words) players.emplace_back(name, arena, options);
  for (const Sizes& sizes : problem().edges) {
    Trial trial(arena, sizes, options.threads());
    for (const bool is_tight : {false, true}) players.front().try_edge(trial, is_tight);
  }
  if (options.number("timing") > 0 && players.front().is_in())
    time_players(players, arena, options);
  for (Player& player : players) {
    player.conclude();
    player.print();
  }
  return players.front().is_in();
}

bool profile(const Arena& arena, const Options& options) {
  const bool is_timed = options.number("timing") > 0;
  Trial trial(arena, is_timed ? problem().timed : problem().edges.back(), options.threads());
  trial.place(false);
  trial.fill();
  Call& call = *reinterpret_cast<Call*>(arena.memory) = trial.call();
  call.step = Step::kOnce;
  const Player player(options.words.front(), arena, options);
  player.print();
  return player.is_in();
}

Options read_options(const std::vector<std::string>& words) {
  Options options;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (word == "--" && !options.is_profiler) {
      options.is_profiler = true;
    } else if (!options.is_profiler && name != word && options.values.contains(name)) {
      options.values[name] = word.substr(name.size() + 1);
    } else {
      options.words.push_back(word);
    }
  }
  if (options.words.empty()) throw std::runtime_error("no player is given; see referee.cpp");
  return options;
}

}  // namespace
}  // namespace harness

int main(int count, char** words) try {
  prctl(PR_SET_DUMPABLE, 0);  // Players then cannot trace us, nor open our memory or our output.
  std::random_device entropy;
  harness::chance = uint64_t{entropy()} << 32 | entropy();
  const harness::Options options = harness::read_options({words + 1, words + count});
  const harness::Arena arena;
  return (options.is_profiler ? profile(arena, options) : judge(arena, options)) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
