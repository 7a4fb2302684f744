#pragma once

namespace tsync {

// For a child that is about to read untrusted files. It gives up root and every capability, caps its
// memory at 8 GiB, and from then on can open no file, make no socket and run no program.
void enter_sandbox();

}  // namespace tsync
