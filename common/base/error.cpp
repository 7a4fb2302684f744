#include "common/base/error.h"

#include <cerrno>
#include <system_error>

namespace tsync {

std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace tsync
