#include <thread>

#include "adapt/replay.h"
#include "base/interrupt.h"
#include "evolve/evolver.h"
#include "evolve/synthesis.h"

namespace tokenyard::evolve {
namespace {

constexpr auto kRetryPause = std::chrono::milliseconds(200);

}  // namespace

void stand_in(const GatewayClient& gateway) {
  while (true) try {
      const lab::Json asked = gateway.call("/evolution/questions");
      for (const lab::Json& question : asked.at("questions")) {
        const std::vector<adapt::Sample> sample = {adapt::read_sample(question.at("sample"))};
        lab::Json answer = {{"id", question.at("id")}};
        if (const Synthesis synthesis = synthesise(sample); !synthesis.unsolved) {
          const adapt::AdapterPtr adapter = run_natively(synthesis.candidates.front());
          const adapt::Replay replay = replay_repair(adapter, sample[0]);
          if (!vet_repair(adapter, sample).fault)
            answer.update({{"made", replay.made}, {"done", replay.done}});
        }
        gateway.call("/evolution/answers", answer);
      }
      check_interrupt();
    } catch (const Unreachable&) {
      std::this_thread::sleep_for(kRetryPause);
      check_interrupt();
    }
}

}  // namespace tokenyard::evolve
