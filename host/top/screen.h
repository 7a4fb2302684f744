#pragma once

#include "common/base/file.h"
#include "host/top/board.h"

struct screen;

namespace tsync {

// The terminal, from construction to destruction. What is logged meanwhile goes to its last lines.
class Screen {
 public:
  enum class Wish { kNone, kQuit, kSave, kRecord };

  Screen(Board& board, VmDirectory host);
  Screen(const Screen&) = delete;
  ~Screen();

  void draw(const WatchHealth& health);
  // Takes the keys that are waiting, up to the first that asks for something.
  Wish take_keys();
  void resize();
  const BoardRow* chosen() const;

 private:
  void step_by(int rows);
  std::vector<std::string> footer(std::size_t columns);

  Board& board_;
  VmDirectory host_;
  screen* terminal_ = nullptr;
  File standard_error_;
  File logged_;
  std::string message_;
  std::int64_t message_until_ = 0;
  std::string chosen_;  // empty for whichever is first
  bool shows_vcpus_ = false;
  int first_vcpu_ = 0;
  int first_row_ = 0;
};

}  // namespace tsync
