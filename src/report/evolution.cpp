#include "report/evolution.h"

#include <fmt/core.h>

#include "io/format.h"
#include "report/document.h"
#include "report/json_values.h"

namespace tokenyard {
namespace {

void add_growth(Document& document, const lab::Json& fit) {
  if (fit.is_null()) return document.paragraph("There are too few anomalies to fit their growth.");
  const std::string_view trend = fit["beta_high"] < 1  ? "are becoming rarer"
                                 : fit["beta_low"] > 1 ? "are becoming commoner"
                                                       : "show no trend";
  document.paragraph(fmt::format(
      "Anomalies {}: beta is {:.2f} (95% interval {:.2f} to {:.2f}) and lambda {:.3g}, over {} in "
      "{}. "
      "One now comes every {}. The power law's p-value is {:.2g}{}.",
      trend, fit["beta"].get<double>(), fit["beta_low"].get<double>(),
      fit["beta_high"].get<double>(), fit["lambda"].get<double>(), with_commas(fit["anomalies"]),
      duration_text(fit["duration_s"]), duration_text(fit["mtba_s"]), fit["p_value"].get<double>(),
      fit["p_value"] < 0.05 ? ", so take beta as a summary, and not as a forecast" : ""));
}

void add_drifts(Document& document, const lab::Json& drifts) {
  if (drifts.empty()) return;
  document.heading("Drifts");
  Document::Rows rows = {{"Id", "API", "Part", "Count", "State", "Back end", "First fault"}};
  for (const lab::Json& drift : drifts) {
    const size_t others = drift["backends"].size() - 1;
    rows.push_back(
        {drift["id"], drift["api"], drift["part"], with_commas(drift["count"]), drift["state"],
         drift["backends"][0].get<std::string>() + (others ? fmt::format(" +{}", others) : ""),
         drift["faults"][0]});
  }
  document.table("lllrlll", rows);
  for (const lab::Json& drift : drifts) {
    if (!drift["note"].get<std::string>().empty())
      document.item(
          fmt::format("{}: {}", drift["id"].get<std::string>(), drift["note"].get<std::string>()));
  }
}

void add_adapters(Document& document, const lab::Json& adapters) {
  if (adapters.empty()) return;
  document.heading("Adapters");
  Document::Rows rows = {{"Id", "Name", "Kind", "State", "Passed", "Failed", "Note"}};
  for (const lab::Json& adapter : adapters) {
    rows.push_back({adapter["id"], adapter["name"], adapter["kind"], adapter["state"],
                    with_commas(adapter["passed"]), with_commas(adapter["failed"]),
                    adapter["note"]});
  }
  document.table("llllrrl", rows);
  for (const lab::Json& adapter : adapters) {
    if (adapter["state"] == "shadow" && adapter["failed"] == 0)
      document.command("tokenyard evolve --approve " + adapter["id"].get<std::string>());
  }
}

}  // namespace

std::string to_json(const EvolutionReport& report) { return dump(report.json) + "\n"; }

std::string to_text(const EvolutionReport& report) {
  const lab::Json& json = report.json;
  const lab::Json& exchanges = json["exchanges"];
  Document document;
  document.paragraph(fmt::format(
      "Exchanges: {} healthy, {} healed, {} answered by the evolver and {} unhealed. {}{}",
      with_commas(exchanges["healthy"]), with_commas(exchanges["healed"]),
      with_commas(exchanges["assisted"]), with_commas(exchanges["unhealed"]),
      json["psi"].is_null() ? "There was none in the last minute."
                            : fmt::format("The last minute's Protocol Solidification Index is {}.",
                                          percent(json["psi"])),
      json["evolving"] ? "" : " Evolution is off."));
  add_growth(document, json["growth"]);
  if (const lab::Json& links = json["links"]; links["plain_bytes"] > 0) {
    document.paragraph(fmt::format("Links have carried {} of streams as {}.",
                                   bytes_text(links["plain_bytes"]),
                                   bytes_text(links["sent_bytes"])));
  }
  add_drifts(document, json["drifts"]);
  add_adapters(document, json["adapters"]);
  return document.text();
}

std::string to_json(const AdapterReport& report) {
  const evolve::Product& product = report.product;
  return dump({{"digest", product.module->digest()},
               {"kind", mediate::Binding::kKindNames.at(product.kind)},
               {"author", product.author},
               {"mapping", product.mapping ? lab::Json(product.mapping->text()) : lab::Json()},
               {"passed",
                {{"samples", product.vetting.samples},
                 {"variants", product.vetting.variants},
                 {"healthy", product.vetting.healthy}}},
               {"files", report.files},
               {"id", report.id.empty() ? lab::Json() : lab::Json(report.id)}}) +
         "\n";
}

std::string to_text(const AdapterReport& report) {
  const evolve::Product& product = report.product;
  Document document;
  document.paragraph(fmt::format(
      "It is made from {}, and {}.", product.author,
      product.vetting.healthy > 0 ? product.vetting.describe() : "has not been vetted"));
  for (const std::string& file : report.files) document.item(file);
  if (report.id.empty()) {
    document.command("tokenyard serve --adapter " + shell_word(report.files.back()) + " ...");
  } else {
    document.paragraph("The gateway now shadows it. To see how it does, and to put it in force:");
    document.command("tokenyard evolve --status");
    document.command("tokenyard evolve --approve " + report.id);
  }
  const std::string mapping = product.mapping ? product.mapping->text() : "";
  std::string rules;
  for (const std::string_view line : split(mapping, '\n'))
    rules += line.empty() ? ""
                          : (line.find(' ') == std::string::npos || rules.empty() ? "" : "  ") +
                                printable(line) + "\n";
  return rules + (rules.empty() ? "" : "\n") + document.text();
}

std::string to_json(const SamplesReport& report) {
  lab::Json samples = lab::Json::array();
  for (const adapt::Sample& sample : report.task.samples) samples.push_back(to_json(sample));
  return dump({{"drift", report.task.drift}, {"samples", std::move(samples)}}) + "\n";
}

std::string to_text(const SamplesReport& report) {
  std::string text;
  for (const adapt::Sample& sample : report.task.samples) {
    if (!text.empty()) text += "\n";
    if (!sample.request.empty()) text += "> " + printable(sample.request) + "\n";
    if (sample.complaint) text += "< " + printable(sample.complaint->describe()) + "\n";
    for (const adapt::Message& message : sample.answer)
      text += fmt::format("< {}{}{}\n", printable(message.name), message.name.empty() ? "" : ": ",
                          printable(message.text));
  }
  return text;
}

}  // namespace tokenyard
