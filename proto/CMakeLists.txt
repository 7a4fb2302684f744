tsync_library(wire tsync_tracedat PkgConfig::sodium)
tsync_library(machine tsync_wire)
tsync_library(link tsync_wire)
