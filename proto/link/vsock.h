#pragma once

#include <cstdint>
#include <optional>

#include "common/base/file.h"

// All sockets are non-blocking.
namespace tsync::vsock {

inline constexpr std::uint32_t kHostCid = 2;

struct Peer {
  File socket;
  std::uint32_t cid = 0;
  std::uint32_t own_cid = 0;  // that it dialled
};

File listen(std::uint32_t port);
std::optional<Peer> accept(const File& listener);

// When the socket can be written, finish_connect throws if the attempt failed.
File begin_connect(std::uint32_t cid, std::uint32_t port, std::int64_t timeout_ns);
void finish_connect(const File& socket, std::uint32_t cid, std::uint32_t port);

}  // namespace tsync::vsock
