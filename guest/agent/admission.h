#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proto/wire/handshake.h"

namespace tsync {

// Who may trace this guest.
class Admission {
 public:
  using Seat = std::shared_ptr<void>;  // one session's; given back when destroyed
  struct Verdict {
    std::optional<wire::Refusal> refusal;
    Seat seat;
    std::shared_ptr<wire::Cipher> cipher;
  };

  // `trusted_keys` is asked at each connection, so that adding or removing a key needs no restart.
  Admission(std::function<std::vector<wire::PublicKey>()> trusted_keys, std::size_t max_sessions)
      : trusted_keys_(std::move(trusted_keys)), max_sessions_(max_sessions) {}

  Verdict judge(const wire::Challenger& challenger, const wire::Proof& proof, std::uint32_t own_cid);
  // At most one line a second, or any user of the host could fill the log.
  void log_refusal(const std::string& reason);

 private:
  std::function<std::vector<wire::PublicKey>()> trusted_keys_;
  std::size_t max_sessions_;
  std::size_t sessions_ = 0;
  std::int64_t quiet_until_ = 0;
};

}  // namespace tsync
