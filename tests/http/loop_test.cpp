#include "http/loop.h"

#include <optional>
#include <thread>

#include "support/support.h"

namespace tokenyard::http {
namespace {

TEST(Loop, FiresTimersInOrderAndNotThoseThatWereTakenBack) {
  Loop loop;
  std::string order;
  std::optional<Timer> doomed(std::in_place, loop, [&] { order += "!"; });
  Timer moved(loop, [&] {
    order += "c";
    loop.stop();
  });
  Timer first(loop, [&] {
    order += "a";
    loop.defer([&] { order += "b"; });
    doomed.reset();
  });
  moved.set_after(0);
  moved.set_after(3 * kMillisecond);
  doomed->set_after(2 * kMillisecond);
  first.set_after(kMillisecond);
  loop.run();
  EXPECT_EQ(order, "abc");
}

TEST(Loop, ATimerThatIsAlwaysDueDoesNotShutOutOtherThreads) {
  Loop loop;
  int turns = 0;
  std::thread other;
  Timer busy(loop, [&] {
    if (++turns == 1) other = std::thread([&] { loop.mailbox()->post([&] { loop.stop(); }); });
    busy.set_after(0);
  });
  busy.set_after(0);
  loop.run();
  other.join();
  EXPECT_GE(turns, 1);
}

}  // namespace
}  // namespace tokenyard::http
