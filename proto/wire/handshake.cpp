#include "proto/wire/handshake.h"

#include <sodium.h>

#include "common/base/framing.h"

namespace tsync::wire {
namespace {

constexpr std::uint16_t kSealedKind = 21;
constexpr std::size_t kTagSize = crypto_aead_chacha20poly1305_ABYTES;

std::string signed_text(std::string_view challenge, const Proof& proof) {
  return ByteWriter()
      .c_string("tsync host proof 1")
      .put<std::uint32_t>(proof.cid)
      .blob<std::uint32_t>(challenge)
      .blob<std::uint32_t>(proof.exchange_key)
      .str();
}

std::string nonce_of(std::uint64_t count) { return ByteWriter().put<std::uint64_t>(count).str(); }

}  // namespace

std::string Cipher::seal(std::string_view frame) {
  std::string sealed = framing::header_for(kSealedKind, frame.size() + kTagSize);
  sealed.resize(framing::kHeaderSize + frame.size() + kTagSize);
  crypto_aead_chacha20poly1305_encrypt(room_in(sealed) + framing::kHeaderSize, nullptr, bytes_of(frame),
                                       frame.size(), nullptr, 0, nullptr, bytes_of(nonce_of(sealed_++)),
                                       sending_key.data());
  return sealed;
}

std::string Cipher::open(std::string_view payload) {
  std::string frame(std::max(payload.size(), kTagSize) - kTagSize, '\0');
  if (crypto_aead_chacha20poly1305_decrypt(room_in(frame), nullptr, nullptr, bytes_of(payload), payload.size(),
                                           nullptr, 0, bytes_of(nonce_of(opened_++)),
                                           receiving_key.data()) != 0)
    fail("a message is not sealed with this connection's key");
  return frame;
}

ProvenHost prove(const HostKey& key, const Challenge& challenge, std::uint32_t cid) {
  ProvenHost host{{key.public_key().bytes, cid, std::string(crypto_kx_PUBLICKEYBYTES, '\0')}};
  if (challenge.exchange_key.size() != crypto_kx_PUBLICKEYBYTES) fail("its challenge is malformed");
  if (cid == 0) {
    std::array<unsigned char, crypto_kx_SECRETKEYBYTES> secret{};
    crypto_kx_keypair(room_in(host.proof.exchange_key), secret.data());
    host.cipher = std::make_shared<Cipher>();
    if (crypto_kx_client_session_keys(host.cipher->receiving_key.data(), host.cipher->sending_key.data(),
                                      bytes_of(host.proof.exchange_key), secret.data(),
                                      bytes_of(challenge.exchange_key)) != 0)
      fail("its challenge is malformed");
  }
  host.proof.signature = key.sign(signed_text(challenge.exchange_key, host.proof));
  return host;
}

Challenger::Challenger() : exchange_key_(crypto_kx_PUBLICKEYBYTES, '\0') {
  start_sodium();
  crypto_kx_keypair(room_in(exchange_key_), secret_.data());
}

std::shared_ptr<Cipher> Challenger::verify(const Proof& proof, std::uint32_t own_cid) const {
  if (!PublicKey{proof.host_key}.has_signed(signed_text(exchange_key_, proof), proof.signature))
    fail("the host's proof does not answer this connection's challenge");
  if (proof.cid != 0 && proof.cid != own_cid) fail("the host's proof was made for another guest");
  if (proof.cid != 0) return nullptr;
  auto cipher = std::make_shared<Cipher>();
  if (proof.exchange_key.size() != crypto_kx_PUBLICKEYBYTES ||
      crypto_kx_server_session_keys(cipher->receiving_key.data(), cipher->sending_key.data(),
                                    bytes_of(exchange_key_), secret_.data(), bytes_of(proof.exchange_key)) != 0)
    fail("the host's proof is malformed");
  return cipher;
}

}  // namespace tsync::wire
