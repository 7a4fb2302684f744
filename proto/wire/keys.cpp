#include "proto/wire/keys.h"

#include <sodium.h>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync::wire {
namespace {

constexpr std::string_view kKeyPrefix = "ed25519-";
constexpr int kBase64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

}  // namespace

void start_sodium() {
  if (sodium_init() < 0) fail("libsodium cannot start");
}

std::string PublicKey::text() const {
  std::string encoded(sodium_base64_encoded_len(bytes.size(), kBase64), '\0');
  return std::string(kKeyPrefix) +
         sodium_bin2base64(encoded.data(), encoded.size(), bytes_of(bytes), bytes.size(), kBase64);
}

PublicKey PublicKey::parse(std::string_view text) {
  text = trim(text);
  PublicKey key{std::string(crypto_sign_PUBLICKEYBYTES, '\0')};
  std::size_t size = 0;
  if (!text.starts_with(kKeyPrefix) ||
      sodium_base642bin(room_in(key.bytes), key.bytes.size(), text.data() + kKeyPrefix.size(),
                        text.size() - kKeyPrefix.size(), nullptr, &size, nullptr, kBase64) != 0 ||
      size != key.bytes.size()) {
    fail<UsageError>("'{:.80}' is not a host's key; on the host, 'sudo tsync-host key' prints it", text);
  }
  return key;
}

bool PublicKey::has_signed(std::string_view message, std::string_view signature) const {
  start_sodium();
  return bytes.size() == crypto_sign_PUBLICKEYBYTES && signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(bytes_of(signature), bytes_of(message), message.size(), bytes_of(bytes)) ==
             0;
}

std::string HostKey::new_seed() {
  start_sodium();
  std::string seed(kSeedSize, '\0');
  randombytes_buf(seed.data(), seed.size());
  return seed;
}

HostKey::HostKey(std::string_view seed) : public_{std::string(crypto_sign_PUBLICKEYBYTES, '\0')} {
  static_assert(kSeedSize == crypto_sign_SEEDBYTES && sizeof secret_ == crypto_sign_SECRETKEYBYTES);
  start_sodium();
  if (seed.size() != kSeedSize) fail("it has {} bytes, where a key has {}", seed.size(), kSeedSize);
  crypto_sign_seed_keypair(room_in(public_.bytes), secret_.data(), bytes_of(seed));
}

HostKey::~HostKey() { sodium_memzero(secret_.data(), secret_.size()); }

std::string HostKey::sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(room_in(signature), nullptr, bytes_of(message), message.size(), secret_.data());
  return signature;
}

}  // namespace tsync::wire
