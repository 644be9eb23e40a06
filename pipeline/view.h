/* Shows a batch to a stage, on the host or on a GPU. The rest is in weir/extension.h. */
#ifndef PIPELINE_VIEW_H
#define PIPELINE_VIEW_H

#include "pipeline/job.h"

/* After a `cuda` step that gave `status`: waits for what it queued. Only if all went well does the
 * batch get its results and its mask. */
weir_status view_collect(weir_batch *batch, weir_status status, weir_error *error);

#endif
