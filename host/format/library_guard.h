#pragma once

#include "host/format/expression.h"

// libtraceevent trusts formats and records. These keep from it what is known to crash it.
namespace tsync {

// Why the format must not be parsed, or nothing.
std::string_view objection_to_format(std::string_view text);

class RecordGuard {
 public:
  // A record is copied into zeroed space of this size, which covers any offset that admits() lets through.
  static constexpr std::size_t kSpace = 3 << 20;

  RecordGuard(tep_event& event, const PrintContext& context);

  bool admits(std::string_view payload) const;

 private:
  void inspect(tep_event& event, const tep_print_arg* argument);

  const PrintContext& context_;
  bool hopeless_ = false;
  std::vector<Expression> divisors_;
  std::vector<Expression> lengths_;  // and indexes
};

}  // namespace tsync
