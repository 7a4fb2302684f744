#pragma once

#include <memory>
#include <vector>

#include "proto/wire/keys.h"
#include "proto/wire/messages.h"

// How a host proves that it holds its key. A proof serves one connection to one guest: it signs that
// connection's challenge and the CID that the host dialled, so a guest cannot pass another's challenge off
// as its own. Through a VMM's Unix socket the host knows no CID. There the rest of the connection is
// sealed with keys that only the two true ends have, so passing a challenge on gains nothing.
namespace tsync::wire {

// One end's keys and counters. Frames must be sealed, and opened, in the order of the stream.
class Cipher {
 public:
  std::string seal(std::string_view frame);    // gives a frame
  std::string open(std::string_view payload);  // throws unless the other end sealed it

  std::array<unsigned char, 32> receiving_key{};
  std::array<unsigned char, 32> sending_key{};

 private:
  std::uint64_t sealed_ = 0;
  std::uint64_t opened_ = 0;
};

struct ProvenHost {
  Proof proof;
  std::shared_ptr<Cipher> cipher;  // null if the connection stays plain
};

ProvenHost prove(const HostKey& key, const Challenge& challenge, std::uint32_t cid);

// The agent's side, for one connection.
class Challenger {
 public:
  Challenger();

  Challenge challenge() const { return {exchange_key_}; }
  // Throws unless the proof's own key has signed this challenge, for this guest. Whether that key is
  // trusted is the caller's question. Null if the connection stays plain.
  std::shared_ptr<Cipher> verify(const Proof& proof, std::uint32_t own_cid) const;

 private:
  std::string exchange_key_;
  std::array<unsigned char, 32> secret_{};
};

}  // namespace tsync::wire
