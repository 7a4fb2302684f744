#pragma once

// Marks what libtsync exports.
#define TSYNC_API __attribute__((visibility("default")))
