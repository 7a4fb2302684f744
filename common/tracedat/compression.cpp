#include "common/tracedat/compression.h"

#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "common/base/error.h"

namespace tsync {

Compression compression_named(std::string_view name) {
  if (name == "none") return Compression::kNone;
  if (name == "zstd") return Compression::kZstd;
  if (name == "zlib") return Compression::kZlib;
  fail("it is compressed with '{}', and only zstd and zlib are known", name.substr(0, 32));
}

std::string compress_zstd(std::string_view plain) {
  constexpr int kLevel = 1;
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) fail("cannot compress: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::optional<std::uint64_t> size_within_zstd(std::string_view packed) {
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  return size < ZSTD_CONTENTSIZE_ERROR ? std::optional<std::uint64_t>(size) : std::nullopt;
}

void decompress(Compression method, std::string_view packed, char* into, std::size_t size) {
  bool whole = false;
  if (method == Compression::kZstd) {
    thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                    ZSTD_freeDCtx);
    if (!context) throw std::bad_alloc();
    whole = ZSTD_decompressDCtx(context.get(), into, size, packed.data(), packed.size()) == size;
  } else if (method == Compression::kZlib) {
    uLongf made = size;
    const int status = uncompress(reinterpret_cast<Bytef*>(into), &made,
                                  reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    whole = status == Z_OK && made == size;
  }
  if (!whole) fail("compressed data is damaged");
}

}  // namespace tsync
