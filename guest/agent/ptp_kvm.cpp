#include "guest/agent/ptp_kvm.h"

#include <fcntl.h>
#include <linux/ptp_clock.h>
#include <sys/ioctl.h>

#include <ctime>
#include <string>

#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {

std::optional<PtpKvm> PtpKvm::find() {
  const std::string clocks = "/sys/class/ptp/";
  for (const std::string& name : list_folder(clocks)) {
    if (trim(read_file(clocks + name + "/clock_name").value_or("")) != "KVM virtual PTP") continue;
    // The second is udev's link to it, by which the unit lets it in.
    for (const std::string& path : {"/dev/" + name, std::string("/dev/ptp_kvm")}) {
      PtpKvm found(File(open(path.c_str(), O_RDONLY | O_CLOEXEC), path));
      if (found.device_ && found.cross()) return found;
    }
  }
  return std::nullopt;
}

std::optional<PtpKvm::Crossing> PtpKvm::cross() const {
  const auto ns = [](const ptp_clock_time& time) { return time.sec * kNsPerSecond + time.nsec; };
  ptp_sys_offset_precise both{};
  if (ioctl(device_.descriptor(), PTP_SYS_OFFSET_PRECISE, &both) == 0)
    return Crossing{ns(both.device), ns(both.sys_monoraw)};
  // That fails if a tick comes between, and in an x86 guest that keeps time by anything but kvm-clock.
  constexpr unsigned kDescriptorClock = 3;
  const auto id = static_cast<clockid_t>(~static_cast<unsigned>(device_.descriptor()) << 3 | kDescriptorClock);
  timespec wall{};
  if (clock_gettime(id, &wall) != 0) return std::nullopt;
  return Crossing{wall.tv_sec * kNsPerSecond + wall.tv_nsec};
}

std::vector<WallReading> PtpKvm::read_around(const TraceClock& clock, std::uint32_t count) const {
  std::vector<WallReading> readings;
  readings.reserve(count);
  for (auto before = cross(); before && readings.size() < count;) {
    const TraceClock::RawSample own = clock.sample_beside_mono_raw();
    const auto after = cross();
    if (!after) break;
    readings.push_back({{own.stamp},
                        before->wall_ns,
                        after->wall_ns,
                        own.earliest_ns - before->mono_raw_ns.value_or(own.earliest_ns),
                        after->mono_raw_ns.value_or(own.latest_ns) - own.latest_ns});
    before = after;
  }
  return readings;
}

}  // namespace tsync
