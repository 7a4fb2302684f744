#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace tsync {

struct Symbol {
  std::uint64_t address = 0;
  std::string_view name;  // NUL-terminated
};

// A kernel's symbols, read on first use. Safe from any thread.
class Symbols {
 public:
  explicit Symbols(std::function<std::string()> read_kallsyms) : read_(std::move(read_kallsyms)) {}

  // The symbol that holds the address, or null.
  const Symbol* find(std::uint64_t address) const;

 private:
  void load() const;

  std::function<std::string()> read_;
  mutable std::once_flag loaded_;
  mutable std::string text_;
  mutable std::vector<Symbol> symbols_;
};

}  // namespace tsync
