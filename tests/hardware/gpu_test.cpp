#include "hardware/gpu.h"

#include "base/units.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Gpu, EveryPresetIsComplete) {
  ASSERT_EQ(gpu_preset_names().size(), 14);
  for (const std::string& name : gpu_preset_names()) {
    const Gpu gpu = load_gpu(name);
    EXPECT_GT(gpu.price_per_hour, 0) << name;
    EXPECT_GE(gpu.linked_gpus, gpu.gpus_per_node) << name;
    EXPECT_EQ(load_gpu(gpu.name).id, name);
  }
}

TEST(Gpu, TakesUsualSpellingsAndSuggestsOthers) {
  EXPECT_EQ(load_gpu("NVIDIA H100 80GB HBM3").id, "h100");
  EXPECT_EQ(load_gpu("a100_sxm").id, "a100");
  EXPECT_THAT(error_of([] { load_gpu("mi300"); }), HasSubstr("did you mean 'mi300x'"));
}

TEST(Gpu, AFileOverridesItsBase) {
  const TempDir dir;
  const Gpu gpu = load_gpu(
      dir.write("a100-40.toml", "\xef\xbb\xbfversion = 1\r\nbase = 'a100'\r\nmemory_gib = 40\r\n"));
  EXPECT_EQ(gpu.name, "a100-40");
  EXPECT_EQ(gpu.memory_bytes, 40 * kGiB);
  EXPECT_EQ(gpu.bf16_flops, 312e12);
}

TEST(Gpu, AFaultyFileIsNamedWithItsLine) {
  const TempDir dir;
  const auto fault = [&](const std::string& text) {
    return error_of([&] { load_gpu(dir.write("my.toml", text)); });
  };
  EXPECT_THAT(fault("base = 'h100'\nmemory_gb = 80"),
              AllOf(HasSubstr("my.toml:2: memory_gb"), HasSubstr("'memory_gib'")));
  EXPECT_THAT(fault("base = 'h100'\nmemory_gib = -1"),
              HasSubstr("my.toml:2: memory_gib: '-1' is out of range"));
  EXPECT_THAT(fault("base = 'h100'\nbf16_tflops = nan"), HasSubstr("'nan' is not a number"));
  EXPECT_THAT(fault("memory_gib = 80"), HasSubstr("has no memory_gb_per_s"));
  EXPECT_THAT(fault("\nname = H100"), HasSubstr("my.toml:2:"));
  EXPECT_THAT(fault("version = 2"), HasSubstr("newer than this release"));
  EXPECT_THAT(fault("a = " + std::string(100'000, '[')), HasSubstr("nested"));
  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  EXPECT_THAT(fault(dotted + "a = 1"), HasSubstr("limit of"));
}

}  // namespace
}  // namespace tokenyard
