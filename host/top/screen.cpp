#include "host/top/screen.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>

#include "common/base/error.h"
#include "common/base/text.h"

#define NCURSES_NOMACROS  // which would rename move() and erase() in all that follows
#include <curses.h>

namespace tsync {
namespace {

using Order = Board::Order;

struct SortKey {
  int key;
  Order order;
  const char* name;
};

constexpr auto kSortKeys = std::to_array<SortKey>({{'w', Order::kWorst, "worst first"},
                                                   {'n', Order::kName, "by name"},
                                                   {'u', Order::kRunning, "by running"},
                                                   {'o', Order::kStolen, "by stolen"},
                                                   {'t', Order::kThrottled, "by throttled"},
                                                   {'b', Order::kBlocked, "by blocked"},
                                                   {'e', Order::kExits, "by exits"},
                                                   {'l', Order::kStall, "by stall"}});
constexpr int kHeadLines = 2;
constexpr int kFootLines = 4;

int body_lines() { return std::max(LINES - kHeadLines - kFootLines, 1); }

void put_line(int line, const std::string& text, attr_t look = A_NORMAL) {
  attrset(static_cast<int>(look));
  // The last column stays empty, as writing there would wrap.
  mvaddstr(line, 0, fit_to(static_cast<std::size_t>(std::max(COLS - 1, 0)), text).c_str());
}

}  // namespace

Screen::Screen(Board& board, VmDirectory host) : board_(board), host_(std::move(host)) {
  std::setlocale(LC_CTYPE, "");
  terminal_ = newterm(nullptr, stdout, stdin);
  if (terminal_ == nullptr) fail("this terminal's type is not known here; set TERM=xterm, or use --json");
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  curs_set(0);

  std::array<int, 2> ends{};
  if (isatty(STDERR_FILENO) == 0 || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  logged_ = File(ends[0], "the log");
  standard_error_ = File(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "standard error");
  dup2(File(ends[1], "the log").descriptor(), STDERR_FILENO);
}

Screen::~Screen() {
  endwin();
  delscreen(terminal_);
  if (standard_error_) dup2(standard_error_.descriptor(), STDERR_FILENO);
}

void Screen::resize() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) resizeterm(size.ws_row, size.ws_col);
  clear();
}

const BoardRow* Screen::chosen() const {
  const auto& rows = board_.rows();
  const auto found =
      std::find_if(rows.begin(), rows.end(), [this](const BoardRow& row) { return row.vm.name == chosen_; });
  return found != rows.end() ? &*found : rows.empty() ? nullptr : rows.data();
}

std::vector<std::string> Screen::footer(std::size_t columns) {
  std::array<char, 4096> text;
  for (ssize_t size; logged_ && (size = read(logged_.descriptor(), text.data(), text.size())) > 0;) {
    const auto lines = split({text.data(), static_cast<std::size_t>(size)}, "\n");
    if (lines.empty()) continue;
    const std::size_t prefix = lines.back().find(": ");
    message_ = printable(lines.back().substr(prefix == std::string_view::npos ? 0 : prefix + 2));
    message_until_ = steady_ns() + 8 * kNsPerSecond;
  }
  const BoardRow* row = chosen();
  std::string told;
  if (row != nullptr && row->told) {
    const std::int64_t age = row->told_age / kNsPerSecond;
    told = (age < 2 ? "Just now: " : fmt::format("{} s ago: ", age)) + row->told->finding.text;
  }
  if (steady_ns() < message_until_) told = message_;
  std::vector<std::string> lines(2);
  for (const std::string_view word : split(told, " "))
    lines[lines[1].empty() && display_width(lines[0]) + word.size() < columns ? 0 : 1].append(word).push_back(
        ' ');
  lines.emplace_back(shows_vcpus_ ? "Enter back" : "Enter vCPUs");
  lines.back() += "  s save its stall  r record it for 5 s  q quit";
  lines.emplace_back("Sort: w worst  n name  u run  o stolen  t throt  b block  e exits  l stall");
  return lines;
}

void Screen::draw(const WatchHealth& health) {
  const auto columns = static_cast<std::size_t>(std::max(COLS - 1, 1));
  const auto& rows = board_.rows();
  const BoardRow* row = chosen();
  shows_vcpus_ = shows_vcpus_ && row != nullptr && row->vm.name == chosen_;
  const std::vector<std::string> lines =
      shows_vcpus_ && row != nullptr ? vcpu_lines(*row, host_) : vm_lines(rows, columns);
  const int count = static_cast<int>(lines.size()) - 1;
  const int place = row != nullptr ? static_cast<int>(row - rows.data()) : 0;
  first_row_ = std::clamp(first_row_, std::max(place - body_lines() + 1, 0), place);
  first_vcpu_ = std::clamp(first_vcpu_, 0, std::max(count - body_lines(), 0));
  const int first = shows_vcpus_ ? first_vcpu_ : first_row_;
  const int shown = std::min(count - first, body_lines());

  erase();
  const std::string range =
      shown < count ? fmt::format("{}-{} of {}", first + 1, first + shown, count) : std::to_string(count);
  put_line(0, fmt::format("{} | {} | cost {:.2f} %",
                          shows_vcpus_ ? fmt::format("{} vCPUs of {}", range, chosen_)
                                       : fmt::format("{} VM{}, {}", range, count == 1 ? "" : "s",
                                                     kSortKeys[raw(board_.order())].name),
                          health.has_ring ? "counters and events" : "counters only", 100 * health.spent_share));
  put_line(1, lines[0], A_BOLD | A_UNDERLINE);
  for (int i = first; i < first + shown; ++i) {
    const bool is_bad = !shows_vcpus_ && rows[i].badness() >= TriggerLevels().stall_ns;
    put_line(kHeadLines + i - first, lines[i + 1],
             (is_bad ? A_BOLD : A_NORMAL) | (!shows_vcpus_ && i == place ? A_REVERSE : A_NORMAL));
  }
  for (int line = std::max(LINES - kFootLines, kHeadLines + 1); const std::string& text : footer(columns))
    put_line(line++, text);
  refresh();
}

void Screen::step_by(int rows) {
  const BoardRow* row = chosen();
  if (shows_vcpus_) first_vcpu_ += rows;
  if (shows_vcpus_ || row == nullptr) return;
  const auto& all = board_.rows();
  chosen_ = all[std::clamp<std::ptrdiff_t>(row - all.data() + rows, 0, std::ssize(all) - 1)].vm.name;
}

Screen::Wish Screen::take_keys() {
  constexpr int kEscape = 27;
  constexpr int kFar = 1 << 20;
  const std::map<int, int> steps = {{KEY_UP, -1},
                                    {'k', -1},
                                    {KEY_DOWN, 1},
                                    {'j', 1},
                                    {KEY_PPAGE, -body_lines()},
                                    {KEY_NPAGE, body_lines()},
                                    {KEY_HOME, -kFar},
                                    {KEY_END, kFar}};
  for (int key; (key = getch()) != ERR;) {
    if (key == 'q') return Wish::kQuit;
    if (key == 's' || key == 'r') return key == 's' ? Wish::kSave : Wish::kRecord;
    if (steps.contains(key)) step_by(steps.at(key));
    if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == KEY_LEFT || key == kEscape) {
      step_by(0);
      shows_vcpus_ = key == KEY_RIGHT || (!shows_vcpus_ && key != KEY_LEFT && key != kEscape);
    }
    for (const SortKey& sort : kSortKeys) {
      if (key != sort.key) continue;
      board_.sort(sort.order);
      if (!shows_vcpus_) chosen_.clear();
    }
  }
  return Wish::kNone;
}

}  // namespace tsync
