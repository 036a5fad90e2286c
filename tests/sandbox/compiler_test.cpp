#include "io/process.h"
#include "sandbox/modules.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

constexpr const char* kNamedByHeader = R"(#include <tokenyard/policy.h>
#include "my #1 $name.h"
TY_POLICY(.name = NAME);
void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {}
)";

TEST(Compiler, CachesUntilAHeaderChanges) {
  const TempDir dir;
  const ScopedVariable cache("XDG_CACHE_HOME", dir.path() / "cache");
  const std::string path = dir.write("a b/x.c", kNamedByHeader);
  const auto name = [&] { return std::string(parse_policy(path).info->name); };
  dir.write("a b/my #1 $name.h", "#define NAME \"one\"");
  EXPECT_EQ(name(), "one");
  {
    const ScopedVariable no_programs("PATH", dir.path());
    EXPECT_EQ(name(), "one");
    dir.write("a b/my #1 $name.h", "#define NAME \"two\"");
    EXPECT_THAT(error_of(name), HasSubstr("needs clang"));
  }
  EXPECT_EQ(name(), "two");
  for (const auto& entry :
       std::filesystem::directory_iterator(dir.path() / "cache/tokenyard/modules")) {
    std::filesystem::resize_file(entry, entry.file_size() - 9);
  }
  EXPECT_EQ(name(), "two");
  const ScopedVariable unwritable("XDG_CACHE_HOME", path);
  EXPECT_EQ(name(), "two");
}

TEST(Compiler, LinksWhatClangCallsOfItsOwnAccord) {
  Router router = router_of({policy_in_c(R"(
      ty_replica copies[4] = {0};
      const uint32_t one = view->requests.count;
      copies[one] = *ty_replica_at(view, one);
      memmove(copies, copies + 1, one * sizeof(ty_replica));
      memset(memcpy(copies + 2, copies, one * 200), 0, one * 4);
      const unsigned __int128 big = ((unsigned __int128)3 << 64) - one;
      if (memcmp(copies, ty_replica_at(view, 1), one * 200) == 0 &&
          memcmp(copies + 2, copies, one * 200) < 0 && (big * big) >> 64 == (uint64_t)-6 &&
          __builtin_sqrt(4.0 * one) == 2) ty_dispatch(view, 0, 1, decision);)",
                                         R"(
      void* memmove(void*, const void*, size_t); void* memcpy(void*, const void*, size_t);
      void* memset(void*, int, size_t); int memcmp(const void*, const void*, size_t);)")});
  router.enqueue(0, {0, 100, 1}, 0);
  EXPECT_EQ(router.route(0).value().replica, 1);
}

TEST(Compiler, ShowsClangsMessages) {
  EXPECT_THAT(error_of([] { policy_in_c("oops"); }), HasSubstr("test.c:4:"));
  EXPECT_THAT(error_of([] { policy_in_c("", "#include <stdio.h>"); }), HasSubstr("no C library"));
  EXPECT_THAT(error_of([] { policy_in_c("rand();", "int rand(void);"); }),
              HasSubstr("undefined symbol: rand"));
}

TEST(Process, GivesOutputAndEndsAtItsLimit) {
  const std::string shell = find_program("sh").value();
  const ProcessResult failed =
      run_process(std::vector<std::string>{shell, "-c", "echo a; echo b >&2; exit 3"}, kHour);
  EXPECT_EQ(std::tuple(failed.succeeded, failed.output), std::tuple(false, "a\nb\n"));
  for (const char* script : {"sleep 999 & wait", "exec sleep 999 >&- 2>&-"}) {
    EXPECT_TRUE(
        run_process(std::vector<std::string>{shell, "-c", script}, 50 * kMillisecond).timed_out);
  }
  EXPECT_THAT(error_of([] { run_process(std::vector<std::string>{"/no/such"}, kHour); }),
              HasSubstr("cannot run /no/such"));
}

}  // namespace
}  // namespace tokenyard
