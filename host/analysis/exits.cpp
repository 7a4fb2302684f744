#include <map>

#include "common/base/grow.h"
#include "common/base/histogram.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/analysis/kinds.h"
#include "host/analysis/tally.h"
#include "host/analysis/wording.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

constexpr std::string_view kNoFunction = "(unknown)";

std::string_view function_at(const Vcpu& vcpu, std::uint64_t address) {
  if (vcpu.machine == nullptr) return kNoFunction;
  if (const Symbol* symbol = vcpu.machine->symbols().find(address)) return symbol->name;
  const bool is_low = vcpu.machine->header().layout.long_size == 8 && address >> 63 == 0;
  return is_low && address != 0 ? "(user space)" : kNoFunction;
}

class Exits : public Analysis {
 public:
  Exits(const VcpuModel& model, std::size_t top) : model_(model), top_(top) {}

  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    Kind*& cached = grown_to(grown_to(by_vcpu_, vcpu.index), exit.reason);
    if (cached == nullptr) cached = &kinds_[{vcpu.guest, exit.reason}];
    Kind& kind = *cached;
    kind.vcpu = &vcpu;
    kind.reason = exit.reason;
    ++kind.count;
    if (exit.handling_ns) kind.handling.add(*exit.handling_ns);
    kind.functions.add(function_at(vcpu, exit.address), 1, kNoFunction);
    kind.tasks.add(exit.guest_task, 1, kUnknownTask);
  }

  Findings findings() const override {
    Findings::Table table{
        {"GUEST", "REASON", ">COUNT", ">TOTAL", ">MEDIAN", ">P99", ">MAX", "MOSTLY IN", "MOSTLY BY"}};
    std::uint64_t untimed = 0;
    for (const Kind* kind : sorted()) {
      const Histogram& times = kind->handling;
      untimed += kind->count - times.count();
      auto& row = table.rows.emplace_back();
      row = {kind->vcpu->guest, model_.reasons().name(kind->reason), format_count(kind->count)};
      for (const std::int64_t ns : {times.total(), times.median(), times.quantile(0.99), times.max()})
        row.push_back(times.count() > 0 ? describe_length(model_.recording(), ns) : "-");
      const auto with_share = [&](const std::string& name, std::int64_t count) {
        return fmt::format("{} {} %", name, 100 * static_cast<std::uint64_t>(count) / kind->count);
      };
      const auto function = kind->functions.largest(1)[0];
      const auto task = kind->tasks.largest(1)[0];
      row.push_back(with_share(printable(function.first), function.second));
      row.push_back(with_share(guest_task_label(model_, *kind->vcpu, task.first), task.second));
    }
    Findings findings{.title = "Exits", .tables = {table}};
    if (untimed > 0) {
      findings.notes.push_back(fmt::format("{} exits are counted but not timed, as the trace hides their end",
                                           format_count(untimed)));
    }
    return findings;
  }

  void fill(Json& json) const override {
    json["exits"] = Json::array();
    for (const Kind* kind : sorted()) {
      Json entry = {{"guest", kind->vcpu->guest},
                    {"reason", model_.reasons().name(kind->reason)},
                    {"count", kind->count},
                    {"timed", kind->handling.count()}};
      entry.update(histogram_json(kind->handling));
      for (const auto& [function, count] : kind->functions.largest(top_))
        entry["functions"].push_back({{"name", function}, {"count", count}});
      for (const auto& [task, count] : kind->tasks.largest(top_)) {
        entry["tasks"].push_back(guest_task_json(model_, *kind->vcpu, task));
        entry["tasks"].back()["count"] = count;
      }
      json["exits"].push_back(std::move(entry));
    }
  }

 private:
  struct Kind {
    const Vcpu* vcpu = nullptr;  // any of that guest's
    std::uint32_t reason = 0;
    std::uint64_t count = 0;
    Histogram handling;
    Tally<std::string_view> functions;
    Tally<std::int32_t> tasks;
  };

  std::vector<const Kind*> sorted() const {
    std::vector<const Kind*> all;
    all.reserve(kinds_.size());
    for (const auto& [key, kind] : kinds_) all.push_back(&kind);
    std::stable_sort(all.begin(), all.end(), [](const Kind* a, const Kind* b) {
      if (a->vcpu->guest != b->vcpu->guest) return a->vcpu->guest < b->vcpu->guest;
      return std::pair(a->handling.total(), a->count) > std::pair(b->handling.total(), b->count);
    });
    return all;
  }

  const VcpuModel& model_;
  std::size_t top_;
  std::map<std::pair<std::string, std::uint32_t>, Kind> kinds_;
  std::vector<std::vector<Kind*>> by_vcpu_;
};

}  // namespace

std::unique_ptr<Analysis> make_exits(const VcpuModel& model, const AnalysisOptions& options) {
  return std::make_unique<Exits>(model, std::max<std::size_t>(options.top, 1));
}

}  // namespace tsync
