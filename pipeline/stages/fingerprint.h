#ifndef PIPELINE_STAGES_FINGERPRINT_H
#define PIPELINE_STAGES_FINGERPRINT_H

#include <weir/extension.h>

/* Its hits need room in the pool, and may come in parts. */
bool is_fingerprint_stage(const weir_stage *stage);

#endif
