/* All of libweir. */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H

#include <weir/algorithms.h>
#include <weir/analysis.h>
#include <weir/codec.h>
#include <weir/dedup.h>
#include <weir/engine.h>
#include <weir/error.h>
#include <weir/extension.h>
#include <weir/features.h>
#include <weir/generate.h>
#include <weir/link.h>
#include <weir/live.h>
#include <weir/output.h>
#include <weir/packets.h>
#include <weir/queue.h>
#include <weir/sink.h>
#include <weir/source.h>
#include <weir/tasks.h>
#include <weir/timeline.h>
#include <weir/transmit.h>
#include <weir/verdict.h>
#include <weir/writer.h>

#define WEIR_VERSION "0.1.0"

#endif
