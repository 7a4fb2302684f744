#pragma once

#include <array>
#include <string>
#include <string_view>

namespace tsync::wire {

// The half of a host's Ed25519 key that guests hold.
struct PublicKey {
  std::string bytes;

  // One word, safe in a shell, a settings file and a VM's definition.
  std::string text() const;
  // Throws UsageError, saying where a key comes from.
  static PublicKey parse(std::string_view text);
  bool has_signed(std::string_view message, std::string_view signature) const;
  bool operator==(const PublicKey&) const = default;
};

class HostKey {
 public:
  static constexpr std::size_t kSeedSize = 32;

  static std::string new_seed();
  explicit HostKey(std::string_view seed);
  HostKey(const HostKey&) = default;
  ~HostKey();

  const PublicKey& public_key() const { return public_; }
  std::string sign(std::string_view message) const;

 private:
  std::array<unsigned char, 64> secret_{};
  PublicKey public_;
};

// For this folder's own calls to libsodium.
void start_sodium();
inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace tsync::wire
