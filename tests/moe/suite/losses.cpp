// Owners that end early, vanish, stop or are killed. The last rank is that owner.
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "moe/suite/records.h"

namespace tokenyard::moe::suite {
namespace {

bool is_victim(const Rank& rank) { return rank.rank + 1 == rank.ranks; }

bool can_lose_victim(Records& records) {
  const std::string way = records.shares->report().peers.back().way;
  return way == "tcp" || way == "mpi" || way == "cuda ipc";
}

// The bytes must be right whatever happened, and the report must say what did.
void outlive_victim(Records& records) {
  for (int pass = 0; pass < 3; ++pass) records.use_every_layer();
  const SharesReport& report = records.shares->report();
  expect(report.peers.back().is_lost == can_lose_victim(records), "lost, by ",
         report.peers.back().way);
  expect((report.reloads > 0) == can_lose_victim(records), report.reloads, " reloads");
}

const Case early("a_rank_that_ends_early_stays_readable", [](Rank& rank) {
  Records records(rank, 3, 2 * rank.ranks, 5000);
  records.setup.fetch = Fetch::kPrefetch;
  records.load();
  if (rank.rank == 0) {
    ep::suite::sleep_for_micros(200'000);
    records.use_every_layer();
    expect(records.shares->report().reloads == 0, "it went back to the disk");
  }
  records.shares->leave();
  expect_failure(TY_EP_INVALID, "closed", [&] { records.use_all(0); });
  records.close();
});

// Under MPI a rank can vanish only by dying.
const Case vanished("a_vanished_owner_means_a_reload_or_an_error", [](Rank& rank) {
  if (rank.ranks == 1 || rank.options.threads == 0) return;
  for (const bool reloads : {true, false}) {
    Records records(rank, 3, rank.ranks, 5000);
    records.setup.fetch = Fetch::kPrefetch;
    records.setup.reloads = reloads;
    records.load();
    records.use_all(0);
    barrier(rank);
    if (is_victim(rank)) records.shares.reset();
    barrier(rank);
    if (is_victim(rank)) continue;
    if (reloads || !can_lose_victim(records)) {
      outlive_victim(records);
    } else {
      const auto failure =
          expect_failure(TY_EP_PEER_LOST, "no other has expert", [&] { outlive_victim(records); });
      expect(failure.rank() == rank.ranks - 1, "it blames rank ", failure.rank());
      records.use(2, {0});
    }
    records.close();
  }
});

const Case overlapping("another_owner_stands_in_for_a_vanished_one", [](Rank& rank) {
  if (rank.ranks < 3 || rank.options.threads == 0) return;
  Records records(rank, 3, rank.ranks, size_t{3} << 20);
  records.setup.fetch = Fetch::kPrefetch;
  records.setup.reloads = false;
  records.setup.placement[1].push_back(rank.ranks - 1);
  records.load();
  if (is_victim(rank)) records.shares.reset();
  barrier(rank);
  if (is_victim(rank)) return;
  records.use_every_layer();
  records.close();
});

void suffer(Rank& rank, int signal) {
  Records records(rank, 4, rank.ranks, size_t{3} << 20);
  records.setup.fetch = Fetch::kPrefetch;
  records.setup.timeout = 2 * kSecond;
  records.load();
  const std::vector<pid_t> processes = world_of(rank).gather(getpid());
  records.use_every_layer();
  barrier(rank);
  if (is_victim(rank)) {
    std::raise(signal);
    ep::suite::sleep_for_micros(2'000'000);  // It answers what it was asked, far too late.
  } else {
    ep::suite::sleep_for_micros(200'000);
    outlive_victim(records);
    if (rank.rank == 0 && signal == SIGSTOP) {
      ep::suite::sleep_for_micros(1'500'000);  // Until the others have given it up too.
      kill(processes.back(), SIGCONT);
    }
    for (int pass = 0; pass < 5; ++pass) outlive_victim(records);
    std::printf("rank %d went on\n", rank.rank);
  }
  records.close();
}

const Case stopped(
    "stopped_owner", [](Rank& rank) { suffer(rank, SIGSTOP); }, true);
const Case killed(
    "killed_owner", [](Rank& rank) { suffer(rank, SIGKILL); }, true);

}  // namespace
}  // namespace tokenyard::moe::suite
