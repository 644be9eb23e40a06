/* Lets every packet through. */
#include "pipeline/job.h"

static weir_status run(const struct job *job, uint32_t stream, struct batch *batch,
                       weir_error *error)
{
    (void)job, (void)stream;
    if (!batch_reserve(batch, 0, sizeof(weir_verdict)))
        return weir_fail_errno(error, "cannot hold a batch's verdicts");
    batch->verdicts = batch->stage_memory;
    return WEIR_OK;
}

const struct stage forward_stage = {.run = run};
