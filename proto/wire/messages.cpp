#include "proto/wire/messages.h"

#include "common/base/framing.h"
#include "proto/wire/handshake.h"

namespace tsync::wire {

std::string encode(const Message& message) {
  return std::visit([](const auto& each) { return framing::frame(each); }, message);
}

void Decoder::feed(std::string_view bytes) {
  pending_.erase(0, std::exchange(consumed_, 0));
  pending_ += bytes;
}

std::optional<Message> Decoder::parse(std::uint16_t kind, std::string_view payload) const {
  if (kind == Refusal::kKind) {
    Refusal refusal{.cause = Refusal::Cause::kUnstated};
    codec::decode_into(payload, refusal);
    return refusal;
  }
  if (!cipher_) return framing::parse<Message>(kind, payload);
  const std::string frame = cipher_->open(payload);
  if (frame.size() < framing::kHeaderSize) fail("a sealed message is empty");
  return framing::parse<Message>(framing::parse_header(frame.data()).kind,
                                 std::string_view(frame).substr(framing::kHeaderSize));
}

std::optional<Message> Decoder::next() {
  for (;;) {
    const std::string_view rest = std::string_view(pending_).substr(consumed_);
    if (rest.size() < framing::kHeaderSize) return std::nullopt;
    const framing::Header header = framing::parse_header(rest.data());
    if (rest.size() < framing::kHeaderSize + header.length) return std::nullopt;
    consumed_ += framing::kHeaderSize + header.length;
    if (auto message = parse(header.kind, rest.substr(framing::kHeaderSize, header.length))) return message;
  }
}

std::optional<std::string> incompatibility(const Hello& host, const Hello& agent) {
  if (host.magic != kMagic || agent.magic != kMagic) return "the other side is not tsync";
  if (std::min(host.protocol, agent.protocol) >= std::max(host.oldest_protocol, agent.oldest_protocol))
    return std::nullopt;
  return fmt::format("tsync-host {:.32} speaks protocol {} and tsync-guest {:.32} speaks {}; upgrade {}",
                     host.release, host.protocol, agent.release, agent.protocol,
                     host.protocol < agent.protocol ? "tsync-host" : "tsync-guest");
}

}  // namespace tsync::wire
