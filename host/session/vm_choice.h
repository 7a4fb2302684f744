#pragma once

#include "host/session/config.h"
#include "host/vm/address.h"

namespace tsync {

// The address of each of the configuration's guests, to which it first adds those that --all stands for.
// Throws if one that was named is not there.
std::vector<GuestAddress> choose_vms(SessionConfig& config, const std::vector<Vm>& vms);

std::string with_offer_of_no_agent(std::string failure);

}  // namespace tsync
