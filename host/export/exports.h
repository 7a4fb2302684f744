#pragma once

#include "host/export/output.h"
#include "host/timeline/selection.h"

// The formats of `export`. docs/exports.md describes each.
namespace tsync {

void write_jsonl(const Recording& recording, const Selection& selection, const File& output);
void write_csv(const Recording& recording, const Selection& selection, const File& output);
void write_folded(const Recording& recording, const Selection& selection, const File& output);
void write_perfetto(const Recording& recording, const Selection& selection, const File& output);
void write_html(const Recording& recording, const Selection& selection, const File& output);

}  // namespace tsync
