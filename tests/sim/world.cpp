#include "tests/sim/world.h"

#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "common/base/histogram.h"
#include "common/clock/arithmetic.h"
#include "common/clock/evidence_log.h"
#include "host/session/guest_sync.h"
#include "host/sync/exit_matcher.h"
#include "proto/machine/controller.h"
#include "proto/machine/responder.h"

namespace tsync::sim {
namespace {

class Truth {
 public:
  explicit Truth(const Scenario& scenario) : scenario_(scenario) {}

  KvmClock kvm_clock(std::uint32_t cpu, std::int64_t host) const {
    KvmClock clock{
        -scenario_.uptime / 4 + cpu * scenario_.skew,
        static_cast<std::uint64_t>(std::ldexp(scenario_.ratio, static_cast<int>(scenario_.fraction_bits))),
        scenario_.fraction_bits};
    for (const Step& step : scenario_.steps) {
      if (host >= scenario_.uptime + step.at) clock.offset += step.size;
    }
    return clock;
  }

  std::int64_t guest_clock(std::uint32_t cpu, std::int64_t host) const {
    constexpr double kPeriod = 1e9;
    const double swing =
        scenario_.wander * kPeriod * std::sin(static_cast<double>(host - scenario_.uptime) / kPeriod);
    return kvm_clock(cpu, host).at({host}).guest.count + std::llround(swing);
  }

  std::int64_t wall_setting(std::int64_t host) const { return host / (7 * kNsPerMs) % 2 * scenario_.wall_step; }

  std::int64_t wall_clock(std::int64_t host) const {
    constexpr std::int64_t kPeriod = 700 * kNsPerMs;
    double slewed = 0;
    for (std::int64_t from = scenario_.uptime - kPeriod; from < host; from += kPeriod)
      slewed += std::sin(static_cast<double>(from % 1009 + scenario_.seed)) * scenario_.wall_slew *
                static_cast<double>(std::min(host - from, kPeriod));
    return host + std::llround(slewed) + wall_setting(host);
  }

  std::int64_t stillness(const Step& step) const {
    return step.pause ? std::llround(static_cast<double>(-step.size) / scenario_.ratio) : 0;
  }

  // The first instant from `host` on at which the guest can run. It never does while its clock is set.
  std::int64_t runnable_from(std::int64_t host) const {
    constexpr std::int64_t kMargin = 20 * kNsPerUs;
    for (const Step& step : scenario_.steps) {
      const std::int64_t at = scenario_.uptime + step.at;
      if (host > at - kMargin - stillness(step) && host < at + kMargin) host = at + kMargin;
    }
    return host;
  }

 private:
  const Scenario& scenario_;
};

class World : KvmWitness {
 public:
  explicit World(const Scenario& scenario)
      : scenario_(scenario),
        truth_(scenario),
        model_(*ClockModel::of(scenario.clock)),
        random_(scenario.seed),
        logs_(scenario.vcpus, EvidenceLog(model_)),
        now_(scenario.uptime - 100 * kNsPerMs),
        untold_(scenario.steps) {}

  Verdict run() {
    controller_.greet(now_);
    tick();
    for (; !agenda_.empty() && !controller_.ended(); agenda_.erase(agenda_.begin())) {
      now_ = agenda_.begin()->first;
      agenda_.begin()->second();
      lead();
    }
    return judge();
  }

 private:
  HostStamp now() const override { return {now_}; }
  WallSample sample_wall_clock() const override {
    return {{now_ - 30}, {now_ + 10}, truth_.wall_clock(now_), truth_.wall_setting(now_)};
  }
  bool sees_probes() const override { return scenario_.exits; }
  bool sees_steps() const override { return true; }
  void watch_edges(bool) override {}
  ExitMatcher& matcher() override { return matcher_; }
  std::int32_t process_of(std::int32_t) const override { return 99; }

  std::vector<Step> take_steps() override {
    std::vector<Step> steps;
    std::erase_if(untold_, [&](const sim::Step& step) {
      const std::int64_t at = scenario_.uptime + step.at;
      StepWindow window{{at}, {at}};
      if (step.kind == sim::Step::Kind::kUnwatched)
        window = {{at - 1500 * kNsPerMs - truth_.stillness(step)}, {at + 500 * kNsPerMs}};
      if (window.to > now()) return false;
      if (step.kind != sim::Step::Kind::kHidden) steps.push_back({0, 0, window});
      return true;
    });
    return steps;
  }

  std::vector<ClockReader> clock_readers(std::int32_t, const std::vector<std::int32_t>&) const override {
    std::vector<ClockReader> readers;
    for (const auto cpu : cpus())
      readers.emplace_back(
          [this, cpu] { return scenario_.kvm ? std::optional(truth_.kvm_clock(cpu, now_)) : std::nullopt; });
    return readers;
  }

  struct Host : Controller::Effects {
    explicit Host(World& w) : world(w) {}
    void send(const wire::Message& message) override {
      world.carry(message, world.scenario_.delay_out, world.last_out_, true,
                  [this](const wire::Message& m) { world.responder_.on_message(m); });
    }
    void answer(const wire::Challenge&) override { send(wire::Proof{}); }
    void keep(const Anchor&) override {}
    HostStamp read_trace_clock() override { return world.now(); }
    std::uint32_t pick_probe_number() override { return probe_number_from(world.random_()); }
    void probe_leaves(const wire::Probe& probe) override { world.sync_->probe_leaves(probe); }
    void probed(const wire::ProbeReply& reply, const Bracket& round_trip) override {
      world.sync_->probed(reply, round_trip);
    }
    void keep(const Metadata&) override {}
    void keep(const Pages&) override {}
    World& world;
  };

  struct Guest : Responder::Effects {
    explicit Guest(World& w) : world(w) {}
    void send(const wire::Message& message) override {
      world.carry(message, world.scenario_.delay_back, world.last_back_, false,
                  [this](wire::Message m) { world.controller_.on_message(std::move(m), world.now_); });
    }
    wire::Hello introduce() override {
      return {.abilities = {std::string(wire::kExitProbes),
                            std::string(world.scenario_.ptp_kvm ? wire::kPtpKvm : "")},
              .cpu_count = world.scenario_.vcpus,
              .online_cpus = world.cpus()};
    }
    void begin_configure(const wire::Configure&) override { finish(world.now_, wire::Configured{}); }
    void begin_probe(const wire::Probe& probe) override {
      std::int64_t time = world.now_;
      const wire::ProbeReply reply = world.run_probe(probe, time);
      finish(time, reply);
    }
    Anchor start_tracing() override { return {}; }
    wire::Challenge challenge() override { return {}; }
    std::optional<wire::Refusal> admit(const wire::Proof&) override { return {}; }
    Anchor read_clocks() override { return {}; }
    void begin_release() override {}
    void begin_hold() override {}
    void begin_stop() override { finish(world.now_, wire::Stopped{}); }
    void end(const std::string&) override {
      world.agenda_.emplace(world.now_ + kNsPerMs, [this] { world.controller_.on_closed("closed"); });
    }
    void finish(std::int64_t time, const wire::Message& result) {
      world.agenda_.emplace(time, [this, result] { world.responder_.on_done(result); });
    }
    World& world;
  };

  CpuList cpus() const {
    CpuList all(scenario_.vcpus);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  double chance() { return std::uniform_real_distribution<double>(1e-9, 1)(random_); }
  // Never under `least`, and now and then a thousand times that.
  std::int64_t heavy_tailed(std::int64_t least) {
    return static_cast<std::int64_t>(static_cast<double>(least) * std::min(std::pow(chance(), -0.7), 1e3));
  }

  // Through the real encoding, in order, as over a stream.
  void carry(const wire::Message& message, std::int64_t delay, std::int64_t& last, bool to_guest,
             const std::function<void(wire::Message)>& receive) {
    last = std::max(last, now_ + heavy_tailed(delay));
    if (to_guest) last = truth_.runnable_from(last);
    agenda_.emplace(last, [bytes = wire::encode(message), receive] {
      wire::Decoder decoder;
      decoder.feed(bytes);
      receive(*decoder.next());
    });
  }

  wire::ProbeReply run_probe(const wire::Probe& probe, std::int64_t& time) {
    const auto thread = static_cast<std::int32_t>(100 + probe.cpu);
    if (chance() < scenario_.starved) time += static_cast<std::int64_t>(chance() * 3e9);
    time = truth_.runnable_from(time);
    wire::ProbeReply reply{probe.cpu, probe.number, true, truth_.guest_clock(probe.cpu, time)};
    for (std::uint32_t i = 0; probe.exits > 0 && i <= probe.exits; ++i) {
      matcher_.on_edge(thread, {time += heavy_tailed(scenario_.exit_cost / 5)}, false);
      matcher_.on_cpuid(thread, {time += scenario_.exit_cost / 5}, probe.number + i);
      if (chance() < scenario_.preempted) time += heavy_tailed(kNsPerMs);
      time = truth_.runnable_from(time + scenario_.exit_cost / 5);
      matcher_.on_edge(thread, {time}, true);
      time = truth_.runnable_from(time + heavy_tailed(scenario_.exit_cost * 2 / 5));
      if (i < probe.exits) reply.exit_stamps.push_back(truth_.guest_clock(probe.cpu, time));
    }
    for (std::uint32_t i = 0; i < probe.wall_readings; ++i) {
      const std::int64_t before = time = truth_.runnable_from(time);
      const std::int64_t since = heavy_tailed(scenario_.exit_cost);
      const std::int64_t until = heavy_tailed(scenario_.exit_cost);
      const std::int64_t between = time = truth_.runnable_from(time + since);
      time = truth_.runnable_from(time + until);
      reply.wall_readings.push_back({{truth_.guest_clock(probe.cpu, between)},
                                     truth_.wall_clock(before),
                                     truth_.wall_clock(time),
                                     since - 20,
                                     until - 20});
    }
    return reply;
  }

  void tick() {
    controller_.on_tick(now_);
    if (controller_.state() == Controller::State::kTracing) {
      for (const Step& step : take_steps()) sync_->note(step);
      sync_->begin_round_if_due(now_);
    }
    if (truth_.runnable_from(now_) == now_ && now_ >= next_guest_tick_)
      next_guest_tick_ = responder_.on_tick(now_);
    agenda_.emplace(now_ + 100 * kNsPerMs, [this] { tick(); });
  }

  // The recorder's order of steps. When to probe, and how, is GuestSync's own choice.
  void lead() {
    using State = Controller::State;
    controller_.configure("any", {}, now_);
    if (controller_.probing()) return;
    const State state = controller_.state();
    if (state == State::kConfigured && !sync_) {
      sync_.emplace(GuestSync::Host{config_, choice_, *this}, controller_, Vm{},
                    [this](const VcpuEvidence& more) { logs_[more.cpu].add(more.evidence); });
      sync_->begin_round(GuestSync::Round::kFirst, now_);
    } else if (state == State::kConfigured) {
      sync_->settle();
      controller_.start(now_);
    } else if (state == State::kTracing) {
      if (began_ == 0) began_ = now_;
      if (now_ > scenario_.uptime + scenario_.length) controller_.stop(ended_ = now_);
    } else if (state == State::kStopped) {
      std::exchange(had_last_round_, true) ? controller_.close(now_)
                                           : sync_->begin_round(GuestSync::Round::kLast, now_);
    }
  }

  std::vector<std::int64_t> instants() {
    constexpr std::int64_t kNear = 40 * kNsPerUs;
    std::vector<std::int64_t> all(200);
    for (auto& host : all) host = std::uniform_int_distribution(began_, ended_)(random_);
    for (const sim::Step& step : scenario_.steps) {
      for (const std::int64_t edge : {step.at, step.at - truth_.stillness(step)}) {
        for (int i = 0; i < 10; ++i)
          all.push_back(scenario_.uptime + edge + std::uniform_int_distribution(-kNear, kNear)(random_));
      }
    }
    std::erase_if(all, [this](std::int64_t host) {
      return truth_.runnable_from(host) != host || host < began_ || host > ended_;
    });
    return all;
  }

  static void inspect(const Epoch& epoch, Verdict& verdict) {
    for (std::size_t i = 1; i < epoch.samples.size(); ++i) {
      const SyncSample& a = epoch.samples[i - 1];
      const SyncSample& b = epoch.samples[i];
      verdict.ordered = verdict.ordered && a.time < b.time && a.time + a.offset <= b.time + b.offset;
      const Wide product = Wide{b.time - a.time} * (b.offset - a.offset);
      verdict.safe_for_trace_cmd = verdict.safe_for_trace_cmd && product < INT64_MAX && product > INT64_MIN;
    }
  }

  Verdict judge() {
    Verdict verdict{.ended_cleanly = controller_.state() == Controller::State::kDone};
    for (const Step& step : take_steps()) sync_->note(step);
    Histogram bounds;
    Histogram errors;
    for (std::uint32_t cpu = 0; cpu < scenario_.vcpus; ++cpu) {
      const ClockFit fit = estimate(logs_[cpu].evidence(), model_,
                                    {{truth_.guest_clock(cpu, began_)}, {truth_.guest_clock(cpu, ended_)}});
      verdict.epochs = std::max(verdict.epochs, fit.epochs.size());
      verdict.unseen_step = verdict.unseen_step || fit.unseen_step;
      std::vector<TimeShift> shifts;
      for (const Epoch& epoch : fit.epochs) {
        inspect(epoch, verdict);
        shifts.emplace_back(std::vector<std::vector<SyncSample>>{epoch.samples}, TimeShift::kInterpolate);
      }
      for (const std::int64_t host : instants()) {
        const auto begun = std::count_if(fit.epochs.begin(), fit.epochs.end(),
                                         [&](auto& e) { return e.host_from.count <= host; });
        const std::int64_t guest = truth_.guest_clock(cpu, host);
        const auto error = begun > 0 ? shifts[begun - 1].error(CpuId{}, {guest}) : std::nullopt;
        ++verdict.instants;
        if (!error) {
          ++verdict.unbounded;
          continue;
        }
        bounds.add(error->count);
        const std::int64_t off = std::abs(shifts[begun - 1].to_host(CpuId{}, {guest}).count - host);
        errors.add(off);
        if (off > error->count) ++verdict.escaped;
      }
    }
    verdict.median_bound = bounds.median();
    verdict.median_error = errors.median();
    verdict.max_bound = bounds.max();
    return verdict;
  }

  const Scenario& scenario_;
  Truth truth_;
  ClockModel model_;
  std::mt19937_64 random_;
  std::vector<EvidenceLog> logs_;
  std::int64_t now_;
  std::vector<sim::Step> untold_;
  SessionConfig config_{.sync_interval_ns = scenario_.interval};
  ClockChoice choice_{scenario_.clock};
  std::optional<GuestSync> sync_;
  std::multimap<std::int64_t, std::function<void()>> agenda_;
  Host host_{*this};
  Guest guest_{*this};
  Controller controller_{host_, 10 * kNsPerSecond};
  Responder responder_{guest_, now_};
  ExitMatcher matcher_;
  std::int64_t last_out_ = 0;
  std::int64_t last_back_ = 0;
  std::int64_t next_guest_tick_ = 0;
  bool had_last_round_ = false;
  std::int64_t began_ = 0;
  std::int64_t ended_ = 0;
};

}  // namespace

Verdict simulate(const Scenario& scenario) { return World(scenario).run(); }

}  // namespace tsync::sim
