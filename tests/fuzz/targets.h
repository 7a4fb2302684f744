#pragma once

#include <array>
#include <string_view>

// Each takes any bytes, and may throw Error but nothing else. libFuzzer and the unit tests both call them.
namespace tsync::fuzz {

void wire_messages(std::string_view bytes);
void trace_file(std::string_view bytes);
void reader(std::string_view bytes);  // formats, analyses and exports too, and so far slower
void pages(std::string_view bytes);
void journal(std::string_view bytes);
void configuration(std::string_view bytes);

struct Target {
  std::string_view name;
  void (*run)(std::string_view bytes);
};

inline constexpr std::array kTargets = {Target{"wire", wire_messages}, Target{"tracedat", trace_file},
                                        Target{"reader", reader},      Target{"pages", pages},
                                        Target{"journal", journal},    Target{"config", configuration}};

}  // namespace tsync::fuzz
