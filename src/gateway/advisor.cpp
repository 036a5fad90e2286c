#include "gateway/advisor.h"

#include "io/file.h"

namespace tokenyard::gateway {
namespace {

constexpr size_t kMaxForecastBytes = 64 << 20;
constexpr int kDecisionsPerSave = 20;

}  // namespace

Advisor::Advisor(Context& context, Control& control, const Scaling& scaling)
    : context_(context),
      control_(control),
      flags_(scaling.flags),
      scaler_(std::make_unique<Scaler>(scaling.scaler)),
      thread_(context.loop.mailbox()) {
  if (const std::string& folder = context.config().state_folder; !folder.empty())
    path_ = std::filesystem::path(folder) / "forecast.json";
  restore();
  thread_.start();
}

Advisor::~Advisor() {
  thread_.finish();
  storing_ = false;
  if (decisions_ > 0) store(scaler_->save());
}

// A forecast can be learnt again, so a bad one is no reason not to serve.
void Advisor::restore() {
  std::error_code ignored;
  if (!scaler_->config().forecasts() || !std::filesystem::exists(path_, ignored)) return;
  try {
    scaler_->restore(read_file(path_, kMaxForecastBytes), path_.string());
    context_.log("the forecast is restored from {}", path_.string());
  } catch (const Error& error) {
    const std::string aside = path_.string() + ".unread";
    std::filesystem::rename(path_, aside, ignored);
    context_.log("the forecast starts afresh: {}; that file is now {}", error.what(), aside);
  }
}

void Advisor::rebuild(const ScalerConfig& config) {
  const std::string saved = scaler_->save();
  scaler_ = std::make_unique<Scaler>(config);
  try {
    saved.empty() ? restore() : scaler_->restore(saved, "the forecast");
  } catch (const Error& error) {
    if (config.forecasts()) context_.log("the forecast starts afresh: {}", error.what());
  }
}

void Advisor::ask(const Scaling& scaling, const Reading& reading, Done done) {
  TY_CHECK(!std::exchange(busy_, true));
  const bool changed = std::exchange(flags_, scaling.flags) != scaling.flags;
  const bool save = ++decisions_ % kDecisionsPerSave == 0;
  thread_.post([=, this, config = scaling.scaler, done = std::move(done)] {
    if (changed) rebuild(config);
    const ScaleDecision decision = scaler_->decide(reading);
    thread_.answer([=, this, saved = save ? scaler_->save() : ""] {
      busy_ = false;
      store(saved);
      done(*scaler_, decision);
    });
  });
}

// On the control thread, so that a disk that hangs does not stop decisions.
void Advisor::store(std::string saved) {
  if (saved.empty() || path_.empty() || std::exchange(storing_, true)) return;
  control_.enqueue([path = path_, saved = std::move(saved)] { write_file(path, saved); },
                   [this](const std::optional<Error>& error) {
                     storing_ = false;
                     if (error) context_.log("the forecast is not saved: {}", error->what());
                   });
}

}  // namespace tokenyard::gateway
