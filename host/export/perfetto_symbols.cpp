#include "host/export/perfetto_symbols.h"

#include "host/timeline/stacks.h"

namespace tsync::perfetto {
namespace {

enum Table : std::uint32_t {
  kFunctionNames = 5,
  kFrames = 6,
  kCallstacks = 7,
  kBuildIds = 16,
  kMappingPaths = 17,
  kMappings = 19,
  kKernelSymbols = 26
};

constexpr std::size_t kEntryBytes = 96;

}  // namespace

void SymbolTables::limit(TextBuffer& out) {
  constexpr std::size_t kMostBytes = 32 << 20;
  if (bytes_ < kMostBytes) return;
  *this = SymbolTables(origin_);
  reset_interning(out, origin_);
}

std::uint64_t SymbolTables::function(const MachineFile& file, std::uint64_t address, TextBuffer& out) {
  const auto [entry, fresh] = functions_.try_emplace(address, functions_.size() + 1);
  if (fresh) {
    TextBuffer name;
    write_kernel_function(file, address, name);
    intern_text(out, origin_, kKernelSymbols, entry->second, name.view());
    bytes_ += kEntryBytes;
  }
  return entry->second;
}

// Frames come named, so that one mapping serves for all.
std::uint64_t SymbolTables::frame(std::string_view name, TextBuffer& out) {
  enum : std::uint32_t { kBuildId = 2, kPath = 7, kNameId = 2, kMappingId = 3, kOffset = 4, kOnly = 1 };
  if (frames_.empty()) {
    intern_text(out, origin_, kBuildIds, kOnly, "");
    intern_text(out, origin_, kMappingPaths, kOnly, "ftrace");
    intern(out, origin_, kMappings, kOnly, [](Writer& mapping) {
      mapping.add_uint64(kBuildId, kOnly);
      mapping.add_uint64(kPath, kOnly);
    });
  }
  const auto [entry, fresh] = frames_.try_emplace(std::string(name), frames_.size() + 1);
  const std::uint64_t id = entry->second;
  if (!fresh) return id;
  bytes_ += kEntryBytes + name.size();
  intern_text(out, origin_, kFunctionNames, id, name);
  intern(out, origin_, kFrames, id, [&](Writer& frame) {
    frame.add_uint64(kNameId, id);
    frame.add_uint64(kMappingId, kOnly);
    frame.add_uint64(kOffset, id);
  });
  return id;
}

void SymbolTables::write_sample(const Event& stack, const EventText& texts, TextBuffer& out) {
  enum : std::uint32_t { kFrameIds = 2, kCpu = 1, kPid = 2, kTid = 3, kCallstackId = 4, kMode = 5 };
  thread_local std::vector<std::uint64_t> addresses;
  stack_addresses(stack, addresses);
  if (addresses.empty()) return;
  const bool is_user = stack.format->kind == EventFormat::Kind::kUserStack;
  std::string key(reinterpret_cast<const char*>(addresses.data()), addresses.size() * sizeof addresses[0]);
  if (is_user) key += std::to_string(raw(stack.pid())) + "u";
  const auto [entry, fresh] = stacks_.try_emplace(key, stacks_.size() + 1);
  if (fresh) {
    bytes_ += kEntryBytes + key.size();
    std::vector<std::uint64_t> ids;
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      TextBuffer name;
      texts.write_frame(stack, *address, name);
      ids.push_back(frame(name.view(), out));
    }
    intern(out, origin_, kCallstacks, entry->second, [&](Writer& callstack) {
      for (const std::uint64_t id : ids) callstack.add_uint64(kFrameIds, id);
    });
  }
  const Field* tgid = stack.format->field("tgid");
  Packet packet(out, origin_);
  packet.body().add_int64(kTimestamp, stack.ts.count);
  packet.body().add_uint32(kSequenceFlags, kUsesInterning);
  Writer sample(packet.body(), kPerfSample);
  sample.add_uint32(kCpu, raw(stack.cpu()));
  sample.add_uint64(
      kPid, tgid != nullptr ? tgid->bits(stack.payload()) : static_cast<std::uint32_t>(raw(stack.pid())));
  sample.add_uint32(kTid, static_cast<std::uint32_t>(raw(stack.pid())));
  sample.add_uint64(kCallstackId, entry->second);
  sample.add_uint32(kMode, is_user ? 2 : 1);
}

}  // namespace tsync::perfetto
