#include "evolve/evolver.h"

#include <fmt/core.h>

#include <future>
#include <set>
#include <thread>

#include "base/interrupt.h"
#include "base/text.h"
#include "evolve/codec.h"
#include "evolve/synthesis.h"
#include "http/loop.h"
#include "io/file.h"
#include "mediate/allowance.h"
#include "mediate/drifts.h"

namespace tokenyard::evolve {
namespace {

using lab::Json;

constexpr auto kTick = std::chrono::milliseconds(200);
constexpr Nanos kRetryNs = 5 * kSecond;  // For a drift that has had no cure.
constexpr Nanos kCodecReviewNs = 60 * kSecond;

// Work on another thread, which is interrupted when this goes.
template <typename Result>
class Aside {
 public:
  explicit Aside(std::function<Result()> work)
      : future_(std::async(std::launch::async, [this, work = std::move(work)] {
          const InterruptScope scope(&stop_);
          return work();
        })) {}
  Aside(const Aside&) = delete;
  Aside& operator=(const Aside&) = delete;
  ~Aside() { stop_ = true; }

  bool ready() const {
    return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  Result take() { return future_.get(); }

 private:
  InterruptFlag stop_ = false;
  std::future<Result> future_;
};

// Why an adapter should go, if it should. A repair of requests can be judged only once it is live.
std::optional<std::string> case_against(const Json& adapter) {
  const int64_t passed = adapter["passed"];
  const int64_t failed = adapter["failed"];
  const bool guilty = adapter["state"] == "shadow"
                          ? failed > 0
                          : failed >= (passed == 0 ? 2 : 5) && failed > passed;
  if (!guilty) return std::nullopt;
  return fmt::format("it failed {} of {} exchanges; last, {}", failed, failed + passed,
                     adapter["last_fault"].get<std::string>());
}

class Evolver {
 public:
  Evolver(const GatewayClient& gateway, const EvolverOptions& options)
      : gateway_(gateway),
        options_(options),
        allowance_(options.per_minute / 60, std::max(options.per_minute, 1.0)) {}

  void tick() {
    status_ = gateway_.status();
    review_adapters();
    // The commonest first. Compiling takes a while, so a shadow is looked at again after each.
    for (const Json* drift = nullptr;
         (drift = commonest_due()) && allowance_.take(http::monotonic_ns());) {
      guarded([&] { work_on(*drift); });
      status_ = gateway_.status();
      review_adapters();
      check_interrupt();
    }
    guarded([&] { review_codec(); });
    guarded([&] { follow_model(); });
  }

  bool waits_for_model() const { return !for_model_.empty(); }

 private:
  struct Memory {
    int64_t sampled = -1;
    Nanos next_ns = 0;
    std::string note;
    bool had_model = false;
  };

  // One drift's trouble must not stop the others.
  void guarded(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Unreachable&) {
      throw;
    } catch (const Error& error) {
      options_.log(fmt::format("{}; {}", error.what(), error.hint()));
    }
  }

  void review_adapters() {
    for (const Json& adapter : status_["adapters"]) {
      if (adapter["configured"] || adapter["state"] == "retired") continue;
      guarded([&] { review(adapter); });
    }
  }

  void review(const Json& adapter) {
    const std::string id = adapter["id"];
    if (const std::optional<std::string> reason = case_against(adapter)) {
      gateway_.roll_back(id, *reason);
      options_.log(fmt::format("rolled back {}: {}", id, printable(*reason)));
      memories_[adapter["drift"]].sampled = -1;
      memories_[adapter["drift"]].next_ns = 0;
    } else if (adapter["state"] == "shadow" && adapter["passed"] >= options_.shadow_runs) {
      if (options_.auto_promote && !adapter["needs_approval"]) {
        gateway_.promote(id);
        options_.log("promoted " + id);
      } else if (announced_.insert(id).second) {
        options_.log(fmt::format("{0} has passed its shadow: tokenyard evolve --approve {0}", id));
      }
    }
  }

  const Json* find_adapter(const std::function<bool(const Json&)>& test) const {
    const auto found = std::ranges::find_if(status_["adapters"], test);
    return found == status_["adapters"].end() ? nullptr : &*found;
  }

  const Json* adapter_of(const Json& drift, const char* state) const {
    return find_adapter(
        [&](const Json& each) { return each["drift"] == drift["id"] && each["state"] == state; });
  }

  bool is_due(const Json& drift) {
    const Memory& memory = memories_[drift["id"]];
    const Json* active = adapter_of(drift, "active");
    return drift["samples"] >= options_.min_samples && drift["sampled"] != memory.sampled &&
           http::monotonic_ns() >= memory.next_ns && !adapter_of(drift, "shadow") &&
           (!active || (*active)["failed"] > 0);
  }

  const Json* commonest_due() {
    const Json* best = nullptr;
    for (const Json& drift : status_["drifts"]) {
      if (is_due(drift) && (!best || drift["count"] > (*best)["count"])) best = &drift;
    }
    return best;
  }

  void tell(const std::string& drift, const std::string& note, bool for_operator) {
    gateway_.note(drift, note, for_operator);
    if (std::exchange(memories_[drift].note, note) != note && !note.empty())
      options_.log(fmt::format("drift {} {}: {}", drift,
                               for_operator ? "is for you to decide" : "is not healed",
                               printable(note)));
  }

  // False if the gateway has had it before: then it is in force, or was rolled back.
  bool offer(const Product& product) {
    const auto is_it = [&](const Json& each) {
      return each["digest"] == product.module->digest() && each["drift"] == product.drift;
    };
    if (find_adapter(is_it)) return false;
    const std::string file = write_files(product, options_.folder).front();
    const std::string id = gateway_.submit(product);
    options_.log(fmt::format("shadowing {} ({}), which {}", id, printable(file),
                             product.vetting.describe()));
    return true;
  }

  void work_on(const Json& drift) {
    Memory& memory = memories_[drift["id"]];
    memory.sampled = drift["sampled"];
    memory.next_ns = http::monotonic_ns() + kSecond;  // So that a busy drift starves no other.
    const Task task{drift["id"], gateway_.samples(drift["id"])};
    try {
      for (const Mapping& mapping : cross_validated(task)) {
        const Product product = build(task, mapping, "synthesis");
        if (product.vetting.fault) throw Unsolved{Unsolved::kUnknown, *product.vetting.fault};
        if (offer(product)) return tell(task.drift, "", false);
      }
      if (!adapter_of(drift, "active"))
        throw Unsolved{Unsolved::kAmbiguous, "all that synthesis can offer was rolled back"};
      memory.next_ns = http::monotonic_ns() + kRetryNs;
    } catch (const Unsolved& unsolved) {
      const bool full = task.samples.size() == mediate::Drift::kMaxSamples;
      if (full) memory.next_ns = http::monotonic_ns() + kRetryNs;
      if (unsolved.kind == Unsolved::kTooEarly && !full) return;
      const bool ambiguous = unsolved.kind != Unsolved::kUnknown;
      tell(task.drift, unsolved.reason, ambiguous);
      if (options_.authoring && !std::exchange(memory.had_model, true))
        for_model_.emplace_back(task.drift, ambiguous);
    }
  }

  // One drift at a time, beside the rest of the work.
  void follow_model() {
    if (model_ && model_->ready()) {
      const auto [drift, ambiguous] = for_model_.front();
      for_model_.pop_front();
      const std::unique_ptr<Aside<Authored>> done = std::move(model_);
      Authored authored = done->take();
      if (!authored.product)
        return options_.log(fmt::format("the model did not heal drift {}: {}", drift,
                                        printable(authored.last_fault)));
      // What synthesis would not guess, a model has only guessed.
      authored.product->needs_approval = ambiguous;
      offer(*authored.product);
    }
    if (model_ || for_model_.empty()) return;
    model_ = std::make_unique<Aside<Authored>>([this, drift = for_model_.front().first] {
      return ask_model(gateway_.task_for(drift), *options_.authoring);
    });
  }

  void review_codec() {
    const Json& links = status_["links"];
    const Nanos now = http::monotonic_ns();
    const auto is = [](const char* state) {
      return
          [state](const Json& each) { return each["kind"] == "codec" && each["state"] == state; };
    };
    if (links["sampled"] < options_.min_samples || now < next_codec_ns_ ||
        find_adapter(is("shadow")))
      return;
    next_codec_ns_ = now + kCodecReviewNs;
    const double plain =
        links["plain_bytes"].get<double>() - std::exchange(plain_bytes_, links["plain_bytes"]);
    const double sent =
        links["sent_bytes"].get<double>() - std::exchange(sent_bytes_, links["sent_bytes"]);
    if (plain <= 0) return;
    const std::vector<adapt::Recording> recordings = gateway_.recordings();
    const Product product = derive_codec(recordings);
    if (product.vetting.fault)
      throw Error("the codec is refused: " + *product.vetting.fault, "links stay plain");
    // A new one costs every edge a fetch, so it must be clearly better.
    if (!find_adapter(is("active")) ||
        1.5 * coded_share(*product.module, recordings) < sent / plain)
      offer(product);
  }

  const GatewayClient& gateway_;
  const EvolverOptions& options_;
  mediate::Allowance allowance_;
  Json status_;
  std::map<std::string, Memory> memories_;
  std::set<std::string> announced_;
  std::deque<std::pair<std::string, bool>> for_model_;  // With whether it is ambiguous.
  std::unique_ptr<Aside<Authored>> model_;
  Nanos next_codec_ns_ = 0;
  double plain_bytes_ = 0;
  double sent_bytes_ = 0;
};

}  // namespace

std::vector<Mapping> cross_validated(const Task& task) {
  const auto passing = [&](Synthesis synthesis) {
    std::erase_if(synthesis.candidates, [&](const Mapping& each) {
      return vet(task, run_natively(each), {}).fault.has_value();
    });
    return std::move(synthesis.candidates);
  };
  // Whether there is doubt is judged on all that is known.
  const Synthesis from_all = synthesise(task.samples);
  if (from_all.unsolved) throw Unsolved(*from_all.unsolved);
  if (const adapt::Refusal fault = vet(task, run_natively(from_all.candidates.front()), {}).fault)
    throw Unsolved{Unsolved::kUnknown, "the nearest mapping fails: " + *fault};
  for (const size_t fold : {2, 1, 0}) {
    std::vector<Mapping> candidates = passing(synthesise(without_fold(task.samples, fold)));
    if (!candidates.empty()) return candidates;
  }
  throw Unsolved{Unsolved::kTooEarly, "no mapping holds for samples that it was not made from"};
}

void evolve(const GatewayClient& gateway, const EvolverOptions& options) {
  const Json first = gateway.status();
  if (!first["evolving"])
    throw Error(gateway.url() + " keeps no samples", "start it with --evolve");
  if (options.answers && first["deadline_ms"] == 0)
    throw Error(gateway.url() + " waits for no answer", "start it with --evolve-deadline MS");
  // So that a missing compiler or folder shows now, and not at the first drift.
  build({}, parse_mapping("request\nreframe"), "");
  make_folder(options.folder, "--out");
  options.log(
      fmt::format("watching {}; adapters {}", gateway.url(),
                  options.auto_promote ? "are promoted once they pass" : "wait for --approve"));

  std::optional<Aside<void>> answering;
  if (options.answers) answering.emplace([&] { stand_in(gateway); });
  Evolver evolver(gateway, options);
  for (bool reachable = true;; std::this_thread::sleep_for(kTick)) {
    check_interrupt();
    if (answering && answering->ready()) answering->take();
    try {
      evolver.tick();
      if (!std::exchange(reachable, true)) options.log("the gateway is back");
      if (options.once && !evolver.waits_for_model()) return;
    } catch (const Unreachable& error) {
      if (options.once) throw;
      if (std::exchange(reachable, false))
        options.log(fmt::format("waiting for the gateway: {}", error.what()));
    }
  }
}

}  // namespace tokenyard::evolve
