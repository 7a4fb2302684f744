#include "guest/agent/admission.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {

Admission::Verdict Admission::judge(const wire::Challenger& challenger, const wire::Proof& proof,
                                    std::uint32_t own_cid) {
  const std::vector<wire::PublicKey> keys = trusted_keys_();
  if (!contains(keys, wire::PublicKey{proof.host_key})) {
    return {wire::Refusal{keys.empty() ? "the agent has no host key, so it serves no one"
                                       : "the agent does not trust this host's key",
                          wire::Refusal::Cause::kUntrustedKey}};
  }
  auto cipher = challenger.verify(proof, own_cid);
  if (sessions_ >= max_sessions_)
    return {wire::Refusal{fmt::format("the agent already serves {} sessions; end one first", sessions_)}};
  ++sessions_;
  return {std::nullopt, Seat(this, [this](void*) { --sessions_; }), std::move(cipher)};
}

void Admission::log_refusal(const std::string& reason) {
  if (steady_ns() < quiet_until_) return;
  log::warn("refused a connection: " + reason);
  quiet_until_ = steady_ns() + kNsPerSecond;
}

}  // namespace tsync
