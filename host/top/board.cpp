#include "host/top/board.h"

#include "common/base/text.h"
#include "host/format/json.h"

namespace tsync {
namespace {

void add_to(VmSecond& sum, const VmSecond& more) {
  if (sum.vcpus.size() != more.vcpus.size()) return void(sum = more);
  sum.interval += more.interval;
  sum.briefly_blocked += more.briefly_blocked;
  if (more.exits) sum.exits = sum.exits.value_or(0) + *more.exits;
  for (std::size_t i = 0; i < more.vcpus.size(); ++i) {
    sum.vcpus[i].times += more.vcpus[i].times;
    sum.vcpus[i].stall = std::max(sum.vcpus[i].stall, more.vcpus[i].stall);
  }
}

Json times_json(const VcpuTimes& times) {
  Json json;
  VcpuTimes::fields(times, [&](const char* name, std::int64_t ns) { json[name] = ns; });
  return json;
}

// Of one CPU, as top has it. A long wait is counted late, so it may come to more than there was.
std::string percent(std::int64_t part, const VmSecond& second, std::size_t vcpus) {
  const double share =
      std::min(static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(second.interval, 1)),
               static_cast<double>(vcpus));
  return fmt::format("{:.{}f}", 100 * share, share < 0.9995 ? 1 : 0);
}

std::string times_cells(const VcpuTimes& times, const VmSecond& second, std::size_t vcpus) {
  return fmt::format("{:>5} {:>6} {:>5} {:>5}", percent(times.running, second, vcpus),
                     percent(times.stolen, second, vcpus), percent(times.throttled, second, vcpus),
                     percent(times.blocked, second, vcpus));
}

std::string stall_cell(std::int64_t stall) { return stall < kNsPerMs ? "-" : format_duration(stall); }

std::string exit_rate(const VmSecond& second) {
  if (!second.exits) return "?";
  const double rate = static_cast<double>(*second.exits) * kNsPerSecond /
                      static_cast<double>(std::max<std::int64_t>(second.interval, 1));
  return rate < 1e4 ? fmt::format("{:.0f}", rate) : fmt::format("{:.0f}k", rate / 1000);
}

}  // namespace

std::int64_t BoardRow::badness() const {
  std::int64_t lost = counted.briefly_blocked;
  for (const VmSecond::Vcpu& vcpu : counted.vcpus) lost = std::max(lost, vcpu.times.lost());
  return std::max(
      static_cast<std::int64_t>(Wide{lost} * kNsPerSecond / std::max<std::int64_t>(counted.interval, 1)),
      std::min(worst_stall, kNsPerSecond));
}

void Board::add_second(const std::vector<const VmStatus*>& vms, std::int64_t now) {
  constexpr std::int64_t kRecent = 60 * kNsPerSecond;
  std::map<std::string, BoardRow> open;
  for (const VmStatus* status : vms) {
    if (!status->runs) continue;
    const auto known = open_.find(status->vm.name);
    BoardRow& row = open[status->vm.name] = known == open_.end() ? BoardRow{} : std::move(known->second);
    row.vm = status->vm;
    add_to(row.counted, status->second);
    row.is_looked_into = status->in_episode;
    row.told = status->told && now - status->told->when < kRecent ? status->told : std::nullopt;
    row.told_age = row.told ? now - row.told->when : 0;

    std::int64_t stall = 0;
    for (const VmSecond::Vcpu& vcpu : status->second.vcpus) stall = std::max(stall, vcpu.stall);
    auto& stalls = stalls_[status->vm.name];
    while (!stalls.empty() && stalls.back().second <= stall) stalls.pop_back();
    stalls.emplace_back(now, stall);
    while (now - stalls.front().first >= kRecent) stalls.pop_front();
    row.worst_stall = std::max(stalls.front().second, row.told ? row.told->finding.worst : 0);
  }
  open_ = std::move(open);
  std::erase_if(stalls_, [this](const auto& each) { return !open_.contains(each.first); });
}

void Board::close_interval() {
  rows_.clear();
  for (auto& [name, row] : std::exchange(open_, {})) rows_.push_back(std::move(row));
  sort(order_);
}

void Board::sort(Order order) {
  order_ = order;
  const auto key = [order](const BoardRow& row) -> std::int64_t {
    switch (order) {
      case Order::kWorst:
        return row.badness();
      case Order::kRunning:
        return row.counted.sum().running;
      case Order::kStolen:
        return row.counted.sum().stolen;
      case Order::kThrottled:
        return row.counted.sum().throttled;
      case Order::kBlocked:
        return row.counted.sum().blocked;
      case Order::kExits:
        return static_cast<std::int64_t>(row.counted.exits.value_or(0));
      case Order::kStall:
        return row.worst_stall;
      default:
        return 0;
    }
  };
  std::sort(rows_.begin(), rows_.end(), [&](const BoardRow& a, const BoardRow& b) {
    return key(a) != key(b) ? key(a) > key(b) : a.vm.name < b.vm.name;
  });
}

std::string Board::json_line() const {
  Json vms = Json::array();
  for (const BoardRow& row : rows_) {
    Json vcpus = Json::array();
    for (const VmSecond::Vcpu& vcpu : row.counted.vcpus)
      vcpus.push_back({{"vcpu", vcpu.number}, {"tid", vcpu.thread}, {"ns", times_json(vcpu.times)}});
    const Verdict::Finding* finding = row.told ? &row.told->finding : nullptr;
    vms.push_back({{"name", row.vm.name},
                   {"pid", row.vm.pid},
                   {"vcpus", row.counted.vcpus.size()},
                   {"interval_ns", row.counted.interval},
                   {"ns", times_json(row.counted.sum())},
                   {"exits", row.counted.exits ? Json(*row.counted.exits) : Json()},
                   {"worst_stall_ns", row.worst_stall},
                   {"cause", finding != nullptr ? Json(why::kCauseKeys[raw(finding->cause)]) : Json()},
                   {"culprit", finding != nullptr ? text_or_null(finding->culprit) : Json()},
                   {"text", finding != nullptr ? Json(finding->text) : Json()},
                   {"cause_age_ns", finding != nullptr ? Json(row.told_age) : Json()},
                   {"by_vcpu", std::move(vcpus)}});
  }
  return json_text({{"vms", std::move(vms)}});
}

std::string fit_to(std::size_t columns, std::string text) {
  if (display_width(text) > columns) {
    while (!text.empty() && display_width(text) >= columns) {
      while ((text.back() & 0xc0) == 0x80) text.pop_back();  // the rest of a character
      text.pop_back();
    }
    if (columns > 0) text += '>';
  }
  return text.append(columns - std::min(columns, display_width(text)), ' ');
}

std::vector<std::string> vm_lines(const std::vector<BoardRow>& rows, std::size_t columns) {
  constexpr std::size_t kAllButName = 68;
  std::size_t longest = 2;
  for (const BoardRow& row : rows) longest = std::max(longest, row.vm.name.size());
  const std::size_t name_width = std::min(longest, std::max<std::size_t>(columns, 80) - kAllButName);
  std::vector<std::string> lines = {fit_to(name_width, "VM") +
                                    " CPUS  RUN% STOLEN THROT BLOCK EXIT/s   STALL CAUSE, CULPRIT"};
  for (const BoardRow& row : rows) {
    // Names that are too long tend to differ at their end.
    const std::string& name = row.vm.name;
    std::string cause = row.counted.vcpus.empty() ? "(no vCPU is known)"
                        : row.is_looked_into      ? "(looking)"
                                                  : "";
    if (const auto& told = row.told)
      cause = fmt::format("{} {}", why::kCauseKeys[raw(told->finding.cause)], told->finding.culprit);
    lines.push_back(fmt::format(
        "{} {:>4} {} {:>6} {:>7} {}",
        name.size() <= name_width
            ? fit_to(name_width, name)
            : name.substr(0, name_width / 2 - 1) + "~" + name.substr(name.size() - (name_width + 1) / 2),
        row.counted.vcpus.size(), times_cells(row.counted.sum(), row.counted, row.counted.vcpus.size()),
        exit_rate(row.counted), stall_cell(row.worst_stall), cause));
  }
  for (std::string& line : lines) line = trim(fit_to(std::min(columns, display_width(line)), line));
  return lines;
}

std::vector<std::string> vcpu_lines(const BoardRow& row, const VmDirectory& host) {
  std::vector<std::string> lines = {"VCPU   THREAD  RUN% STOLEN THROT BLOCK   STALL  ON CPU  MAY RUN ON"};
  for (const VmSecond::Vcpu& vcpu : row.counted.vcpus) {
    const auto stat = ThreadStat::parse(thread_file(host, vcpu.thread, "stat"));
    lines.push_back(fmt::format("{:>4} {:>8} {} {:>7} {:>7}  {}", vcpu.number, vcpu.thread,
                                times_cells(vcpu.times, row.counted, 1), stall_cell(vcpu.stall),
                                stat ? std::to_string(stat->cpu) : "-",
                                printable(allowed_cpus_of(host, vcpu.thread))));
  }
  return lines;
}

}  // namespace tsync
