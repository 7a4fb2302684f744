#pragma once

#include <deque>
#include <map>

#include "host/watch/status.h"

namespace tsync {

// What `top` shows of each VM, summed over one interval.
struct BoardRow {
  Vm vm;
  VmSecond counted;
  std::int64_t worst_stall = 0;  // of the last minute
  std::optional<VmStatus::Told> told;
  std::int64_t told_age = 0;
  bool is_looked_into = false;

  // A stall counts as much as losing that long in every second.
  std::int64_t badness() const;
};

class Board {
 public:
  enum class Order { kWorst, kName, kRunning, kStolen, kThrottled, kBlocked, kExits, kStall };

  void add_second(const std::vector<const VmStatus*>& vms, std::int64_t now);
  // Makes the seconds since the last call the rows.
  void close_interval();
  void sort(Order order);

  const std::vector<BoardRow>& rows() const { return rows_; }
  Order order() const { return order_; }

  std::string json_line() const;

 private:
  std::map<std::string, BoardRow> open_;
  std::map<std::string, std::deque<std::pair<std::int64_t, std::int64_t>>>
      stalls_;  // when, and how long, which falls
  std::vector<BoardRow> rows_;
  Order order_ = Order::kWorst;
};

// Lines of at most that many columns. The first of each is its heading.
std::vector<std::string> vm_lines(const std::vector<BoardRow>& rows, std::size_t columns);
std::vector<std::string> vcpu_lines(const BoardRow& row, const VmDirectory& host);
// Printable text, cut or padded.
std::string fit_to(std::size_t columns, std::string text);

}  // namespace tsync
