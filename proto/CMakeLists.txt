tsync_library(wire tsync_tracedat)
tsync_library(machine tsync_wire)
tsync_library(link tsync_wire)
