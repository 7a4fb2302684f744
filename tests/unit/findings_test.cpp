#include <gtest/gtest.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "tests/fuzz/targets.h"

namespace tsync {
namespace {

// Each of these once crashed a parser, or tripped a sanitizer.
TEST(Fuzzing, WhatItFoundIsReadOrRefused) {
  const std::string folder = TSYNC_GOLDEN "/../fuzz/findings/";
  std::size_t replayed = 0;
  for (const std::string& name : list_folder(folder)) {
    for (const fuzz::Target& target : fuzz::kTargets) {
      if (!name.starts_with(target.name)) continue;
      ++replayed;
      try {
        target.run(read_file(folder + name).value());
      } catch (const Error& refusal) {
        EXPECT_STRNE(refusal.what(), "") << name;
      }
    }
  }
  EXPECT_EQ(replayed, list_folder(folder).size());
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace tsync
