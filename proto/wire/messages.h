#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/clock/wall_clock.h"
#include "common/tracedat/capture_data.h"
#include "common/tracedat/page.h"

// docs/protocol.md tells the order in which these are sent.
namespace tsync::wire {

inline constexpr std::uint32_t kAgentPort = 824;
inline constexpr std::uint32_t kProtocolVersion = 2;
inline constexpr std::uint32_t kMaxExitsPerProbe = 64;  // of each kind
inline constexpr std::string_view kMagic = "tsync";

// What a side can do beyond the protocol's version. Unknown ones are ignored.
inline constexpr std::string_view kExitProbes = "exit-probes";
inline constexpr std::string_view kPtpKvm = "ptp-kvm";

// The host's first message, and the agent's first to a host that has proved itself. Both then speak the
// lower of the two versions.
struct Hello {
  static constexpr std::uint16_t kKind = 1;
  std::string magic{kMagic};
  std::uint32_t protocol = kProtocolVersion;
  std::uint32_t oldest_protocol = 2;
  std::string release;
  std::vector<std::string> abilities;
  // From the agent only:
  std::string uname;
  std::uint32_t cpu_count = 0;  // possible CPUs
  std::vector<std::uint32_t> online_cpus;
  std::vector<std::string> clocks;
  std::vector<std::string> system_wide_clocks;
  std::vector<std::uint32_t> isolated_cpus;

  static void fields(auto& self, auto&& field) {
    field(1, self.magic);
    field(2, self.protocol);
    field(3, self.oldest_protocol);
    field(4, self.release);
    field(5, self.abilities);
    field(6, self.uname);
    field(7, self.cpu_count);
    field(8, self.online_cpus);
    field(9, self.clocks);
    field(10, self.system_wide_clocks);
    field(11, self.isolated_cpus);
  }
};

// The agent's last message, when it cannot go on.
struct Refusal {
  static constexpr std::uint16_t kKind = 2;
  enum class Cause : std::uint8_t { kUnstated, kOther, kUntrustedKey };  // protocol 1 states none

  std::string reason;
  Cause cause = Cause::kOther;

  static void fields(auto& self, auto&& field) {
    field(1, self.reason);
    field(2, self.cause);
  }
};

struct Challenge {
  static constexpr std::uint16_t kKind = 18;
  std::string exchange_key;  // new for each connection

  static void fields(auto& self, auto&& field) { field(1, self.exchange_key); }
};

struct Proof {
  static constexpr std::uint16_t kKind = 19;
  std::string host_key;
  std::uint32_t cid = 0;  // that the host dialled; 0 through a VMM's Unix socket
  std::string exchange_key;
  std::string signature;

  static void fields(auto& self, auto&& field) {
    field(1, self.host_key);
    field(2, self.cid);
    field(3, self.exchange_key);
    field(4, self.signature);
  }
};

struct Configure {
  static constexpr std::uint16_t kKind = 3;
  std::string clock;
  TraceSpec spec;
  std::int64_t timeout_ns = 0;  // how long the host waits for a silent agent

  static void fields(auto& self, auto&& field) {
    field(1, self.clock);
    field(2, self.spec);
    field(3, self.timeout_ns);
  }
};

struct Configured {
  static constexpr std::uint16_t kKind = 4;
  PageLayout layout;

  static void fields(auto& self, auto&& field) { field(1, self.layout); }
};

struct Probe {
  static constexpr std::uint16_t kKind = 7;
  std::uint32_t cpu = 0;
  std::uint32_t number = 0;  // of the first exit; also names the probe
  std::uint32_t exits = 0;   // readings wanted between exits
  std::uint32_t wall_readings = 0;

  static void fields(auto& self, auto&& field) {
    field(1, self.cpu);
    field(2, self.number);
    field(3, self.exits);
    field(4, self.wall_readings);
  }
};

struct ProbeReply {
  static constexpr std::uint16_t kKind = 8;
  std::uint32_t cpu = 0;
  std::uint32_t number = 0;
  bool ran = false;  // false if the CPU is offline or closed to the agent
  std::int64_t stamp = 0;
  std::vector<std::int64_t> exit_stamps;  // the k-th was read between exits number + k and number + k + 1
  std::vector<WallReading> wall_readings;

  static void fields(auto& self, auto&& field) {
    field(1, self.cpu);
    field(2, self.number);
    field(3, self.ran);
    field(4, self.stamp);
    field(5, self.exit_stamps);
    field(6, self.wall_readings);
  }
};

// From the agent, when they have changed.
struct OnlineCpus {
  static constexpr std::uint16_t kKind = 21;
  std::vector<std::uint32_t> cpus;

  static void fields(auto& self, auto&& field) { field(1, self.cpus); }
};

template <std::uint16_t Kind>
struct Signal {
  static constexpr std::uint16_t kKind = Kind;
  static void fields(auto&, auto&&) {}
};

template <std::uint16_t Kind>
struct Milestone {
  static constexpr std::uint16_t kKind = Kind;
  Anchor anchor;

  static void fields(auto& self, auto&& field) { field(1, self.anchor); }
};

using Start = Signal<9>;
using Started = Milestone<10>;
using Stop = Signal<11>;
using Stopped = Milestone<12>;    // follows the last page
using Heartbeat = Milestone<13>;  // the host's has no anchor
using Goodbye = Signal<14>;       // the agent removes its instances, and only then closes

// For a flight recorder, whose pages the agent holds back.
using Release = Signal<15>;  // pages flow, the oldest first
using Hold = Signal<20>;
using Held = Milestone<16>;  // follows the last page, and any trigger that fired before it

struct Triggered {
  static constexpr std::uint16_t kKind = 17;
  std::string cause;

  static void fields(auto& self, auto&& field) { field(1, self.cause); }
};

using Message = std::variant<Hello, Refusal, Configure, Configured, Metadata, Pages, Probe, ProbeReply, Start,
                             Started, Stop, Stopped, Heartbeat, Goodbye, Release, Hold, Held, Triggered,
                             Challenge, Proof, OnlineCpus>;

std::string encode(const Message& message);

class Cipher;

// Cuts a byte stream into messages. It skips kinds that it does not know, and throws on bad framing.
class Decoder {
 public:
  void feed(std::string_view bytes);
  std::optional<Message> next();
  // From now on only sealed messages pass, and the refusal of an agent that did not accept the proof.
  void unseal_with(std::shared_ptr<Cipher> cipher) { cipher_ = std::move(cipher); }

 private:
  std::optional<Message> parse(std::uint16_t kind, std::string_view payload) const;

  std::shared_ptr<Cipher> cipher_;
  std::string pending_;
  std::size_t consumed_ = 0;
};

// Why the two cannot talk, or nothing.
std::optional<std::string> incompatibility(const Hello& host, const Hello& agent);

}  // namespace tsync::wire
