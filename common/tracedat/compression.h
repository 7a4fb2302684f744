#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tsync {

enum class Compression { kNone, kZstd, kZlib };

Compression compression_named(std::string_view name);

std::string compress_zstd(std::string_view plain);

// What the head of a zstd frame says that it holds.
std::optional<std::uint64_t> size_within_zstd(std::string_view packed);

// Throws unless the result has exactly `size` bytes.
void decompress(Compression method, std::string_view packed, char* into, std::size_t size);

}  // namespace tsync
