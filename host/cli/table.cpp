#include "host/cli/table.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"

namespace tsync {

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> row) {
  row.resize(right_.size());
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

void Table::print() const {
  std::vector<std::size_t> widths(right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      line += (right_[i] ? padding + row[i] : row[i] + padding) + "  ";
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_text(std::string_view text) {
  try {
    standard_output().write(text);
  } catch (const ClosedPipe&) {
    return;
  }
}

void print_line(std::string_view text) { print_text(printable(text) + "\n"); }

std::string shell_word(const std::string& text) {
  const auto safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-./:+@").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), safe)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace tsync
