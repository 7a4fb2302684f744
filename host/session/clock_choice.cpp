#include "host/session/clock_choice.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/clock/evidence.h"

namespace tsync {
namespace {

ClockChoice require(const std::string& name, bool convert, const std::vector<ClockOffer>& offers,
                    const std::function<TickScale()>& tsc_scale) {
  ClockChoice choice{clock_named(name)};
  const std::string wanted = choice.counts_tsc() ? choice.kernel_name() : name;
  convert = convert || choice.clock == Clock::kTsc2Nsec;
  if (convert && !choice.counts_tsc())
    fail<UsageError>("--tsc2nsec converts TSC cycles, and {} does not count those; use -C x86-tsc", name);
  if (convert) choice.clock = Clock::kTsc2Nsec;
  for (const ClockOffer& offer : offers) {
    if (contains(offer.clocks, wanted)) continue;
    fail("{} has no clock '{}'; it has {:.200}", offer.machine, wanted, join(offer.clocks, ", "));
  }
  if (!ClockModel::of(choice.clock))
    fail<UsageError>("the {} clock cannot be synced; use tsc2nsec, mono_raw or local", name);
  try {
    if (convert) choice.scale = tsc_scale();
  } catch (const Error& error) {
    fail("the host cannot convert TSC cycles: {}; use -C mono_raw", error.what());
  }
  if (choice.clock == Clock::kBoot) choice.scale = {.multiplier = 1};  // or trace-cmd would print it as a count
  return choice;
}

}  // namespace

ClockChoice choose_clock(const SessionConfig& config, const std::vector<ClockOffer>& offers,
                         const std::function<TickScale()>& tsc_scale) {
  ClockChoice choice;
  try {
    choice = require(config.clock.empty() ? "tsc2nsec" : config.clock, config.tsc2nsec, offers, tsc_scale);
  } catch (const Error& error) {
    if (!config.clock.empty() || config.tsc2nsec || config.sync == SyncMode::kKvm) throw;
    choice = require("mono_raw", false, offers, tsc_scale);
    const std::string reason = error.what();
    choice.fallback_reason = reason.substr(0, reason.rfind(';'));
  }
  if (config.sync == SyncMode::kKvm && !choice.counts_tsc()) {
    fail<UsageError>("--sync kvm knows only the TSC's offset, not {}'s; use -C tsc2nsec, or --sync auto",
                     choice.name());
  }
  return choice;
}

}  // namespace tsync
