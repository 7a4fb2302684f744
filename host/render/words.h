#pragma once

#include "host/analysis/exits.h"
#include "host/analysis/io.h"
#include "host/analysis/stalls.h"
#include "host/analysis/steal.h"
#include "host/analysis/wakeups.h"
#include "host/render/findings.h"
#include "host/why/result.h"

// The results that have words of their own. Each also fills in the result's `text` members.
namespace tsync {

Findings put_in_words(StealResult& result, TimeUnit unit);
Findings put_in_words(StallsResult& result, TimeUnit unit);
Findings put_in_words(ExitsResult& result, TimeUnit unit);
Findings put_in_words(WakeupsResult& result, TimeUnit unit);
Findings put_in_words(IoResult& result, TimeUnit unit);

Findings put_in_words(why::Result& result, TimeUnit unit);

}  // namespace tsync
