#pragma once

#include <string>
#include <vector>

namespace tsync {

// Aligned columns on standard output. A heading that starts with '>' aligns its column to the right.
// Cells are escaped, since many come from a guest or a file.
class Table {
 public:
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> row);
  void print() const;

 private:
  std::vector<bool> right_;
  std::vector<std::vector<std::string>> rows_;
};

// A reader that has gone, as `head` does, changes no command's status.
void print_text(std::string_view text);
// Escaped as well.
void print_line(std::string_view text = {});

// As it must be typed into a shell.
std::string shell_word(const std::string& text);

}  // namespace tsync
