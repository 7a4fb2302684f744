#pragma once

#include "host/compare/profile.h"
#include "host/render/registry.h"

namespace tsync {

// Each VM that both have, with every sum scaled to its recording's length. Throws if they have none in common.
struct Comparison {
  std::vector<Findings> vms;
  std::string json;
};

Comparison compare(const Profile& before, const Profile& after);

}  // namespace tsync
